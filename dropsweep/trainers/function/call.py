"""What happens in the process of a training function's trial."""

import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dropsweep.config import usercode
from dropsweep.config.schema import Config
from dropsweep.config.signatures import SUPPLIED, parameters_of
from dropsweep.core.trial import Row, State, TrialResult
from dropsweep.storage.layout import OUTPUT_FILE
from dropsweep.system.redaction import describe_error
from dropsweep.system.seeding import seed_everything
from dropsweep.trainers.function.results import read_report, read_result
from dropsweep.trainers.interface import Refusal


class _Pruned(BaseException):
    """Raised by `report`. Not an `Exception`, so that the function's own handlers let it pass."""


def probe(device: str, _ask: Any = None) -> tuple[str, int]:
    from dropsweep.trainers.device import describe_device, gpus_in_use, select_device

    return describe_device(select_device(device)), gpus_in_use(device)


def import_code(config: Config) -> None:
    for target in usercode.targets_in(config.trainer):
        usercode.load_script(target)


def call(
    config: Config,
    folder: Path,
    scores_holdout: bool,
    device: str,
    gpu: int | None,
    ask: Callable[[Row], bool],
) -> tuple[TrialResult, list[str]]:
    """The result, and the parts of torch that had to be imported for it."""
    _print_to(folder / OUTPUT_FILE)
    _show_only(gpu)
    del sys.argv[1:]  # they are not for the function's own parser
    import torch

    torch.set_num_threads(
        1
    )  # more would change the order of sums, and a single run would not repeat its trial
    imported, reported = set(sys.modules), {}

    def report(step: Any, **numbers: Any) -> None:
        reported.update(epoch := read_report(step, numbers))
        if ask(epoch):
            raise _Pruned

    try:
        import_code(config)
        seed_everything(config.seed)
        function = usercode.instantiate(config.trainer, _partial_=True)
        offered = dict(zip(SUPPLIED["trainer"], (config.seed, report, device, folder), strict=True))
        wanted = {
            name: value
            for name, value in offered.items()
            if name in parameters_of(function.func)[0]
        }
        returned = function.func(*function.args, **function.keywords, **wanted)
    except _Pruned:
        last: Row = {
            name: reported[name] for name in ("test_loss", "test_score") if name in reported
        }
        result = TrialResult(State.PRUNED, last)
    except Refusal:
        raise
    except (Exception, SystemExit) as error:
        result = TrialResult(
            State.FAILED, error=describe_error(error), traceback=_their_traceback(error)
        )
    else:
        result = read_result(returned, config, scores_holdout)
    return result, [
        name
        for name in list(sys.modules)
        if name not in imported and name.rpartition(".")[0] == "torch"
    ]


def _their_traceback(error: BaseException) -> str:
    """Without our frame, or that of the module which stands in for a notebook's function."""
    start = error.__traceback__ and error.__traceback__.tb_next
    if start and "SOURCE_DIGEST" in start.tb_frame.f_globals:
        start = start.tb_next
    return "".join(traceback.format_exception(type(error), error, start))


def _print_to(path: Path) -> None:
    """By file descriptor, so that compiled code and the function's own children follow."""
    with path.open("a") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    sys.stdout = sys.stderr = os.fdopen(
        1, "w", buffering=1, errors="backslashreplace", closefd=False
    )


def _show_only(gpu: int | None) -> None:
    """Libraries such as Hugging Face's Trainer take every GPU that they can see."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    os.environ["CUDA_VISIBLE_DEVICES"] = (
        "" if gpu is None else visible.split(",")[gpu] if visible else str(gpu)
    )
