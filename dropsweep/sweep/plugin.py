"""The class that Hydra finds through our entry point. Every Hydra program imports it, so it stays light."""

from dataclasses import dataclass
from typing import Any

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


@dataclass
class SweeperOptions:
    """The keys of hydra-optuna-sweeper that are plain values."""

    storage: str | None = None
    study_name: str | None = None
    n_trials: int | None = None
    n_jobs: int | None = None
    max_failure_rate: float = 1.0
    custom_search_space: str | None = None


class DropoutSweeper(Sweeper):
    def __init__(self, **options: Any) -> None:
        """The options are read from the config in `sweep`, where their interpolations are still visible."""

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.hydra_context, self.config = hydra_context, config

    def sweep(self, arguments: list[str]) -> None:
        from dropsweep.sweep.start import run

        assert self.hydra_context is not None and self.config is not None
        run(self.config, self.hydra_context, arguments)
