"""Asking an Optuna sampler for points.

The floor moves as trials arrive, but a value told to a study is final. So the sampler works on a
study in memory, which is scored afresh whenever the floor moves. The stored study is only a mirror.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, NamedTuple

import optuna
from optuna import samplers
from optuna.distributions import BaseDistribution, FloatDistribution
from optuna.trial import FrozenTrial, Trial, TrialState

from dropsweep.core.decision import Decision
from dropsweep.core.distributions import is_plain_interval
from dropsweep.core.floor import FLOOR_CONSTRAINT, Floor
from dropsweep.core.measures import Metrics
from dropsweep.core.objectives import WORST, Objective
from dropsweep.core.setting import Point
from dropsweep.core.space import Space
from dropsweep.core.summary import Summary
from dropsweep.core.trial import State
from dropsweep.search.interface import SearchState
from dropsweep.search.samplers import GPThenTPE

_SHORTFALL_SCALE = 0.005  # of the score
_TRIES = 8  # to get a new point from the sampler, before drawing one at random
_UNSTEERED = (samplers.RandomSampler, samplers.QMCSampler)
_TAKE_CONSTRAINTS = (
    GPThenTPE,
    samplers.TPESampler,
    samplers.GPSampler,
    samplers.NSGAIISampler,
    samplers.NSGAIIISampler,
)


def rounded(values: Mapping[str, Any], space: Space) -> Point:
    """Four digits tell points apart, and keep commands readable."""
    return Point({key: _rounded(value, space.distributions[key]) for key, value in values.items()})


def _rounded(value: Any, distribution: BaseDistribution) -> Any:
    if not isinstance(distribution, FloatDistribution) or distribution.single():
        return value
    if distribution.step:
        return float(f"{value:.12g}")
    magnitude = distribution.high - distribution.low
    if distribution.log:
        magnitude = min(value, magnitude)
    digits = 3 - math.floor(math.log10(magnitude))
    return min(max(round(float(value), digits), distribution.low), distribution.high)


@dataclass(frozen=True)
class Scoring:
    """What the numbers that a sampler is told depend on, beside the trials themselves."""

    objective: Objective
    floor: Floor = field(default_factory=Floor)
    reference_gap: float | None = None


class Feedback(NamedTuple):
    """What a sampler is told of a point."""

    values: list[float]
    constraints: dict[str, float]


class SampledSearch:
    def __init__(
        self,
        sampler: samplers.BaseSampler,
        space: Space,
        objective: Objective,
        opening: list[Point],
        n_earlier: int = 0,
    ) -> None:
        """`opening` are the first points. The sampler fills in any key that they lack.

        `n_earlier` points have been tried by earlier commands.
        """
        self.learns = not isinstance(sampler, _UNSTEERED)
        self.scoring = Scoring(objective)
        self._sampler = sampler
        self._space = space
        self._opening = opening[n_earlier:]
        self._study = optuna.create_study(sampler=sampler, directions=objective.directions)
        self._fallback = optuna.create_study(sampler=samplers.RandomSampler(n_earlier))
        self._asked: dict[Point, int] = {}  # the study's running trials, with their numbers
        self._told: set[Point] = set()
        self._outcomes: dict[int, Summary] = {}  # by number in the study

        if isinstance(sampler, samplers.QMCSampler):
            # Its sequence has no seed to move, so the points that were used are skipped.
            for _ in range(n_earlier):
                self._study.tell(self._study.ask(space.distributions), state=TrialState.FAIL)

    def propose(self, state: SearchState) -> Point:
        self._catch_up(state)
        for attempt in count():
            study = self._study if attempt < _TRIES else self._fallback
            given = self._opening.pop(0) if self._opening else Point()
            if given:
                study.enqueue_trial(dict(given))
            trial = study.ask(self._space.distributions)
            point = rounded(trial.params, self._space) | given
            if not state.has_tried(point) and point not in self._told:
                break
            study.tell(trial, state=TrialState.FAIL)

        if study is self._study:
            self._asked[point] = trial.number
        return point

    def feedback(self, outcome: Summary) -> Feedback:
        objective = self.scoring.objective
        floor = self.scoring.floor
        metrics = self._filled_in(outcome)
        if not objective.is_guarded:
            return Feedback(objective.values(metrics), constraints={})

        if isinstance(self._sampler, _TAKE_CONSTRAINTS):
            # Squashed, or one collapsed model would hide all the detail near the floor.
            shortfall = math.asinh(floor.shortfall(metrics.test_score) / _SHORTFALL_SCALE)
            return Feedback(objective.values(metrics), constraints={FLOOR_CONSTRAINT: shortfall})

        gap = floor.guarded_gap(metrics.gap, metrics.test_score, self.scoring.reference_gap)
        return Feedback([gap], constraints={})

    def _filled_in(self, outcome: Summary) -> Metrics:
        """Its metrics, with a guess at any that it lacks."""
        if outcome.state == State.DIVERGED:
            return WORST
        guesses = WORST
        if outcome.state == State.PRUNED:
            # It has no gap. It probably has a heavy rate, and so would have had a small one.
            complete = [each for each in self._outcomes.values() if each.state == State.COMPLETE]
            smallest_gap = min((each.metrics.gap for each in complete), default=0.0)
            guesses = replace(WORST, gap=smallest_gap)
        return guesses.updated_by(outcome.metrics)

    def _catch_up(self, state: SearchState) -> None:
        """Tell the sampler all that has happened since it was last asked."""
        for point, outcome in state.outcomes.items():
            if point not in self._told:
                self._tell(point, outcome)
        self._rescore(state.decision)
        self.tell_of_reference(state.decision)

    def tell_of_reference(self, decision: Decision) -> None:
        """If no dropout is a corner of the space, the sampler may know it, and need not try it."""
        if decision.reference is None or not self._space.has_only_sites:
            return
        for site in self._space.sites:
            if site.low != 0 or not is_plain_interval(self._space.distributions[site.key]):
                return
        corner = Point(dict.fromkeys(self._space.site_keys, 0.0))
        if corner not in self._told:
            self._tell(corner, decision.reference)

    def _tell(self, point: Point, outcome: Summary) -> None:
        self._told.add(point)
        number = self._asked.pop(point, None)
        if outcome.state == State.FAILED:
            # That says nothing about its values.
            if number is not None:
                self._study.tell(number, state=TrialState.FAIL)
            return

        feedback = self.feedback(outcome)
        if number is None:
            number = self._add_finished_trial(point, feedback)
        else:
            trial = Trial(self._study, number)  # in memory, a trial's id is its number
            for name, value in feedback.constraints.items():
                trial.set_constraint(name, value)
            self._study.tell(number, feedback.values)
        self._outcomes[number] = outcome

    def _add_finished_trial(self, point: Point, feedback: Feedback) -> int:
        """For a point that this sampler did not propose. Returns its number."""
        number = len(self._study.get_trials(deepcopy=False))
        trial = optuna.trial.create_trial(
            params=dict(point),
            distributions=self._space.distributions,
            values=feedback.values,
            constraints=feedback.constraints,
        )
        self._study.add_trial(trial)
        return number

    def _rescore(self, decision: Decision) -> None:
        """Build the study again if its values no longer hold."""
        objective = self.scoring.objective
        # The test loss may have to stand in for the objective. A study's directions are fixed.
        if decision.objective.directions == objective.directions:
            objective = decision.objective
        scoring = Scoring(objective, decision.floor, decision.reference_gap)
        has_changed = scoring != self.scoring
        self.scoring = scoring

        if has_changed and self.learns:
            trials = [self._rescored(trial) for trial in self._study.get_trials(deepcopy=False)]
            self._study = optuna.create_study(
                sampler=self._sampler, directions=objective.directions
            )
            self._study.add_trials(trials)

    def _rescored(self, trial: FrozenTrial) -> FrozenTrial:
        if trial.number not in self._outcomes:
            return trial
        feedback = self.feedback(self._outcomes[trial.number])
        # Samplers keep their state, such as a trial's generation, beside the constraints.
        sampler_state = {}
        for name, value in trial.system_attrs.items():
            if not name.startswith("constraints"):
                sampler_state[name] = value
        return optuna.trial.create_trial(
            params=trial.params,
            distributions=trial.distributions,
            values=feedback.values,
            constraints=feedback.constraints,
            system_attrs=sampler_state,
        )
