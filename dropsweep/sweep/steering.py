"""Asking a sampler for points.

The floor moves as trials arrive, but a value told to a study is final. So the sampler works on a study in
memory that is scored afresh whenever the floor moves, and the stored study is only a record.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import optuna
from optuna import samplers
from optuna.distributions import FloatDistribution
from optuna.trial import FrozenTrial, Trial, TrialState

from dropsweep.results.objectives import OBJECTIVES, guarded_gap
from dropsweep.sweep.sampler import GPThenTPE, opening_design
from dropsweep.sweep.space import RATE_KEYS, Key, Point, Space, is_plain_interval

FLOOR_CONSTRAINT = "accuracy floor"
_SHORTFALL_SCALE = 0.005  # of accuracy
_TRIES = 8  # to get a new point from the sampler, before drawing one at random
_UNSTEERED = (samplers.RandomSampler, samplers.QMCSampler)
_TAKE_CONSTRAINTS = (
    GPThenTPE,
    samplers.TPESampler,
    samplers.GPSampler,
    samplers.NSGAIISampler,
    samplers.NSGAIIISampler,
)

Metrics = Mapping[str, Any] | None  # None if the trial diverged


def _rounded(value: Any, distribution: Any) -> Any:
    """Four digits tell points apart, and keep commands readable."""
    if not isinstance(distribution, FloatDistribution) or distribution.single():
        return value
    if distribution.step:
        return float(f"{value:.12g}")
    span = distribution.high - distribution.low
    digits = 3 - math.floor(math.log10(min(value, span) if distribution.log else span))
    return min(max(round(float(value), digits), distribution.low), distribution.high)


class Steering:
    def __init__(self, sampler: samplers.BaseSampler, space: Space, objective: str, resumed_points: int = 0) -> None:
        self.sampler, self.space, self.objective = sampler, space, objective
        self.constrained = objective == "gap" and isinstance(sampler, _TAKE_CONSTRAINTS)
        self.floor = self.reference_gap = math.nan
        self.study = self._new_study()
        self.reference: Key | None = None
        self.numbers: dict[Key, int] = {}
        self.metrics: dict[int, Metrics] = {}
        self.design = opening_design(space)[resumed_points:] if isinstance(sampler, GPThenTPE) else []
        self.fallback = optuna.create_study(sampler=samplers.RandomSampler(resumed_points))
        for _ in range(resumed_points if isinstance(sampler, samplers.QMCSampler) else 0):
            self.study.tell(self.study.ask(space.distributions), state=TrialState.FAIL)  # its sequence has no seed

    def _new_study(self) -> optuna.Study:
        return optuna.create_study(sampler=self.sampler, directions=OBJECTIVES[self.objective].directions)

    def propose(self, is_new: Callable[[Key], bool]) -> Point:
        """A point that has not been tried. The caller makes sure that there is one."""
        distributions, attempt = self.space.distributions, 0
        if self.design:
            self.study.enqueue_trial(self.design.pop(0))
        while True:
            attempt += 1
            trial = (self.study if attempt <= _TRIES else self.fallback).ask(distributions)
            point = {name: _rounded(value, distributions[name]) for name, value in trial.params.items()}
            if is_new(self.space.key(point)) and self.space.key(point) != self.reference:
                if trial.study is self.study:
                    self.numbers[self.space.key(point)] = trial.number
                return point
            trial.study.tell(trial, state=TrialState.FAIL)

    def forget(self, point: Point) -> None:
        """The trial failed, which says nothing about its settings."""
        if (number := self.numbers.pop(self.space.key(point), None)) is not None:
            self.study.tell(number, state=TrialState.FAIL)

    def observe(self, point: Point, metrics: Metrics) -> None:
        values, constraints = self._score(metrics)
        number = self.numbers.pop(self.space.key(point), None)
        if number is None:
            number = len(self.study.get_trials(deepcopy=False))
            self.study.add_trial(
                optuna.trial.create_trial(
                    params=point, distributions=self.space.distributions, values=values, constraints=constraints
                )
            )
        else:
            for name, value in constraints.items():
                Trial(self.study, number).set_constraint(name, value)  # in memory, a trial's id is its number
            self.study.tell(number, values)
        self.metrics[number] = metrics

    def observe_reference(self, metrics: Metrics) -> None:
        """Where no dropout is a corner of the space, the sampler may as well know it, and need not try it."""
        ranges: dict[str, Any] = self.space.distributions
        inside = ranges.keys() == set(RATE_KEYS) and all(
            is_plain_interval(each) and each.low == 0 for each in ranges.values()
        )
        if inside and self.reference is None:
            point = dict.fromkeys(ranges, 0.0)
            self.reference = self.space.key(point)
            self.observe(point, metrics)

    def move_floor(self, floor: float, reference_gap: float) -> None:
        same = str((floor, reference_gap)) == str((self.floor, self.reference_gap))  # NaN equals NaN here
        self.floor, self.reference_gap = floor, reference_gap
        if not same and not isinstance(self.sampler, _UNSTEERED):
            trials = [self._rescored(trial) for trial in self.study.get_trials(deepcopy=False)]
            self.study = self._new_study()
            self.study.add_trials(trials)

    def _rescored(self, trial: FrozenTrial) -> FrozenTrial:
        if trial.number not in self.metrics:
            return trial
        values, constraints = self._score(self.metrics[trial.number])
        # Samplers keep their state, such as a trial's generation, beside the constraints.
        state = {name: value for name, value in trial.system_attrs.items() if not name.startswith("constraints")}
        return optuna.trial.create_trial(
            params=trial.params,
            distributions=trial.distributions,
            values=values,
            constraints=constraints,
            system_attrs=state,
        )

    def _score(self, metrics: Metrics) -> tuple[list[float], dict[str, float]]:
        if metrics is not None and metrics["gap"] is None:  # pruned, so probably a heavy rate with a small gap
            gaps = (other["gap"] for other in self.metrics.values() if other and other["gap"] is not None)
            metrics = {**metrics, "gap": min(gaps, default=0.0)}
        values = OBJECTIVES[self.objective].values(metrics)
        accuracy = 0.0 if metrics is None else metrics["test_acc"]
        if self.constrained:
            # Squashed, or one collapsed model would hide from a Gaussian process all the detail near the floor.
            shortfall = 0.0 if math.isnan(self.floor) else math.asinh((self.floor - accuracy) / _SHORTFALL_SCALE)
            return values, {FLOOR_CONSTRAINT: shortfall}
        if self.objective == "gap":
            return [guarded_gap(values[0], accuracy, self.floor, self.reference_gap)], {}
        return values, {}
