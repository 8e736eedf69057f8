"""Which model to use. Only confirmation rows can make a candidate the recommendation."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from dropsweep.core.floor import Floor
from dropsweep.core.trial import Role
from dropsweep.core.winner import Decision
from dropsweep.verdict.confirmation import Comparison, Measure
from dropsweep.verdict.intervals import LEVEL, Change

WORTHWHILE = 0.02  # of the reference's loss
MIN_EXAMPLES = 30
MIN_RARE_EXAMPLES = 5  # outside the commonest class


class Doubt(Enum):
    """Why a sweep is undecided."""

    NO_ANSWER = auto()
    NO_REFERENCE = auto()
    UNCONFIRMED = auto()
    NOT_STORED = auto()  # our own trainer's results by example
    TINY_HOLDOUT = auto()
    DIVERGED = auto()
    FLATTERED = auto()  # the interval is too kind, and the gain too small to allow for that
    FEW_SEEDS = auto()
    FEW_EXAMPLES = auto()


@dataclass(frozen=True)
class Candidate:
    """A comparison, judged by the loss or, under objective=accuracy, by the score. Gains are positive."""

    comparison: Comparison
    change: Change
    gain: float
    least: float  # the ends of the gain's interval, corrected for the number of candidates
    most: float
    within_tolerance: bool
    flattered: bool  # its interval leaves out the examples, or those are the ones that chose it

    @property
    def role(self) -> Role:
        return self.comparison.roles[0]

    @property
    def worthwhile(self) -> float:
        return WORTHWHILE * abs(self.change.reference)

    @property
    def qualifies(self) -> bool:
        return (
            self.within_tolerance
            and not self.comparison.diverged
            and self.least > self.flattered * self.worthwhile
        )

    @property
    def is_open(self) -> bool:
        return self.within_tolerance and (self.most >= self.worthwhile or self.least > 0)


@dataclass(frozen=True)
class Recommendation:
    role: Role | None  # the best guess if there is a doubt
    doubt: Doubt | None = None
    candidate: Candidate | None = (
        None  # the one that is recommended, or about which there is the doubt
    )

    @property
    def name(self) -> str:
        return "undecided" if self.doubt else str(self.role)


def judged_by(decision: Decision) -> Measure:
    return Measure.SCORE if decision.objective.quality[0] == "test_score" else Measure.LOSS


def within_tolerance(decision: Decision, reference_score: float, score: float) -> bool:
    return not Floor(reference_score - decision.tolerance).excludes(score)


def judge(decision: Decision, comparisons: list[Comparison]) -> list[Candidate]:
    measure, (_, sign) = judged_by(decision), decision.objective.quality
    candidates = []
    for comparison in comparisons:
        if change := comparison.changes.get(measure):
            least, most = sorted(
                -sign * end for end in change.interval(1 - (1 - LEVEL) / len(comparisons))
            )
            score = comparison.changes.get(Measure.SCORE)
            within = score is None or within_tolerance(decision, score.reference, score.candidate)
            flattered = not change.units or measure not in comparison.on_holdout
            candidates.append(
                Candidate(comparison, change, -sign * change.mean, least, most, within, flattered)
            )
    return candidates


def recommend(decision: Decision, comparisons: list[Comparison]) -> Recommendation:
    if not decision.has_answer:
        return Recommendation(None, Doubt.NO_ANSWER)
    if decision.reference is None:
        by_loss = judged_by(decision) == Measure.LOSS and decision.roles[Role.BEST_LOSS]["eligible"]
        return Recommendation(Role.BEST_LOSS if by_loss else Role.WINNER, Doubt.NO_REFERENCE)
    candidates = sorted(judge(decision, comparisons), key=lambda candidate: -candidate.gain)
    confirmed = {
        Role.REFERENCE,
        *(role for candidate in candidates for role in candidate.comparison.roles),
    }
    unconfirmed = [role for role in decision.roles if role not in confirmed]
    guess = _best_guess(decision, candidates, unconfirmed)
    if not candidates:
        return Recommendation(guess, Doubt.UNCONFIRMED)
    if decision.score and not all(candidate.change.units for candidate in candidates):
        return Recommendation(guess, Doubt.NOT_STORED)
    if _is_tiny(candidates[0]):
        return Recommendation(
            guess, Doubt.TINY_HOLDOUT, max(candidates, key=lambda each: each.gain - each.least)
        )
    if best := next((candidate for candidate in candidates if candidate.qualifies), None):
        return Recommendation(best.role, None, best)
    if best := next((candidate for candidate in candidates if candidate.is_open), None):
        return Recommendation(guess, _doubt_about(best), best)
    return (
        Recommendation(guess, Doubt.UNCONFIRMED) if unconfirmed else Recommendation(Role.REFERENCE)
    )


def _is_tiny(candidate: Candidate) -> bool:
    classes = candidate.comparison.classes
    if (
        classes is not None
        and len(classes) - np.unique(classes, return_counts=True)[1].max() < MIN_RARE_EXAMPLES
    ):
        return True
    return 0 < candidate.change.units < MIN_EXAMPLES


def _doubt_about(candidate: Candidate) -> Doubt:
    if candidate.least > 0:
        return Doubt.DIVERGED if candidate.comparison.diverged else Doubt.FLATTERED
    by_seeds, by_examples = candidate.change.margins(
        shift=max(map(abs, candidate.change.shifts), default=0)
    )
    return Doubt.FEW_SEEDS if by_seeds > by_examples else Doubt.FEW_EXAMPLES


def _best_guess(decision: Decision, candidates: list[Candidate], unconfirmed: list[Role]) -> Role:
    """The lowest loss within the tolerance. The search speaks for a role that was not confirmed."""
    (column, sign), reference = decision.objective.quality, decision.roles[Role.REFERENCE]
    gains = {Role.REFERENCE: 0.0}
    gains |= {
        each.role: each.gain
        for each in candidates
        if each.within_tolerance and not each.comparison.diverged
    }
    for role in unconfirmed:
        point = decision.roles[role]
        if within_tolerance(decision, reference["test_score"], point["test_score"]):
            gains[role] = sign * (reference[column] - point[column])
    return max(gains, key=lambda role: gains[role])
