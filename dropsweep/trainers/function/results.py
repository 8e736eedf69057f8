"""Reading what a training function reports and returns."""

import math
import reprlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from dropsweep.config.schema import Config
from dropsweep.core.columns import HISTORY, RESULTS, is_condition, is_setting
from dropsweep.core.objectives import OBJECTIVES
from dropsweep.core.trial import Examples, Row, State, TrialResult
from dropsweep.trainers.interface import Refusal

_EXAMPLE = (
    'A right one is:\n  return {"train_eval_loss": 0.21, "test_loss": 0.34, "test_score": 0.88, '
    '"holdout_loss": per_example_losses}\nOnly test_loss is required.'
)
# A function's own train_loss is usually a running mean with dropout on, so it is not among these.
_COLUMNS = {"train_eval_loss": "train_loss"} | {
    name: name
    for name in (
        "test_loss",
        "test_score",
        "train_score",
        "test_acc",
        "train_acc",
        "running_train_loss",
    )
}
_HOLDOUT = ("holdout_loss", "holdout_score")


def _numbers(value: Any) -> np.ndarray | None:
    """None unless the value is a number, or an array, tensor or list of numbers."""
    with suppress(ValueError, TypeError, RuntimeError):
        array = np.asarray(
            value.tolist() if hasattr(value, "tolist") else value
        )  # a tensor may be on a GPU
        return array.astype(np.float64) if array.dtype.kind in "biuf" and array.size else None
    return None


def _number(name: Any, value: Any, what: str, advice: str) -> float:
    if (array := _numbers(value)) is None or array.size != 1:
        raise Refusal(
            f"{what} {name!r} as {reprlib.repr(value)}, which is not one number. {advice}"
        )
    return array.item()


def _own_column(name: str, reserved: Mapping[str, str]) -> str:
    is_taken = (
        name in reserved
        or is_setting(name)
        or is_condition(name)
        or name.startswith(("objective", "sweep"))
    )
    return f"reported_{name}" if is_taken else name


def read_report(step: Any, numbers: dict[str, Any]) -> Row:
    advice = "A right call is:\n  report(step, test_loss=0.34, test_score=0.88)"
    if (count := _number("step", step, "report() got", advice)) % 1:
        raise Refusal(f"report() got the step {count:g}, which is not a whole number. {advice}")
    return {"epoch": int(count)} | {
        name if HISTORY.get(name) == "float64" else _own_column(name, HISTORY): _number(
            name, value, "report() got", advice
        )
        for name, value in numbers.items()
        if value is not None
    }


def read_result(returned: Any, config: Config, scores_holdout: bool) -> TrialResult:
    what = f"{config.target} returned"
    if not isinstance(returned, Mapping) or returned.get("test_loss") is None:
        raise Refusal(f"{what} {reprlib.repr(returned)}, not a dict with a test_loss. {_EXAMPLE}")
    given = {str(name): value for name, value in returned.items() if value is not None}
    if "test_score" in OBJECTIVES[config.objective.name].columns and "test_score" not in given:
        raise Refusal(
            f"{what} no test_score, which objective={config.objective.name} needs. {_EXAMPLE}"
        )
    # Whatever is named after the holdout stays out of the search's rows.
    held = {name: _numbers(given.pop(name)) for name in list(given) if name.startswith("holdout_")}
    metrics = {
        _COLUMNS.get(name) or _own_column(name, RESULTS): _number(name, value, what, _EXAMPLE)
        for name, value in given.items()
    }
    arrays, means = {}, {}
    for name, array in held.items():
        if array is None or np.squeeze(array).ndim > 1:
            raise Refusal(
                f"{what} {name!r} as neither a number nor an array with a value an example. {_EXAMPLE}"
            )
        means[name] = float(array.mean())
        if array.size > 1 and name in _HOLDOUT:
            arrays[name.removeprefix("holdout_")] = array.ravel()
    if len({len(array) for array in arrays.values()}) > 1:
        raise Refusal(
            f"{what} holdout_loss and holdout_score of different lengths. Give each a value an example."
        )

    if scores_holdout:
        metrics |= means
    for name in ("test_loss", "train_loss", "test_score", *_HOLDOUT):
        if not math.isfinite(metrics.get(name, 0.0)):
            return TrialResult(State.DIVERGED, error=f"{name} was not finite")
    if "train_loss" in metrics:
        metrics["gap"] = metrics["test_loss"] - metrics["train_loss"]
    return TrialResult(
        State.COMPLETE, metrics, examples=Examples(**arrays) if arrays and scores_holdout else None
    )
