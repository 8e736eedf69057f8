"""Whether one candidate has beaten the reference, still might, or has not."""

from dataclasses import dataclass

from dropsweep.core.decision import Decision
from dropsweep.core.floor import Floor
from dropsweep.core.measures import TEST_SCORE
from dropsweep.core.trial import Role
from dropsweep.verdict.confirmation import Aspect, Comparison
from dropsweep.verdict.intervals import LEVEL, Change

WORTHWHILE = 0.02  # the smallest gain that matters, as a share of the reference's loss


@dataclass(frozen=True)
class Judgement:
    """Of one comparison. A gain is positive, be it a lower loss or a higher score."""

    comparison: Comparison
    aspect: Aspect  # what it is judged by
    gain: float
    # The ends of the gain's interval, corrected for the number of candidates.
    least_gain: float
    most_gain: float
    within_tolerance: bool  # whether the score has fallen by no more than the tolerance

    @property
    def role(self) -> Role:
        return self.comparison.role

    @property
    def change(self) -> Change:
        return self.comparison.changes[self.aspect]

    @property
    def margin(self) -> float:
        """The smallest gain that would have been told from luck."""
        return self.gain - self.least_gain

    @property
    def worthwhile_gain(self) -> float:
        return WORTHWHILE * abs(self.change.reference)

    @property
    def is_on_holdout(self) -> bool:
        return self.aspect in self.comparison.on_holdout

    @property
    def is_flattered(self) -> bool:
        """Whether its interval leaves out the examples, or those are the ones that chose it."""
        return not self.change.covers_examples or not self.is_on_holdout

    @property
    def qualifies(self) -> bool:
        """Whether it has beaten the reference beyond doubt."""
        if self.comparison.diverged or not self.within_tolerance:
            return False
        # An interval that flatters is too kind, so it has to clear a margin.
        needed_gain = self.worthwhile_gain if self.is_flattered else 0.0
        return self.least_gain > needed_gain

    @property
    def may_be_worthwhile(self) -> bool:
        return self.most_gain >= self.worthwhile_gain

    @property
    def is_open(self) -> bool:
        """Whether it cannot be ruled out."""
        if not self.within_tolerance:
            return False
        return self.may_be_worthwhile or self.least_gain > 0


def judged_by(decision: Decision) -> Aspect:
    """The loss or, under objective=accuracy, the score."""
    if decision.objective.quality == TEST_SCORE:
        return Aspect.SCORE
    return Aspect.LOSS


def within_tolerance(decision: Decision, reference_score: float, score: float) -> bool:
    floor = Floor(reference_score - decision.rule.tolerance)
    return not floor.excludes(score)


def judge(decision: Decision, comparisons: list[Comparison]) -> list[Judgement]:
    """One for each comparison that has measured what the sweep is judged by."""
    if not comparisons:
        return []
    # Each candidate is another chance of a lucky result, so they share the rate of error.
    level = 1 - (1 - LEVEL) / len(comparisons)
    measured = [each for each in comparisons if judged_by(decision) in each.changes]
    return [_judgement(decision, comparison, level) for comparison in measured]


def _judgement(decision: Decision, comparison: Comparison, level: float) -> Judgement:
    aspect = judged_by(decision)
    change = comparison.changes[aspect]
    to_gain = -decision.objective.quality.sign
    ends = [to_gain * end for end in change.interval(level)]
    score = comparison.changes.get(Aspect.SCORE)
    keeps_score = score is None or within_tolerance(decision, score.reference, score.candidate)
    return Judgement(
        comparison=comparison,
        aspect=aspect,
        gain=to_gain * change.mean,
        least_gain=min(ends),
        most_gain=max(ends),
        within_tolerance=keeps_score,
    )
