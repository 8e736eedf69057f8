"""Which model to use. Only confirmation runs can make a candidate the recommendation."""

from dataclasses import dataclass
from enum import Enum, auto

from dropsweep.core.decision import Decision
from dropsweep.core.trial import Role
from dropsweep.verdict.confirmation import Aspect, Comparison
from dropsweep.verdict.judgement import Judgement, judge, judged_by, within_tolerance

MIN_EXAMPLES = 30
MIN_RARE_EXAMPLES = 5  # outside the commonest class


class Doubt(Enum):
    """Why a sweep is undecided."""

    NO_ANSWER = auto()
    NO_REFERENCE = auto()
    UNCONFIRMED = auto()
    NOT_STORED = auto()  # our own trainer's results by example are missing
    TINY_HOLDOUT = auto()
    DIVERGED = auto()
    FLATTERED = auto()  # the interval is too kind, and the gain too small to allow for that
    FEW_SEEDS = auto()
    FEW_EXAMPLES = auto()


@dataclass(frozen=True)
class Recommendation:
    role: Role | None  # the best guess if there is a doubt
    doubt: Doubt | None = None
    # Of the candidate that is recommended, or about which there is the doubt.
    judgement: Judgement | None = None

    @property
    def name(self) -> str:
        return "undecided" if self.doubt else str(self.role)


def recommend(decision: Decision, comparisons: list[Comparison]) -> Recommendation:
    if not decision.has_answer:
        return Recommendation(role=None, doubt=Doubt.NO_ANSWER)
    if decision.reference is None:
        return Recommendation(_guess_without_reference(decision), Doubt.NO_REFERENCE)

    judgements = judge(decision, comparisons)
    judgements.sort(key=lambda judgement: judgement.gain, reverse=True)
    guess = _best_guess(decision, judgements)
    if not judgements:
        return Recommendation(guess, Doubt.UNCONFIRMED)
    if _lacks_examples(decision, judgements):
        return Recommendation(guess, Doubt.NOT_STORED)
    if _has_tiny_holdout(judgements[0]):
        least_certain = max(judgements, key=lambda judgement: judgement.margin)
        return Recommendation(guess, Doubt.TINY_HOLDOUT, least_certain)

    for judgement in judgements:
        if judgement.qualifies:
            return Recommendation(judgement.role, judgement=judgement)
    for judgement in judgements:
        if judgement.is_open:
            return Recommendation(guess, _doubt_about(judgement), judgement)
    if _unconfirmed_roles(decision, judgements):
        return Recommendation(guess, Doubt.UNCONFIRMED)
    return Recommendation(Role.REFERENCE)


def _unconfirmed_roles(decision: Decision, judgements: list[Judgement]) -> list[Role]:
    confirmed = {Role.REFERENCE}
    for judgement in judgements:
        confirmed.update(judgement.comparison.roles)
    return [role for role in decision.roles if role not in confirmed]


def _lacks_examples(decision: Decision, judgements: list[Judgement]) -> bool:
    """Our own trainer always stores results by example. A training function need not."""
    if decision.rule.score is None:
        return False
    return not all(judgement.change.covers_examples for judgement in judgements)


def _has_tiny_holdout(judgement: Judgement) -> bool:
    n_rare = judgement.comparison.n_rare_examples
    if n_rare is not None and n_rare < MIN_RARE_EXAMPLES:
        return True
    return judgement.change.covers_examples and judgement.change.units < MIN_EXAMPLES


def _doubt_about(judgement: Judgement) -> Doubt:
    """Why a candidate neither qualifies nor is ruled out."""
    if judgement.least_gain > 0:
        if judgement.comparison.diverged:
            return Doubt.DIVERGED
        return Doubt.FLATTERED
    change = judgement.change
    largest_shift = max(map(abs, change.shifts), default=0.0)
    margins = change.margins(shift=largest_shift)
    if margins.by_seeds > margins.by_examples:
        return Doubt.FEW_SEEDS
    return Doubt.FEW_EXAMPLES


def _guess_without_reference(decision: Decision) -> Role:
    if judged_by(decision) != Aspect.LOSS:
        return Role.WINNER
    if decision.clears_floor(decision.roles[Role.BEST_LOSS]):
        return Role.BEST_LOSS
    return Role.WINNER


def _best_guess(decision: Decision, judgements: list[Judgement]) -> Role:
    """The largest gain within the tolerance. The search speaks for a role that is unconfirmed."""
    gains = {Role.REFERENCE: 0.0}
    for judgement in judgements:
        if judgement.within_tolerance and not judgement.comparison.diverged:
            gains[judgement.role] = judgement.gain

    quality = decision.objective.quality
    reference = decision.roles[Role.REFERENCE].metrics
    for role in _unconfirmed_roles(decision, judgements):
        metrics = decision.roles[role].metrics
        if within_tolerance(decision, reference.test_score, metrics.test_score):
            gains[role] = quality.sign * (reference[quality] - metrics[quality])
    return max(gains, key=lambda role: gains[role])
