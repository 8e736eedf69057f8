"""Whether one candidate has beaten another model, still might, or has not."""

from dataclasses import dataclass

from dropsweep.core.decision import Decision
from dropsweep.core.floor import Floor
from dropsweep.core.measures import TEST_SCORE
from dropsweep.core.trial import Role
from dropsweep.verdict.confirmation import Comparison
from dropsweep.verdict.gain import Gain, levels_for
from dropsweep.verdict.intervals import Change
from dropsweep.verdict.paired_runs import Aspect

# Each candidate is another chance of luck. The favourite gets most of the chance that is allowed.
_STRICTER_FOR_OUTSIDERS = 25
# An interval that flatters is too kind, so it has to clear this share of the loss or the score.
_MARGIN_IF_FLATTERED = 0.02
# Seeds' margin over that of examples. Below this, no number of seeds takes a fifth off the width.
_WORTH_MORE_SEEDS = 0.75
_SOME_LUCK = 1.0  # in standard errors of the seeds so far


@dataclass(frozen=True)
class Judgement:
    """Of one comparison, between finished models if there are any."""

    comparison: Comparison
    aspect: Aspect  # what it is judged by
    gain: Gain
    strictness: int  # by which its interval is widened, with so many candidates
    most_gain: float
    worthwhile_gain: float
    score: Change | None
    tolerance: float
    is_stable: bool  # none of the candidate's runs diverged or failed

    @property
    def role(self) -> Role:
        return self.comparison.role

    @property
    def change(self) -> Change:
        return self.gain.change

    @property
    def least_gain(self) -> float:
        """Beyond doubt."""
        return self.gain.interval(self.strictness).low

    @property
    def is_on_holdout(self) -> bool:
        return self.comparison.runs.is_on_holdout(self.aspect)

    @property
    def is_out_of_fold(self) -> bool:
        return self.comparison.runs.n_folds > 0

    @property
    def is_flattered(self) -> bool:
        """Whether its interval leaves out the examples, or overlooks that they have chosen it."""
        if not self.change.covers_examples:
            return True
        return not (self.is_on_holdout or self.is_out_of_fold)

    @property
    def costs_score(self) -> bool:
        """Whether the score has fallen by more than the tolerance, and by more than luck would."""
        if self.score is None:
            return False
        return self._exceeds_tolerance(self.score.mean) and self.score.interval().high < 0

    @property
    def surely_costs_score(self) -> bool:
        """Whether not even luck could keep the fall within the tolerance."""
        return self.score is not None and self._exceeds_tolerance(self.score.interval().high)

    @property
    def is_usable(self) -> bool:
        return self.is_stable and not self.costs_score

    @property
    def qualifies(self) -> bool:
        """Whether it has won beyond doubt."""
        needed_gain = 0.0
        if self.is_flattered:
            needed_gain = _MARGIN_IF_FLATTERED * _whole_of(self.gain)
        return self.is_usable and self.least_gain > needed_gain

    @property
    def is_open(self) -> bool:
        """Whether a gain cannot be ruled out. If this one costs score, lower rates may not."""
        return self.most_gain >= self.worthwhile_gain or self.qualifies

    @property
    def may_yet_qualify(self) -> bool:
        """With enough seeds, and some luck."""
        return self.gain.after_many_seeds(_SOME_LUCK).interval(self.strictness).low > 0

    @property
    def may_yet_close(self) -> bool:
        """With enough seeds, and some luck."""
        return self.gain.after_many_seeds(-_SOME_LUCK).interval().high < self.worthwhile_gain

    @property
    def needs_more_seeds(self) -> bool:
        if not self.is_stable or self.surely_costs_score:
            return False
        return self.is_open and self.lacks_seeds

    @property
    def lacks_seeds(self) -> bool:
        """Whether more seeds would narrow its interval by much."""
        largest_shift = max(map(abs, self.change.shifts), default=0.0)
        margins = self.change.margins(levels_for(), largest_shift)
        return margins.by_seeds > _WORTH_MORE_SEEDS * margins.by_examples

    def _exceeds_tolerance(self, change: float) -> bool:
        return Floor(-self.tolerance).excludes(change)


def judged_by(decision: Decision) -> Aspect:
    """The loss or, under objective=accuracy, the score."""
    if decision.objective.quality == TEST_SCORE:
        return Aspect.SCORE
    return Aspect.LOSS


def judge(decision: Decision, comparisons: list[Comparison]) -> list[Judgement]:
    """One for each comparison that has what the sweep is judged by, the largest gain first."""
    judgements = []
    for comparison in comparisons:
        if comparison.role == Role.EARLY_STOP:
            continue  # it is part of finishing, and so is no candidate of its own
        gain = comparison.judged.gain_in(judged_by(decision))
        if gain:
            judgements.append(_judgement(decision, comparison, gain))
    return sorted(judgements, key=lambda judgement: judgement.gain.size, reverse=True)


def judgement_of(role: Role | None, judgements: list[Judgement]) -> Judgement | None:
    """The one whose runs serve that role."""
    return next((each for each in judgements if role in each.comparison.roles), None)


def _judgement(decision: Decision, comparison: Comparison, gain: Gain) -> Judgement:
    aspect = judged_by(decision)
    worthwhile_gain = decision.rule.worthwhile * _whole_of(gain)
    if aspect == Aspect.SCORE:
        worthwhile_gain = decision.rule.tolerance
    strictness = 1 if _favourite(decision) in comparison.roles else _STRICTER_FOR_OUTSIDERS
    return Judgement(
        comparison=comparison,
        aspect=aspect,
        gain=gain,
        strictness=strictness,
        # To say "keep", every candidate has to be ruled out, so more of them make that no easier.
        most_gain=gain.interval().high,
        worthwhile_gain=worthwhile_gain,
        score=comparison.judged.change_in(Aspect.SCORE),
        tolerance=decision.rule.tolerance,
        is_stable=not decision.broken_runs(comparison.role),
    )


def _favourite(decision: Decision) -> Role:
    """The candidate that the search has chosen by the same measure as it is now judged by."""
    return Role.WINNER if judged_by(decision) == Aspect.SCORE else Role.BEST_LOSS


def _whole_of(gain: Gain) -> float:
    """The other model's loss or score, in the gain's units."""
    return 1.0 if gain.is_share else abs(gain.change.reference)
