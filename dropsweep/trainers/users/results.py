"""Reading what a user's own training reports and returns."""

import math
import reprlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dropsweep.config.schema import Config
from dropsweep.core import measures
from dropsweep.core.measures import Measure, Metrics
from dropsweep.core.objectives import HIGHEST_SCORE, OBJECTIVES
from dropsweep.core.setting import is_condition, is_setting
from dropsweep.core.trial import EpochRecord, Examples, State, TrialResult
from dropsweep.storage import columns
from dropsweep.trainers.interface import Refusal
from dropsweep.trainers.users.score_scale import require_fitting_scale, require_higher_is_better

_RIGHT_RESULT = (
    "A right one is:\n"
    '  return {"train_eval_loss": 0.21, "test_loss": 0.34, "test_score": 0.88, '
    '"holdout_loss": per_example_losses}\n'
    "Only test_loss is required."
)
_RIGHT_REPORT = "A right call is:\n  report(step, test_loss=0.34, test_score=0.88)"
_HOLDOUT_PREFIX = "holdout_"


def _by_name(*named: Measure) -> dict[str, Measure]:
    return {measure.name: measure for measure in named}


# What each name that a function may use stands for. Any other name is a number of its own.
_REPORTED = _by_name(*columns.EPOCH_MEASURES)
_RETURNED = {
    # A function's own train_loss is usually a running mean with dropout on, so it is not ours.
    "train_eval_loss": measures.TRAIN_LOSS,
    **_by_name(
        measures.RUNNING_TRAIN_LOSS,
        measures.TEST_LOSS,
        measures.TRAIN_SCORE,
        measures.TEST_SCORE,
        measures.TRAIN_ACC,
        measures.TEST_ACC,
    ),
}
_OF_THE_HOLDOUT = _by_name(measures.HOLDOUT_LOSS, measures.HOLDOUT_SCORE, measures.HOLDOUT_ACC)
_MUST_BE_FINITE = (
    measures.TEST_LOSS,
    measures.TRAIN_LOSS,
    measures.TEST_SCORE,
    measures.HOLDOUT_LOSS,
    measures.HOLDOUT_SCORE,
)


@dataclass(frozen=True)
class Wording:
    """How an error speaks of a result."""

    what: str  # such as "my.train returned"
    advice: str  # shows a right one


class NoResult(Refusal):
    """The one number that a sweep cannot do without is missing."""

    @property
    def cause(self) -> str:
        cause, _, _advice = str(self).partition("\n")
        return cause


@dataclass
class _Numbers:
    """A function's numbers, as they are sorted into our measures and its own."""

    taken_columns: Collection[str]
    ours: dict[Measure, float]
    own: dict[str, float]

    def add(self, name: str, number: float, known: Mapping[str, Measure]) -> None:
        if name in known:
            self.ours[known[name]] = number
        elif name in self.taken_columns or _could_be_config_key(name):
            self.own[f"reported_{name}"] = number
        else:
            self.own[name] = number

    def as_metrics(self) -> Metrics:
        by_name = {measure.name: number for measure, number in self.ours.items()}
        return Metrics(**by_name, own=self.own)


def read_report(step: Any, reported: dict[str, Any]) -> EpochRecord:
    """From the arguments of a call to `report`."""
    what = "report() got"
    count = _one_number("step", step, what, _RIGHT_REPORT)
    if count % 1:
        raise Refusal(f"{what} the step {count:g}, which is not a whole number. {_RIGHT_REPORT}")
    numbers = _Numbers(columns.HISTORY, ours={}, own={})
    for name, value in reported.items():
        if value is not None:
            numbers.add(name, _one_number(name, value, what, _RIGHT_REPORT), _REPORTED)
    return EpochRecord(int(count), numbers.as_metrics())


def pruned_result(reported: Metrics) -> TrialResult:
    """Of a trial that was stopped, from the latest of each number that it had reported."""
    metrics = Metrics(test_loss=reported.test_loss, test_score=reported.test_score)
    return TrialResult(State.PRUNED, metrics)


