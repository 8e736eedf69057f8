"""A training function of the user's. Each trial calls it in a process of its own."""

import importlib
import sys
from dataclasses import dataclass, field, replace
from typing import ClassVar

from hydra.core.hydra_config import HydraConfig

from dropsweep.config.code_digests import function_digest, imports_digest
from dropsweep.config.schema import Config
from dropsweep.config.usercode import targets_in
from dropsweep.core.rule import DEFAULT_TOLERANCE
from dropsweep.core.trial import State, TrialResult
from dropsweep.core.values import as_text
from dropsweep.errors import DropsweepError
from dropsweep.storage.layout import MANIFEST_FILE, OUTPUT_FILE
from dropsweep.storage.manifest import DataFacts
from dropsweep.system import forking
from dropsweep.system.environment import are_as_on_import
from dropsweep.system.imports import importing
from dropsweep.trainers.function import hardware
from dropsweep.trainers.function.call import FunctionCall, import_code
from dropsweep.trainers.function.process import in_child
from dropsweep.trainers.function.sources import SourceFiles
from dropsweep.trainers.interface import Checked, Request, gpu_lost


@dataclass(frozen=True)
class FunctionTrainer:
    """The `Trainer` for `trainer=function`. The function brings its own data, model and loop."""

    sources: SourceFiles = field(default_factory=SourceFiles)
    owns_loop: ClassVar[bool] = False

    def settle(self, config: Config) -> Config:
        if config.objective.score not in ("auto", None):
            raise DropsweepError(
                "objective.score does not apply to a training function: "
                "its score is its test_score."
            )
        tolerance = config.objective.tolerance
        if tolerance is None:
            tolerance = DEFAULT_TOLERANCE
        objective = replace(config.objective, score=None, tolerance=tolerance)
        return replace(config, epochs=None, objective=objective)

    def facts(self, config: Config) -> DataFacts:
        return DataFacts()

    def describe(self, config: Config) -> list[str]:
        sites = config.sites
        arguments = []
        for name, value in config.trainer.items():
            if name != "_target_" and f"trainer.{name}" not in sites:
                arguments.append(f"{name}={as_text(value)}")
        call = f"{config.target}({', '.join(arguments)})"
        return [f"Training: {call}; what it prints goes to trials/N/{OUTPUT_FILE}"]

    def inputs(self) -> None:
        return None

    def check(self, config: Config, searched: list[str], on_device: bool) -> Checked:
        if on_device:
            found = hardware.probe(config.device)
        else:
            found = hardware.Hardware(f"{config.device}, on the launcher's nodes", n_gpus=0)
        import_code(config)
        return Checked(
            device=found.description,
            most_at_once=found.n_gpus or None,
            code=function_digest(config.target),
            imports=imports_digest(targets_in(config.trainer)),
            is_still_random=bool(config.sweep.fixed),
        )

    def train(self, config: Config, request: Request) -> TrialResult:
        call = _call_for(config, request)
        can_fork = _can_fork(call) and not _is_import_outdated(config)
        if can_fork:
            # All of this worker's trials then inherit the one import.
            import_code(config)
        try:
            outcome = in_child(
                call.run,
                spawn=not can_fork,
                answer=request.after_epoch,
                while_waiting=request.still_waiting,
            )
        except ChildProcessError as error:
            return TrialResult(State.FAILED, error=f"the function's process {error}")
        if request.sweep_folder:
            self.sources.add(outcome.opened, request.sweep_folder)
        if can_fork:
            _import_for_later_trials(outcome.parts_of_torch)
        return outcome.result


def _call_for(config: Config, request: Request) -> FunctionCall:
    gpu = _gpu_for(config, request)
    if gpu is not None:
        device = "cuda"
    elif config.device == "mps":
        device = "mps"
    else:
        device = "cpu"
    return FunctionCall(
        config=config,
        folder=request.folder,
        scores_holdout=request.scores_holdout,
        device=device,
        gpu=gpu,
        sweep_start=_sweep_start(request),
    )


def _sweep_start(request: Request) -> float | None:
    """Each command saves the manifest just before its first trial."""
    if request.sweep_folder is None:
        return None
    manifest = request.sweep_folder.path / MANIFEST_FILE
    return manifest.stat().st_mtime


def _gpu_for(config: Config, request: Request) -> int | None:
    """Under `device=auto`, a trial keeps to the kind of device that its run opened on."""
    if config.device == "auto" and request.opened_on.startswith("cpu"):
        return None
    gpu = hardware.gpu_for(config.device, request.slot)
    if gpu is None and request.opened_on.startswith("cuda"):
        raise gpu_lost(request.opened_on, "PyTorch can use no GPU.")
    return gpu


def _can_fork(call: FunctionCall) -> bool:
    """Neither macOS's libraries nor a GPU's driver survive a fork."""
    if not forking.FORK_IS_SAFE:
        return False
    if call.gpu is not None:
        return False
    # Even with device=cpu, the user's file may touch any GPU that it can see as it is imported.
    return not hardware.lists_gpus()


def _is_import_outdated(config: Config) -> bool:
    """Whether this process has imported the file under other values of `hydra.job.env_set`.

    They may differ from trial to trial, and a fork would keep whatever the file made of them.
    """
    file_or_package, _, _ = config.target.partition(".")
    if file_or_package not in sys.modules or not HydraConfig.initialized():
        return False
    return not are_as_on_import(HydraConfig.get().job.env_set)


def _import_for_later_trials(parts_of_torch: list[str]) -> None:
    """Torch loads some parts on first use, a second's worth for any optimizer.

    Once they are loaded here, the trials that are forked from this process inherit them.
    """
    with importing():
        for name in parts_of_torch:
            importlib.import_module(name)
