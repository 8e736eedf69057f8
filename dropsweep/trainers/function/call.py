"""What happens in the process of a training function's trial."""

import os
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dropsweep.config import usercode
from dropsweep.config.schema import Config
from dropsweep.config.signatures import parameters_of
from dropsweep.core.measures import Metrics
from dropsweep.core.trial import EpochRecord, State, TrialResult
from dropsweep.storage.layout import OUTPUT_FILE
from dropsweep.system.opened_files import OpenedFiles, noting_files
from dropsweep.system.redaction import describe_error
from dropsweep.system.seeding import seed_everything
from dropsweep.trainers.interface import Refusal
from dropsweep.trainers.users.hardware import showing_only
from dropsweep.trainers.users.results import pruned_result, read_report, read_result

_STDOUT = 1
_STDERR = 2


class _Pruned(BaseException):
    """Raised by `report`. Not an `Exception`, so that the function's own handlers let it pass."""


class _Reporter:
    """Passes on what the function reports, and keeps the latest figures in case it is pruned."""

    def __init__(self, should_prune: Callable[[EpochRecord], bool]) -> None:
        self._should_prune = should_prune
        self.latest = Metrics()

    def report(self, step: Any, **numbers: Any) -> None:
        """Add a row to the trial's history. This raises to end a trial that is pruned.

        Example:
            >>> report(100, test_loss=0.34, test_score=0.88)
        """
        epoch = read_report(step, numbers)
        self.latest = self.latest.updated_by(epoch.metrics)
        if self._should_prune(epoch):
            raise _Pruned


@dataclass(frozen=True)
class CallOutcome:
    result: TrialResult
    parts_of_torch: list[str]  # the names of torch's modules that the call had to import
    opened: OpenedFiles  # by the call, and by the import of its file


@dataclass(frozen=True)
class FunctionCall:
    """One trial's call of the user's function."""

    config: Config
    folder: Path
    scores_holdout: bool
    device: str
    gpu: int | None  # the index of the one GPU that the function may see
    sweep_start: float | None  # a file that has changed since then may be another trial's work

    def run(self, should_prune: Callable[[EpochRecord], bool]) -> CallOutcome:
        """Call the function. This changes the process for good, so it needs one of its own."""
        self._set_up_process()
        earlier_modules = set(sys.modules)
        with noting_files(recent_from=self.sweep_start) as opened:
            result = self._train(_Reporter(should_prune))
        new_modules = [name for name in list(sys.modules) if name not in earlier_modules]
        return CallOutcome(
            result,
            parts_of_torch=list(filter(_is_part_of_torch, new_modules)),
            opened=opened_by_imports(self.config).followed_by(opened),
        )

    def _set_up_process(self) -> None:
        _print_to(self.folder / OUTPUT_FILE)
        os.environ.update(showing_only(self.gpu))
        # Our command's arguments are not for the function's own parser.
        del sys.argv[1:]

        import torch

        # More threads would change the order of sums, and a single run would not repeat its trial.
        torch.set_num_threads(1)

    def _train(self, reporter: _Reporter) -> TrialResult:
        try:
            import_code(self.config)
            seed_everything(self.config.seed)
            function = usercode.instantiate(self.config.trainer, _partial_=True)
            supplied = self._supplied_arguments(function.func, reporter)
            # Calling the partial itself would put a frame of Hydra's in the user's traceback.
            returned = function.func(*function.args, **function.keywords, **supplied)
        except _Pruned:
            return pruned_result(reporter.latest)
        except Refusal:
            raise
        except (Exception, SystemExit) as error:
            return TrialResult(
                State.FAILED, error=describe_error(error), traceback=_their_traceback(error)
            )
        return read_result(returned, self.config, self.scores_holdout)

    def _supplied_arguments(self, function: Any, reporter: _Reporter) -> dict[str, Any]:
        """Those of dropsweep's own arguments that the function's signature names."""
        offered = {
            "seed": self.config.seed,
            "report": reporter.report,
            "device": self.device,
            "folder": self.folder,
        }
        parameters = parameters_of(function).defaults
        return {name: value for name, value in offered.items() if name in parameters}


def import_code(config: Config) -> None:
    """Import the function's file, and the file of any target among its arguments."""
    for target in usercode.targets_in(config.trainer):
        usercode.load_script(target)


def opened_by_imports(config: Config) -> OpenedFiles:
    """The files that `import_code` has opened, here or in the process that this is a fork of."""
    opened = OpenedFiles()
    for target in usercode.targets_in(config.trainer):
        opened = opened.followed_by(usercode.opened_on_import(target))
    return opened


def _is_part_of_torch(module: str) -> bool:
    package, _, _ = module.rpartition(".")
    return package == "torch"


def _their_traceback(error: BaseException) -> str:
    """The traceback from the user's own first frame on."""
    assert error.__traceback__ is not None
    start = error.__traceback__.tb_next
    # A notebook's function is called through a module that stands in for it.
    if start and "SOURCE_DIGEST" in start.tb_frame.f_globals:
        start = start.tb_next
    return "".join(traceback.format_exception(type(error), error, start))


def _print_to(path: Path) -> None:
    """Send all that this process prints to the file.

    This goes by file descriptor, so that compiled code and the function's own children follow.
    """
    with path.open("a") as file:
        os.dup2(file.fileno(), _STDOUT)
        os.dup2(file.fileno(), _STDERR)
    line_by_line = os.fdopen(_STDOUT, "w", buffering=1, errors="backslashreplace", closefd=False)
    sys.stdout = line_by_line
    sys.stderr = line_by_line