def read_result(
    returned: Any, config: Config, scores_holdout: bool, wording: Wording | None = None
) -> TrialResult:
    """The wording is that for a function, unless one is given."""
    wording = wording or Wording(f"{config.target} returned", _RIGHT_RESULT)
    what = wording.what
    given = _given_values(returned, config, wording)

    numbers = _Numbers(columns.RESULTS, ours={}, own={})
    holdout = {}
    for name, value in given.items():
        if name.startswith(_HOLDOUT_PREFIX):
            holdout[name] = _holdout_array(name, value, wording)
        else:
            numbers.add(name, _one_number(name, value, what, wording.advice), _RETURNED)
    examples = _examples(holdout, what)
    if examples:
        require_higher_is_better(examples, what)

    # Whatever is named after the holdout stays out of the search's rows.
    if scores_holdout:
        for name, array in holdout.items():
            numbers.add(name, float(array.mean()), _OF_THE_HOLDOUT)
    else:
        examples = None

    ours = numbers.ours
    for measure in _MUST_BE_FINITE:
        if measure in ours and not math.isfinite(ours[measure]):
            return TrialResult(State.DIVERGED, error=f"{measure.name} was not finite")
    if measures.TEST_SCORE in ours:
        require_fitting_scale(ours[measures.TEST_SCORE], config.objective.tolerance, what)
    if measures.TRAIN_LOSS in ours and measures.TEST_LOSS in ours:
        ours[measures.GAP] = ours[measures.TEST_LOSS] - ours[measures.TRAIN_LOSS]
    return TrialResult(State.COMPLETE, numbers.as_metrics(), examples=examples)


def _given_values(returned: Any, config: Config, wording: Wording) -> dict[str, Any]:
    """Those that are not None. Raises if one that the sweep needs is missing."""
    given = {}
    if isinstance(returned, Mapping):
        given = {str(name): value for name, value in returned.items() if value is not None}
    objective = OBJECTIVES[config.objective.name]
    has_score = measures.TEST_SCORE.name in given
    score_is_enough = has_score and objective == HIGHEST_SCORE
    if measures.TEST_LOSS.name not in given and not score_is_enough:
        raise NoResult(
            f"{wording.what} {reprlib.repr(returned)}, not a dict with a test_loss.\n"
            f"{wording.advice}"
        )
    if measures.TEST_SCORE in objective.measures and not has_score:
        raise NoResult(
            f"{wording.what} no test_score, which objective={objective.name} needs.\n"
            f"{wording.advice}"
        )
    return given


def _could_be_config_key(name: str) -> bool:
    """A column of that name would be taken for part of the trial's setting, condition or rule."""
    return is_setting(name) or is_condition(name) or name.startswith(("objective", "sweep"))


def _as_array(value: Any) -> np.ndarray | None:
    """None unless the value is a number, or an array, a tensor or a list of numbers."""
    try:
        if hasattr(value, "tolist"):
            value = value.tolist()  # a tensor may be on a GPU
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError):
        return None
    if array.dtype.kind not in "biuf" or array.size == 0:
        return None
    return array.astype(np.float64)


def _one_number(name: str, value: Any, what: str, advice: str) -> float:
    array = _as_array(value)
    if array is None or array.size != 1:
        raise Refusal(
            f"{what} {name!r} as {reprlib.repr(value)}, which is not one number. {advice}"
        )
    return array.item()


def _holdout_array(name: str, value: Any, wording: Wording) -> np.ndarray:
    array = _as_array(value)
    if array is None or np.squeeze(array).ndim > 1:
        raise Refusal(
            f"{wording.what} {name!r} as neither a number nor an array with a value an example. "
            f"{wording.advice}"
        )
    return array.ravel()


def _examples(holdout: dict[str, np.ndarray], what: str) -> Examples | None:
    """The holdout's results by example, if the function gave more than their means."""
    by_example = {name: array for name, array in holdout.items() if array.size > 1}
    losses = by_example.get(measures.HOLDOUT_LOSS.name)
    scores = by_example.get(measures.HOLDOUT_SCORE.name)
    if losses is None and scores is None:
        return None
    if losses is not None and scores is not None and len(losses) != len(scores):
        raise Refusal(
            f"{what} holdout_loss and holdout_score of different lengths. "
            "Give each a value an example."
        )
    return Examples(loss=losses, score=scores)
