"""Which model to use. Only confirmation runs can make a candidate the recommendation."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

from dropsweep.core.decision import Decision
from dropsweep.core.floor import Floor
from dropsweep.core.measures import TEST_SCORE
from dropsweep.core.trial import Role
from dropsweep.verdict.confirmation import Confirmation
from dropsweep.verdict.gain import AMPLE_SEEDS
from dropsweep.verdict.judgement import Judgement, judge, judged_by, judgement_of
from dropsweep.verdict.paired_runs import Aspect

MIN_EXAMPLES = 30
MIN_RARE_EXAMPLES = 5  # outside the commonest class


class Doubt(Enum):
    """Why a sweep is undecided."""

    NO_ANSWER = auto()
    NO_REFERENCE = auto()
    UNCONFIRMED = auto()
    NOT_FINISHED = auto()  # our own trainer's rows are of a format without finished models
    NOT_STORED = auto()  # its results by example are missing
    RAGGED = auto()  # the runs were scored on different numbers of examples
    TINY_HOLDOUT = auto()
    GUESSING = auto()  # the model is not clearly better than a constant answer
    UNSTABLE_REFERENCE = auto()
    UNSTABLE = auto()
    COSTS_SCORE = auto()  # clearly some, and probably more than the tolerance
    FLATTERED = auto()  # the interval is too kind, and the gain too small to allow for that
    FEW_SEEDS = auto()
    FEW_EXAMPLES = auto()


@dataclass(frozen=True)
class Recommendation:
    role: Role | None  # the best guess if there is a doubt
    doubt: Doubt | None = None
    # Of the candidate that has won, or about which there is the doubt.
    judgement: Judgement | None = None

    @property
    def name(self) -> str:
        return "undecided" if self.doubt else str(self.role)


class Jury:
    """Weighs one confirmation. The planner asks it too, whether more seeds are needed."""

    def __init__(self, confirmation: Confirmation) -> None:
        self.confirmation = confirmation
        self.decision = confirmation.decision

    @cached_property
    def judgements(self) -> list[Judgement]:
        """Against the reference."""
        return judge(self.decision, self.confirmation.comparisons)

    @cached_property
    def against_current(self) -> list[Judgement]:
        return judge(self.decision, self.confirmation.against(Role.CURRENT))

    @cached_property
    def candidates(self) -> list[Judgement]:
        """The judgements of the settings with dropout."""
        return [each for each in self.judgements if self.decision.has_dropout(each.role)]

    @cached_property
    def recommendation(self) -> Recommendation:
        recommendation = self._lack_of_evidence() or self._from_the_evidence()
        if recommendation.doubt is None and self.beats_guessing(recommendation.role) is False:
            return Recommendation(recommendation.role, Doubt.GUESSING)
        return recommendation

    def over_current(self, role: Role | None) -> Judgement | None:
        """Against the config's own setting. None if that is the role's."""
        return judgement_of(role, self.against_current)

    def beats_guessing(self, role: Role | None) -> bool | None:
        """None if it cannot be known."""
        gain = self.confirmation.gain_over_guessing(role) if role else None
        return gain.interval().low > 0 if gain else None

    def roles_in_doubt(self) -> set[Role]:
        """The candidates that more seeds could settle. Empty once the answer is plain."""
        if self._lack_of_evidence():
            return set()
        recommendation = self._from_the_evidence()
        if recommendation.doubt:
            doubted = [each for each in self._still_telling() if each.needs_more_seeds]
        elif recommendation.judgement and self._may_yet_break(recommendation.judgement):
            doubted = [recommendation.judgement]
        else:
            doubted = []
        return {role for judgement in doubted for role in judgement.comparison.roles}

    def _still_telling(self) -> list[Judgement]:
        """The candidates that can still change the first line.

        To rule one out is of use only if all can be. The leader is the guess, so it always counts.
        """
        for rivals in (self.candidates, self.against_current):
            if rivals and all(each.may_yet_close for each in rivals):
                return self.candidates
        leader = next((each for each in self.candidates if each.is_usable), None)
        return [each for each in self.candidates if each is leader or each.may_yet_qualify]

    def _may_yet_break(self, judgement: Judgement) -> bool:
        """Where other settings break, the first few seeds may all have been lucky."""
        has_any_broken = any(record.is_broken for record in self.decision.records)
        return has_any_broken and judgement.change.n_seeds < AMPLE_SEEDS

    def _lack_of_evidence(self) -> Recommendation | None:
        """If no interval is to be had, or none is to be trusted."""
        decision = self.decision
        if not decision.has_answer:
            return Recommendation(role=None, doubt=Doubt.NO_ANSWER)
        if decision.reference is None:
            return Recommendation(_guess_without_reference(decision), Doubt.NO_REFERENCE)

        guess = self._best_guess()
        if not self.candidates:
            return Recommendation(guess, self._instability() or Doubt.UNCONFIRMED)

        runs = [judgement.comparison.judged for judgement in self.candidates]
        if any(each.is_ragged for each in runs):
            return Recommendation(guess, Doubt.RAGGED)
        # Our own trainer finishes its models and stores results by example. A function need not.
        if not decision.rule.is_of_users_training:
            if not all(each.is_finished for each in runs):
                return Recommendation(guess, Doubt.NOT_FINISHED)
            if not all(judgement.change.covers_examples for judgement in self.candidates):
                return Recommendation(guess, Doubt.NOT_STORED)
        if _has_tiny_holdout(self.candidates[0]):
            return Recommendation(guess, Doubt.TINY_HOLDOUT, self.candidates[0])
        return None

    def _from_the_evidence(self) -> Recommendation:
        current = judgement_of(Role.CURRENT, self.judgements)
        best = self._against_the_reference()
        if current is None or not current.is_usable:
            return best
        if self._nothing_beats(current):
            return Recommendation(Role.CURRENT, judgement=current)

        # Nobody is told to change to a model that did worse than their own.
        over_current = self.over_current(best.role)
        if over_current is None or over_current.gain.size >= 0:
            return best
        if best.doubt:
            return replace(best, role=Role.CURRENT)
        if best.role == Role.REFERENCE or current.qualifies:
            return Recommendation(Role.CURRENT, judgement=current)
        return Recommendation(Role.CURRENT, _doubt_about(current), current)

    def _against_the_reference(self) -> Recommendation:
        for judgement in self.candidates:
            if judgement.qualifies:
                return Recommendation(judgement.role, judgement=judgement)

        guess = self._best_guess()
        if self.decision.broken_runs(Role.REFERENCE):
            return Recommendation(guess, Doubt.UNSTABLE_REFERENCE)
        open_ones = [judgement for judgement in self.candidates if judgement.is_open]
        if open_ones:
            # The doubt to name is about the model that is guessed, if there is one about it.
            doubted = next((each for each in open_ones if each.role == guess), open_ones[0])
            return Recommendation(guess, _doubt_about(doubted), doubted)
        if self._unconfirmed_roles():
            return Recommendation(guess, self._instability() or Doubt.UNCONFIRMED)
        return Recommendation(Role.REFERENCE)

    def _nothing_beats(self, current: Judgement) -> bool:
        """Whether it is no worse than the reference, and every change from it is ruled out."""
        if current.gain.size < 0 or self._unconfirmed_roles():
            return False
        return not any(judgement.is_open for judgement in self.against_current)

    def _instability(self) -> Doubt | None:
        """What kept some roles from being compared, if that was runs that broke."""
        if self.decision.broken_runs(Role.REFERENCE):
            return Doubt.UNSTABLE_REFERENCE
        if any(self.decision.broken_runs(role) for role in self._unconfirmed_roles()):
            return Doubt.UNSTABLE
        return None

    def _unconfirmed_roles(self) -> list[Role]:
        """The search's leaders that have no judgement."""
        leaders = [role for role in (Role.WINNER, Role.BEST_LOSS) if role in self.decision.roles]
        return [role for role in leaders if judgement_of(role, self.judgements) is None]

    def _best_guess(self) -> Role:
        """The largest usable gain. The search speaks only if nothing at all was confirmed."""
        gains = {each.role: each.gain.size for each in self.judgements if each.is_usable}
        if not self.judgements:
            gains = _gains_in_the_search(self.decision)
        if not self.decision.broken_runs(Role.REFERENCE) or not gains:
            # It goes first, and so takes a tie.
            gains = {Role.REFERENCE: 0.0} | gains
        return max(gains, key=lambda role: gains[role])


