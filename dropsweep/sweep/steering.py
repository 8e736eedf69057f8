"""Asking a sampler for points.

The floor moves as trials arrive, but a value told to a study is final. So the sampler works on a study in
memory that is scored afresh whenever the floor moves, and the stored study is only a record.
"""

import importlib.util
import math
from collections.abc import Callable, Mapping
from typing import Any

import optuna
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig
from optuna import samplers
from optuna.distributions import FloatDistribution
from optuna.trial import FrozenTrial, Trial, TrialState

from dropsweep.config.messages import install_hint
from dropsweep.errors import DropsweepError
from dropsweep.results.score import guarded_gap, objective_values
from dropsweep.sweep.space import Key, Point, Space

FLOOR_CONSTRAINT = "accuracy floor"
DIRECTIONS: dict[str, list[Any]] = {
    "gap": ["minimize"],
    "test_loss": ["minimize"],
    "accuracy": ["maximize"],
    "pareto": ["minimize", "maximize"],
}
_TRIES = 8  # to get a new point from the sampler, before drawing one at random
_UNSTEERED = (samplers.RandomSampler, samplers.QMCSampler)
_TAKE_CONSTRAINTS = (samplers.TPESampler, samplers.GPSampler, samplers.NSGAIISampler, samplers.NSGAIIISampler)

Metrics = Mapping[str, Any] | None  # None if the trial diverged


def make_sampler(
    node: DictConfig, sweep_name: str, objective: str, default_seed: int, offset: int
) -> samplers.BaseSampler:
    """`offset` moves the seed, so that a resumed sweep does not draw its first points again."""
    seed = ((default_seed if node.get("seed") is None else node.seed) + offset) % 2**32
    if sweep_name == "random":
        return samplers.RandomSampler(seed)
    if node._target_.endswith("CmaEsSampler"):
        if importlib.util.find_spec("cmaes") is None:
            raise DropsweepError(f"The CMA-ES sampler is not installed. {install_hint('cmaes')}")
        if objective == "pareto":
            raise DropsweepError("CMA-ES has one objective. For objective=pareto use the tpe, gp or nsgaii sampler.")
    try:
        whitelist = ("hydra_plugins.hydra_optuna_sweeper.*", "optuna.samplers.*")
        return instantiate(node, seed=seed, _execution_whitelist_=whitelist)
    except (InstantiationException, ValueError, TypeError) as error:
        raise DropsweepError(f"Cannot build the sampler: {error.__cause__ or error}") from error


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
        self.numbers: dict[Key, int] = {}
        self.metrics: dict[int, Metrics] = {}
        self.fallback = optuna.create_study(sampler=samplers.RandomSampler(resumed_points))
        for _ in range(resumed_points if isinstance(sampler, samplers.QMCSampler) else 0):
            self.study.tell(self.study.ask(space.distributions), state=TrialState.FAIL)  # its sequence has no seed

    def _new_study(self) -> optuna.Study:
        return optuna.create_study(sampler=self.sampler, directions=DIRECTIONS[self.objective])

    def propose(self, is_new: Callable[[Key], bool]) -> Point:
        """A point that has not been tried. The caller makes sure that there is one."""
        distributions, attempt = self.space.distributions, 0
        while True:
            attempt += 1
            trial = (self.study if attempt <= _TRIES else self.fallback).ask(distributions)
            point = {name: _rounded(value, distributions[name]) for name, value in trial.params.items()}
            if is_new(self.space.key(point)):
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
                    params=point,
                    distributions=self.space.distributions,
                    values=values,
                    constraints=constraints,
                )
            )
        else:
            for name, value in constraints.items():
                Trial(self.study, number).set_constraint(name, value)  # in memory, a trial's id is its number
            self.study.tell(number, values)
        self.metrics[number] = metrics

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
        if metrics is not None and metrics["gap"] is None:  # pruned before its gap was known
            metrics = {**metrics, "gap": 0.0 if math.isnan(self.reference_gap) else self.reference_gap}
        values = objective_values(self.objective, metrics)
        accuracy = 0.0 if metrics is None else metrics["test_acc"]
        if self.constrained:
            return values, {FLOOR_CONSTRAINT: 0.0 if math.isnan(self.floor) else self.floor - accuracy}
        if self.objective == "gap":
            return [guarded_gap(values[0], accuracy, self.floor, self.reference_gap)], {}
        return values, {}
