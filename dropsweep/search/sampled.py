"""Asking an Optuna sampler for points.

The floor moves as trials arrive, but a value told to a study is final. So the sampler works on a study in
memory that is scored afresh whenever the floor moves, and the stored study is only a record.
"""

import math
from collections.abc import Collection
from typing import Any

import optuna
from optuna import samplers
from optuna.distributions import FloatDistribution
from optuna.trial import FrozenTrial, Trial, TrialState

from dropsweep.core.floor import FLOOR_CONSTRAINT, Floor
from dropsweep.core.objectives import WORST, Objective
from dropsweep.core.space import Key, Space, is_plain_interval
from dropsweep.core.trial import Point, State
from dropsweep.core.winner import Decision
from dropsweep.search.interface import Outcome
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


def rounded(value: Any, distribution: Any) -> Any:
    """Four digits tell points apart, and keep commands readable."""
    if not isinstance(distribution, FloatDistribution) or distribution.single():
        return value
    if distribution.step:
        return float(f"{value:.12g}")
    span = distribution.high - distribution.low
    digits = 3 - math.floor(math.log10(min(value, span) if distribution.log else span))
    return min(max(round(float(value), digits), distribution.low), distribution.high)


class SampledSearch:
    def __init__(
        self,
        sampler: samplers.BaseSampler,
        space: Space,
        objective: Objective,
        opening: list[Point],
        resumed: int = 0,
    ) -> None:
        """`opening` are the first points, whole or in part. `resumed` points were proposed by earlier commands."""
        self.sampler, self.space, self.opening = sampler, space, opening[resumed:]
        self.objective, self.floor, self.reference_gap = objective, Floor(), math.nan
        self.study = optuna.create_study(sampler=sampler, directions=objective.directions)
        self.reference: Key | None = None
        self.numbers: dict[Key, int] = {}
        self.outcomes: dict[int, Outcome] = {}
        self.learns = not isinstance(sampler, _UNSTEERED)
        self.fallback = optuna.create_study(sampler=samplers.RandomSampler(resumed))
        for _ in range(resumed if isinstance(sampler, samplers.QMCSampler) else 0):
            self.study.tell(
                self.study.ask(space.distributions), state=TrialState.FAIL
            )  # its sequence has no seed

    def propose(self, decision: Decision, tried: Collection[Key]) -> Point:
        self._follow(decision)
        self._observe_reference(decision)
        distributions, attempt = self.space.distributions, 0
        while True:
            attempt += 1
            study = self.study if attempt <= _TRIES else self.fallback
            given = self.opening.pop(0) if self.opening else {}
            if given:
                study.enqueue_trial(given)
            trial = study.ask(distributions)
            point = {
                name: rounded(value, distributions[name]) for name, value in trial.params.items()
            } | given
            if self.space.key(point) not in tried and self.space.key(point) != self.reference:
                if study is self.study:
                    self.numbers[self.space.key(point)] = trial.number
                return point
            study.tell(trial, state=TrialState.FAIL)

    def observe(self, decision: Decision, point: Point, outcome: Outcome) -> None:
        number = self.numbers.pop(self.space.key(point), None)
        if outcome.state == State.FAILED:  # which says nothing about its settings
            if number is not None:
                self.study.tell(number, state=TrialState.FAIL)
            return
        if decision.objective != self.objective:
            self._follow(decision)
        values, constraints = self._score(outcome)
        if number is None:
            number = len(self.study.get_trials(deepcopy=False))
            self.study.add_trial(
                optuna.trial.create_trial(
                    params=point,
                    distributions=self.space.distributions,
                    values=values,
                    constraints=constraints,
                )
            )
        else:
            for name, value in constraints.items():
                Trial(self.study, number).set_constraint(
                    name, value
                )  # in memory, a trial's id is its number
            self.study.tell(number, values)
        self.outcomes[number] = outcome

    def _observe_reference(self, decision: Decision) -> None:
        """Where no dropout is a corner of the space, the sampler may as well know it, and need not try it."""
        ranges: dict[str, Any] = self.space.distributions
        inside = set(ranges) == set(self.space.sites) and all(
            is_plain_interval(each) and each.low == 0 for each in ranges.values()
        )
        if ranges and inside and self.reference is None and decision.reference is not None:
            point = dict.fromkeys(ranges, 0.0)
            self.reference = self.space.key(point)
            means = {
                name: float(decision.reference[name]) for name in ("gap", "test_loss", "test_score")
            }
            self.observe(decision, point, Outcome(State.COMPLETE, means))

    def _follow(self, decision: Decision) -> None:
        # Only a single objective gives way to another, so the study's directions hold.
        objective = (
            decision.objective
            if decision.objective.directions == self.objective.directions
            else self.objective
        )
        rule = objective, decision.floor, decision.reference_gap
        same = str(rule) == str(
            (self.objective, self.floor, self.reference_gap)
        )  # NaN equals NaN here
        self.objective, self.floor, self.reference_gap = rule
        if not same and self.learns:
            trials = [self._rescored(trial) for trial in self.study.get_trials(deepcopy=False)]
            self.study = optuna.create_study(sampler=self.sampler, directions=objective.directions)
            self.study.add_trials(trials)

    def _rescored(self, trial: FrozenTrial) -> FrozenTrial:
        if trial.number not in self.outcomes:
            return trial
        values, constraints = self._score(self.outcomes[trial.number])
        # Samplers keep their state, such as a trial's generation, beside the constraints.
        state = {
            name: value
            for name, value in trial.system_attrs.items()
            if not name.startswith("constraints")
        }
        return optuna.trial.create_trial(
            params=trial.params,
            distributions=trial.distributions,
            values=values,
            constraints=constraints,
            system_attrs=state,
        )

    def _score(self, outcome: Outcome) -> tuple[list[float], dict[str, float]]:
        # A pruned trial has no gap, and probably a heavy rate with a small one.
        gaps = (
            other.means["gap"] for other in self.outcomes.values() if other.state == State.COMPLETE
        )
        known = {name: value for name, value in outcome.means.items() if not math.isnan(value)}
        guessed = (
            {}
            if "gap" in known or outcome.state != State.PRUNED
            else {"gap": min(gaps, default=0.0)}
        )
        means = WORST if outcome.state == State.DIVERGED else WORST | guessed | known
        values = self.objective.values(means)
        if not self.objective.is_guarded:
            return values, {}
        if isinstance(self.sampler, _TAKE_CONSTRAINTS):
            # Squashed, or one collapsed model would hide from a Gaussian process all the detail near the floor.
            return values, {
                FLOOR_CONSTRAINT: math.asinh(
                    self.floor.shortfall(means["test_score"]) / _SHORTFALL_SCALE
                )
            }
        return [self.floor.guarded_gap(values[0], means["test_score"], self.reference_gap)], {}
