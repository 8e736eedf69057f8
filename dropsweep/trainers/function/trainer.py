"""A training function of the user's. Each trial calls it in a process of its own."""

import importlib
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hydra.core.hydra_config import HydraConfig

from dropsweep.config import usercode
from dropsweep.config.code_digests import function_digest, imports_digest
from dropsweep.config.schema import Config
from dropsweep.config.usercode import targets_in
from dropsweep.core.trial import State, TrialResult
from dropsweep.core.values import as_text
from dropsweep.storage.layout import OUTPUT_FILE
from dropsweep.system import forking
from dropsweep.system.child_call import in_child
from dropsweep.system.environment import are_as_on_import
from dropsweep.system.imports import importing
from dropsweep.trainers.function.call import FunctionCall, import_code, opened_by_imports
from dropsweep.trainers.interface import Checked, Request
from dropsweep.trainers.users import hardware
from dropsweep.trainers.users.sources import SourceFiles
from dropsweep.trainers.users.trainer import UsersTrainer, sweep_start


@dataclass(frozen=True)
class FunctionTrainer(UsersTrainer):
    """The `Trainer` for `trainer=function`."""

    @classmethod
    def of(cls, config: Config) -> Self:
        """To be called in the command's own process."""
        opened = opened_by_imports(config)
        made_on_import = frozenset(opened.written | opened.recent)
        return cls(SourceFiles(_home_of(config.target), made_on_import))

    def describe(self, config: Config) -> list[str]:
        sites = config.sites
        arguments = []
        for name, value in config.trainer.items():
            if name != "_target_" and f"trainer.{name}" not in sites:
                arguments.append(f"{name}={as_text(value)}")
        call = f"{config.target}({', '.join(arguments)})"
        return [f"Training: {call}; what it prints goes to trials/N/{OUTPUT_FILE}"]

    def check(self, config: Config, searched: list[str], on_device: bool) -> Checked:
        found = hardware.found_for(config, on_device)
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
    gpu = hardware.gpu_of_trial(config, request)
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
        sweep_start=sweep_start(request),
    )


def _home_of(target: str) -> Path:
    """A function from a notebook or an installed module has only the working folder."""
    if usercode.stated_digest(target):
        return Path.cwd()
    file_or_package, _, _ = target.partition(".")
    for entry in map(Path, usercode.allowed()):
        if entry.is_absolute() and entry.stem == file_or_package:
            return Path(os.path.normpath(entry.parent))
    return Path.cwd()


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
