"""What is measured of a trained model, and which way is better."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from statistics import fmean
from typing import Any, Literal, Self

Direction = Literal["minimize", "maximize"]


@dataclass(frozen=True)
class Measure:
    name: str  # of its field in `Metrics`, and of its column in the tables
    direction: Direction

    @property
    def sign(self) -> int:
        """Multiplied by this, a smaller value is always the better one."""
        return 1 if self.direction == "minimize" else -1

    def when(self, is_finished: bool) -> "Measure":
        """Its counterpart for a finished model, or else itself."""
        return _WHEN_FINISHED[self] if is_finished else self


GAP = Measure("gap", "minimize")
TRAIN_LOSS = Measure("train_loss", "minimize")
TEST_LOSS = Measure("test_loss", "minimize")
HOLDOUT_LOSS = Measure("holdout_loss", "minimize")
RUNNING_TRAIN_LOSS = Measure("running_train_loss", "minimize")
TRAIN_SCORE = Measure("train_score", "maximize")
TEST_SCORE = Measure("test_score", "maximize")
HOLDOUT_SCORE = Measure("holdout_score", "maximize")
TRAIN_ACC = Measure("train_acc", "maximize")
TEST_ACC = Measure("test_acc", "maximize")
HOLDOUT_ACC = Measure("holdout_acc", "maximize")
RUNNING_TRAIN_ACC = Measure("running_train_acc", "maximize")

# A finished model is taken at its best epoch, and its logits are divided by its temperature.
FINISHED_TEST_LOSS = Measure("finished_test_loss", "minimize")
FINISHED_TEST_SCORE = Measure("finished_test_score", "maximize")
FINISHED_HOLDOUT_LOSS = Measure("finished_holdout_loss", "minimize")
FINISHED_HOLDOUT_SCORE = Measure("finished_holdout_score", "maximize")
_WHEN_FINISHED = {
    TEST_LOSS: FINISHED_TEST_LOSS,
    TEST_SCORE: FINISHED_TEST_SCORE,
    HOLDOUT_LOSS: FINISHED_HOLDOUT_LOSS,
    HOLDOUT_SCORE: FINISHED_HOLDOUT_SCORE,
}


@dataclass(frozen=True, eq=False)
class Metrics:
    """The numbers of a trial or of an epoch. What was not measured is NaN.

    `metrics[GAP]` is `metrics.gap`, for code that serves several measures.
    """

    gap: float = math.nan
    train_loss: float = math.nan
    test_loss: float = math.nan
    holdout_loss: float = math.nan
    running_train_loss: float = math.nan
    train_score: float = math.nan
    test_score: float = math.nan
    holdout_score: float = math.nan
    train_acc: float = math.nan
    test_acc: float = math.nan
    holdout_acc: float = math.nan
    running_train_acc: float = math.nan
    finished_test_loss: float = math.nan
    finished_test_score: float = math.nan
    finished_holdout_loss: float = math.nan
    finished_holdout_score: float = math.nan
    own: Mapping[str, float] = field(default_factory=dict)  # a training function's further numbers

    def __getitem__(self, measure: Measure) -> float:
        return getattr(self, measure.name)

    def __eq__(self, other: object) -> bool:
        """What neither has measured makes no difference, though NaN is not equal to itself."""
        if not isinstance(other, Metrics):
            return NotImplemented
        return self._measured() == other._measured() and self.own == other.own

    def has(self, measure: Measure) -> bool:
        return not math.isnan(self[measure])

    def updated_by(self, later: Self) -> Self:
        """These numbers, with those that `later` has measured in their place."""
        return replace(self, **later._measured(), own={**self.own, **later.own})

    def without_holdout(self) -> Self:
        of_holdout: dict[str, Any] = {name: math.nan for name in _NAMES if "holdout" in name}
        return replace(self, **of_holdout)

    def _measured(self) -> dict[str, float]:
        values = {name: getattr(self, name) for name in _NAMES}
        return {name: value for name, value in values.items() if not math.isnan(value)}


_NAMES = [each.name for each in fields(Metrics) if each.name != "own"]


def mean_of(runs: Sequence[Metrics]) -> Metrics:
    """A measure that any run lacks is NaN in the mean."""
    if len(runs) == 1:
        return runs[0]
    means = {}
    for name in _NAMES:
        means[name] = fmean([getattr(run, name) for run in runs])
    return Metrics(**means, own={})
