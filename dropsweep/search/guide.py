"""Which rates promise to improve most on the winner or, every third time, on the lowest test loss.

The lowest loss is an answer of its own. It also lies among the best scores, which set the floor.
A search that kept to the floor would never find those, and its winner would owe its small gap to
a floor that is too low.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dropsweep.core.measures import GAP, TEST_LOSS, TEST_SCORE, Measure
from dropsweep.core.setting import Point
from dropsweep.core.space import Space
from dropsweep.search.belief import Belief, Forecast
from dropsweep.search.designs import has_dropout, point_at, random_rates
from dropsweep.search.evidence import Evidence
from dropsweep.search.interface import SearchState

_LOSS_EVERY = 3
_WORTH_A_TRIAL = 0.05  # with less promise than this, the lowest loss counts as found
# Rates are drawn anywhere, and then near the best few of those.
_DRAWS_ANYWHERE = 300
_LEADERS = 10
_DRAWS_NEARBY = 150
_LARGEST_STEP = 0.15  # from a leader, as a share of a range
_FUTURES = 24  # ways in which the running trials may end
_CAUTION = 2  # the power to which the chance of clearing the floor is raised
_LOGISTIC_SLOPE = 1.7  # with this, the logistic curve is close to the normal distribution's


@dataclass(frozen=True)
class _Goal:
    belief: Belief  # about the measure to improve
    guard: Belief | None  # about the score, if that has to clear the floor


class Guide:
    def __init__(self, space: Space, seed: int) -> None:
        self._space = space
        self._random = np.random.default_rng(seed)

    def ranked(self, state: SearchState) -> Iterator[Point]:
        """Points to try next, the most promising first."""
        evidence = Evidence(state, self._space)
        anywhere = random_rates(self._space, self._random, _DRAWS_ANYWHERE)

        measure = state.decision.objective.ranking
        if state.n_tried % _LOSS_EVERY == 0 and not state.decision.has_only_scores:
            loss = state.decision.judged(TEST_LOSS)
            promise = self._promise(evidence, _goal_for(loss, evidence), anywhere)
            if promise.max() > _WORTH_A_TRIAL:
                measure = loss
        goal = _goal_for(measure, evidence)

        leaders = self._best_first(evidence, goal, anywhere)[:_LEADERS]
        finalists = np.vstack([leaders, self._rates_near(leaders)])
        for rates in self._best_first(evidence, goal, finalists):
            yield point_at(self._space, rates)

    def greatest_promise(self, evidence: Evidence, measure: Measure) -> float:
        """What one more point can be expected to improve in a measure, on its squashed scale."""
        anywhere = random_rates(self._space, self._random, _DRAWS_ANYWHERE)
        may_be_tried = [has_dropout(self._space, point_at(self._space, row)) for row in anywhere]
        promise = self._promise(evidence, _goal_for(measure, evidence), anywhere[may_be_tried])
        return float(promise.max())

    def _rates_near(self, leaders: np.ndarray) -> np.ndarray:
        lows = np.array([site.low for site in self._space.sites])
        highs = np.array([site.high for site in self._space.sites])
        directions = self._random.normal(size=(_DRAWS_NEARBY, len(lows)))
        steps = directions * self._random.uniform(0, _LARGEST_STEP, (_DRAWS_NEARBY, 1))
        starts = self._random.choice(leaders, _DRAWS_NEARBY)
        return np.clip(starts + steps * (highs - lows), lows, highs)

    def _best_first(self, evidence: Evidence, goal: _Goal, rates: np.ndarray) -> np.ndarray:
        return rates[np.argsort(-self._promise(evidence, goal, rates))]

    def _promise(self, evidence: Evidence, goal: _Goal, rates: np.ndarray) -> np.ndarray:
        """For each row of rates, the expected improvement on the best point that has been tried.

        It is a mean over the ways in which the running trials may end.
        """
        # The tried points are forecast along with the new ones, so that noise counts for neither.
        everywhere = np.vstack([evidence.rates, evidence.running_rates, evidence.placed(rates)])
        n_tried = len(everywhere) - len(rates)
        forecast = self._forecast(goal.belief, evidence, everywhere)
        rivals = forecast.means[:, :n_tried]

        chance = np.ones(1)
        if goal.guard is None:
            # The best point with dropout is wanted even if the reference is better still.
            rivals = rivals[:, evidence.n_references :]
        else:
            scores = self._forecast(goal.guard, evidence, everywhere)
            shortfalls = _shortfalls(scores, n_tried, evidence)
            clears_floor = shortfalls[:, :n_tried] <= 0
            rivals = np.where(clears_floor, rivals, rivals.max(1, keepdims=True))
            spread = np.hypot(scores.doubts, goal.guard.noise / 2)
            chance = np.exp(-_CAUTION * _softplus(shortfalls / spread))

        lead = rivals.min(1, keepdims=True) - forecast.means
        improvement = forecast.doubts * _softplus(lead / forecast.doubts)
        return (chance * improvement).mean(0)[n_tried:]

    def _forecast(self, belief: Belief, evidence: Evidence, rates: np.ndarray) -> Forecast:
        n_running = len(evidence.running_rates)
        n_futures = _FUTURES if n_running else 1
        draws = self._random.normal(size=(n_futures, n_running))
        return belief.forecast(rates, evidence.running_rates, draws)


def _goal_for(measure: Measure, evidence: Evidence) -> _Goal:
    guard = evidence.belief(TEST_SCORE) if measure == GAP else None
    return _Goal(evidence.belief(measure), guard)


def _shortfalls(scores: Forecast, n_tried: int, evidence: Evidence) -> np.ndarray:
    """How far each score will lie below the floor.

    The floor follows the mean of the best three scores, so it has yet to rise to a lone good one.
    """
    best_lead = -scores.means[:, :n_tried].min(1, keepdims=True)
    tolerance = np.arcsinh(evidence.decision.rule.tolerance / evidence.score_unit)
    coming_rise = np.maximum(0, best_lead - tolerance)
    return scores.means + coming_rise


def _softplus(z: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, _LOGISTIC_SLOPE * z)
