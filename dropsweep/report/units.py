"""How each measure is named, and how its numbers are written."""

import math
from dataclasses import dataclass, replace

from dropsweep.core.decision import Decision
from dropsweep.core.measures import HOLDOUT_SCORE, TEST_SCORE, TRAIN_SCORE, Measure
from dropsweep.verdict.confirmation import Aspect

_SPLIT_OF_SCORE = {TRAIN_SCORE: "train", TEST_SCORE: "test", HOLDOUT_SCORE: "holdout"}


@dataclass(frozen=True)
class Unit:
    label: str
    is_share: bool = False  # levels in percent, and changes in points

    def level(self, value: float) -> str:
        """Empty if it was not measured."""
        if math.isnan(value):
            return ""
        if self.is_share:
            return f"{value:.2%}"
        return f"{value:.4f}"

    def step(self, change: float) -> str:
        """A change with its sign, for a table."""
        if self.is_share:
            return f"{100 * change:+.2f}"
        return f"{change:+.4f}"

    def amount(self, size: float) -> str:
        """The size of a change, for a sentence."""
        if not self.is_share:
            return f"{size:.2g}"
        points = f"{100 * size:.1f}".removesuffix(".0")
        if points == "1":
            return "1 point"
        return f"{points} points"


def score_unit(decision: Decision) -> Unit:
    """The sweep's score, such as "accuracy". A training function's has no name but "score"."""
    score = decision.rule.score
    if score is None:
        return Unit("score")
    return Unit(score.label, score.is_share)


def unit_of(decision: Decision, measure: Measure) -> Unit:
    """Such as "test loss" or "train accuracy"."""
    if measure not in _SPLIT_OF_SCORE:
        return Unit(measure.name.replace("_", " "))
    unit = score_unit(decision)
    return replace(unit, label=f"{_SPLIT_OF_SCORE[measure]} {unit.label}")


def unit_of_aspect(decision: Decision, aspect: Aspect) -> Unit:
    """Without a split, such as "loss" or "accuracy"."""
    if aspect == Aspect.SCORE:
        return score_unit(decision)
    return Unit(str(aspect))