def _gains_in_the_search(decision: Decision) -> dict[Role, float]:
    """Of the leaders that never broke, and that are within the tolerance."""
    quality = decision.quality
    score = decision.judged(TEST_SCORE)
    reference = decision.roles[Role.REFERENCE].metrics
    floor = Floor(reference[score] - decision.rule.tolerance)
    gains: dict[Role, float] = {}
    for role in (Role.WINNER, Role.BEST_LOSS):
        if role not in decision.roles or decision.broken_runs(role):
            continue
        metrics = decision.roles[role].metrics
        if not floor.excludes(metrics[score]):
            gains[role] = quality.sign * (reference[quality] - metrics[quality])
    return gains


def _guess_without_reference(decision: Decision) -> Role:
    if judged_by(decision) != Aspect.LOSS:
        return Role.WINNER
    if decision.clears_floor(decision.roles[Role.BEST_LOSS]):
        return Role.BEST_LOSS
    return Role.WINNER


def _has_tiny_holdout(judgement: Judgement) -> bool:
    n_rare = judgement.comparison.n_rare_examples
    if n_rare is not None and n_rare < MIN_RARE_EXAMPLES:
        return True
    return judgement.change.covers_examples and judgement.change.units < MIN_EXAMPLES


def _doubt_about(judgement: Judgement) -> Doubt:
    """Why a candidate neither qualifies nor is ruled out."""
    if not judgement.is_stable:
        return Doubt.UNSTABLE
    if judgement.costs_score:
        return Doubt.COSTS_SCORE
    if judgement.least_gain > 0:
        return Doubt.FLATTERED
    if judgement.lacks_seeds:
        return Doubt.FEW_SEEDS
    return Doubt.FEW_EXAMPLES
