"""What happens in the process of a training function's trial."""

import os
import signal
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from dropsweep.config import usercode
from dropsweep.config.schema import Config
from dropsweep.config.signatures import SUPPLIED, parameters_of
from dropsweep.core.trial import Row, State, TrialResult
from dropsweep.errors import DropsweepError, describe_error
from dropsweep.processes import exit_with
from dropsweep.seeding import seed_everything
from dropsweep.storage.layout import OUTPUT_FILE
from dropsweep.trainers.function_results import read_report, read_result
from dropsweep.trainers.interface import Refusal

ASKING, DONE = "asking", "done"


class _Pruned(BaseException):
    """Raised by `report`. Not an `Exception`, so that the function's own handlers let it pass."""


def serve(pipe: Connection, parent: int, work: Callable[..., Any], arguments: Any) -> None:
    exit_with(parent)
    # Ctrl-C and Slurm's notice of pre-emption reach every process. They are for the parent to act on.
    for number in (signal.SIGINT, signal.SIGUSR2):
        signal.signal(number, lambda *_: None)

    def ask(question: Any) -> bool:
        pipe.send((ASKING, question))
        return pipe.recv()

    try:
        pipe.send((DONE, work(ask, *arguments)))
    except DropsweepError as error:
        pipe.send((DONE, error))


def probe(_ask: Any, device: str) -> tuple[str, int]:
    from dropsweep.training.device import describe_device, gpus_in_use, select_device

    return describe_device(select_device(device)), gpus_in_use(device)


def call(
    ask: Callable[[Row], bool], config: Config, folder: Path, scores_holdout: bool, device: str, gpu: int | None
) -> TrialResult:
    _print_to(folder / OUTPUT_FILE)
    _show_only(gpu)
    reported: Row = {}

    def report(step: Any, **numbers: Any) -> None:
        reported.update(epoch := read_report(step, numbers))
        if ask(epoch):
            raise _Pruned

    try:
        for target in usercode.targets_in(config.trainer):
            usercode.load(target)  # a first import may draw random numbers
        seed_everything(config.seed)
        function = usercode.instantiate(config.trainer, _partial_=True)
        offered = dict(zip(SUPPLIED["trainer"], (config.seed, report, device, folder), strict=True))
        wanted = {name: value for name, value in offered.items() if name in parameters_of(function.func)[0]}
        returned = function.func(*function.args, **function.keywords, **wanted)
    except _Pruned:
        return TrialResult(
            State.PRUNED, {name: reported[name] for name in ("test_loss", "test_score") if name in reported}
        )
    except Refusal:
        raise
    except (Exception, SystemExit) as error:
        theirs = error.__traceback__ and error.__traceback__.tb_next
        lines = traceback.format_exception(type(error), error, theirs)
        return TrialResult(State.FAILED, error=describe_error(error), traceback="".join(lines))
    return read_result(returned, config, scores_holdout)


def _print_to(path: Path) -> None:
    """By file descriptor, so that compiled code and the function's own children follow."""
    with path.open("a") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    sys.stdout = sys.stderr = os.fdopen(1, "w", buffering=1, errors="backslashreplace", closefd=False)


def _show_only(gpu: int | None) -> None:
    """Libraries such as Hugging Face's Trainer take every GPU that they can see."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    os.environ["CUDA_VISIBLE_DEVICES"] = "" if gpu is None else visible.split(",")[gpu] if visible else str(gpu)
