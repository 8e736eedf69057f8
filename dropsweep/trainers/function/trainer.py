"""A training function of the user's. Each trial calls it in a process of its own."""

import importlib
import sys
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import ClassVar

from dropsweep.config.schema import Config
from dropsweep.core.trial import State, TrialResult
from dropsweep.core.values import as_text
from dropsweep.errors import DropsweepError
from dropsweep.storage.layout import OUTPUT_FILE
from dropsweep.storage.manifest import DataFacts
from dropsweep.system.imports import importing
from dropsweep.trainers.function import call as function_call
from dropsweep.trainers.function.process import in_child
from dropsweep.trainers.function.source import code_digest
from dropsweep.trainers.interface import Checked, Request


@dataclass(frozen=True)
class FunctionTrainer:
    owns_loop: ClassVar[bool] = False

    def settle(self, config: Config) -> Config:
        if config.objective.score not in ("auto", None):
            raise DropsweepError(
                "objective.score does not apply to a training function: its score is its test_score."
            )
        tolerance = 0.01 if config.objective.tolerance is None else config.objective.tolerance
        return replace(
            config,
            epochs=None,
            objective=replace(config.objective, score=None, tolerance=tolerance),
        )

    def facts(self, config: Config) -> DataFacts:
        return DataFacts()

    def describe(self, config: Config) -> list[str]:
        sites = config.sites
        own = {key: value for key, value in config.trainer.items() if f"trainer.{key}" not in sites}
        keys = (f"{key}={as_text(value)}" for key, value in own.items() if key != "_target_")
        return [
            f"Training: {config.target}({', '.join(keys)}); what it prints goes to trials/N/{OUTPUT_FILE}"
        ]

    def inputs(self) -> None:
        return None

    def check(self, config: Config, searched: list[str], on_device: bool) -> Checked:
        description, gpus = (
            _probe(config.device) if on_device else (f"{config.device}, on the launcher's nodes", 0)
        )
        function_call.import_code(config)
        return Checked(
            description, gpus or None, code_digest(config.target), bool(config.sweep.fixed)
        )

    def train(self, config: Config, request: Request) -> TrialResult:
        gpus = _probe(config.device)[1]
        device = "cuda" if gpus else "mps" if config.device == "mps" else "cpu"
        index = int(config.device.partition(":")[2] or request.slot % gpus) if gpus else None
        # Neither macOS nor a GPU's driver survives a fork, and the user's file may touch any GPU that it can see.
        can_fork = sys.platform == "linux" and not (gpus or _lists_gpus())
        if can_fork:
            function_call.import_code(config)  # once for all of this worker's trials
        call = partial(
            function_call.call, config, request.folder, request.scores_holdout, device, index
        )
        try:
            result, parts_of_torch = in_child(
                call, not can_fork, request.after_epoch, request.still_waiting
            )
        except ChildProcessError as error:
            return TrialResult(State.FAILED, error=f"the function's process {error}")
        # torch loads some parts on first use: a second's worth for any optimizer. Later trials inherit them.
        with importing():
            for name in parts_of_torch if can_fork else ():
                importlib.import_module(name)
        return result


def _lists_gpus() -> bool:
    with importing():
        import torch

    return torch.cuda.device_count() > 0  # counting touches none


@cache
def _probe(device: str) -> tuple[str, int]:
    """The device in words, and the number of GPUs to use."""
    if device == "cpu" or (device != "mps" and not _lists_gpus()):
        return function_call.probe(device)
    try:
        return in_child(partial(function_call.probe, device), spawn=True)
    except ChildProcessError as error:
        raise DropsweepError(
            f"The process that tried device={device} {error}. Use device=cpu."
        ) from error
