"""Hydra's task function. Our own sweeper does not call it."""

from pathlib import Path
from typing import Any, ClassVar

from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig


class RememberFolder(Callback):
    """Tells the command line where to write the report, once Hydra is done."""

    folder: ClassVar[Path | None] = None

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        RememberFolder.folder = Path(config.hydra.sweep.dir).absolute()


def task(composed: DictConfig) -> float | list[float] | None:
    """Imports only what it runs, which keeps --help and tab completion quick."""
    hydra_config = HydraConfig.get()
    if hydra_config.mode == RunMode.MULTIRUN:
        from dropsweep.jobs.stock import stock_job

        return stock_job(composed, hydra_config)
    from dropsweep.jobs.single import single_run

    RememberFolder.folder = Path(hydra_config.runtime.output_dir)
    try:
        single_run(composed, hydra_config, RememberFolder.folder)
    except Exception as error:
        raise PastHydra from error
    return None


class PastHydra(BaseException):
    """Carries an error out of a single run. Hydra would put a line of its own before an `Exception`."""
