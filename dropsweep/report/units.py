"""How each measure is named, and how its numbers are written."""

import math
from dataclasses import dataclass, replace

from dropsweep.core.decision import Decision
from dropsweep.core.measures import HOLDOUT_SCORE, TEST_SCORE, TRAIN_SCORE, Measure
from dropsweep.verdict.judgement import Judgement
from dropsweep.verdict.paired_runs import Aspect

_TWO_DIGIT_SHARE = 0.095  # from here on, a share rounds to 10% or more and needs no decimal
_ROUNDS_TO_ALL = 0.995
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


def gain_text(decision: Decision, judgement: Judgement, gain: float) -> str:
    """A gain of that judgement's kind, such as "4.2%" or "1 point"."""
    if not judgement.gain.is_share:
        return unit_of_aspect(decision, judgement.aspect).amount(gain)
    return share_text(gain)


def share_text(share: float) -> str:
    if _ROUNDS_TO_ALL <= share < 1:
        return "over 99%"
    if abs(share) >= _TWO_DIGIT_SHARE:
        return f"{share:.0%}"
    return f"{share:z.1%}"


def interval_text(decision: Decision, judgement: Judgement) -> str:
    """Its 95% interval, such as "-2.0% to 7.1%"."""
    low, high = judgement.gain.interval()
    return f"{gain_text(decision, judgement, low)} to {gain_text(decision, judgement, high)}"


def gain_with_interval(decision: Decision, judgement: Judgement) -> str:
    """Such as "2.5% (-2.0% to 7.1%)"."""
    gain = gain_text(decision, judgement, judgement.gain.size)
    return f"{gain} ({interval_text(decision, judgement)})"
