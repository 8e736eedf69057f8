"""Which rates are expected to improve most on the winner or, every third time, on the lowest test loss.

The lowest loss is an answer of its own. It also lies among the best scores, which set the floor: a search that
kept to the floor would never find them, and its winner would owe its small gap to a floor that is too low.
"""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from dropsweep.core.space import Key, Space, extremes
from dropsweep.core.trial import Point
from dropsweep.core.winner import Decision
from dropsweep.search.belief import Belief
from dropsweep.search.designs import random_rates
from dropsweep.search.evidence import Evidence
from dropsweep.search.interface import Outcome

_LOSS_EVERY = 3
_WORTH_A_TRIAL = 0.05  # with less promise than this, the lowest loss counts as found
_ANYWHERE, _LEADERS, _NEAR = (
    300,
    10,
    150,
)  # candidates: drawn anywhere, the best of those, and drawn near the best
_STEP = 0.15  # how near, at most, as a share of a range
_FUTURES = 24
_CAUTION = 2  # the power to which the chance of clearing the floor is raised
_LOGISTIC = 1.7  # with this slope, the logistic curve is close to the normal distribution's


def _softplus(z: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, _LOGISTIC * z)


class Guide:
    def __init__(self, space: Space, seed: int) -> None:
        self.space, self.random = space, np.random.default_rng(seed)
        self.low, self.high = np.array([extremes(each) for each in space.distributions.values()]).T

    def ranked(
        self, decision: Decision, outcomes: Mapping[Key, Outcome], tried: Collection[Key]
    ) -> Iterator[Point]:
        """Points to try next, the most promising first."""
        evidence = Evidence(decision, self.space, outcomes)
        # A point that failed counts as running for good, which keeps proposals from piling up beside it.
        running = evidence.placed(sorted(key for key in tried if key not in outcomes))
        anywhere, goal = (
            random_rates(self.space, self.random, _ANYWHERE),
            decision.objective.columns[0],
        )
        if len(tried) % _LOSS_EVERY == 0:
            promise = self._promise(evidence, evidence.belief("test_loss"), None, running, anywhere)
            goal = "test_loss" if promise.max() > _WORTH_A_TRIAL else goal
        belief, guard = (
            evidence.belief(goal),
            evidence.belief("test_score") if goal == "gap" else None,
        )

        def best_first(rates: np.ndarray) -> np.ndarray:
            return rates[np.argsort(-self._promise(evidence, belief, guard, running, rates))]

        leaders = best_first(anywhere)[:_LEADERS]
        steps = self.random.normal(size=(_NEAR, len(self.low))) * self.random.uniform(
            0, _STEP, (_NEAR, 1)
        )
        near = np.clip(
            self.random.choice(leaders, _NEAR) + steps * (self.high - self.low), self.low, self.high
        )
        for rates in best_first(np.vstack([leaders, near])):
            yield dict(zip(self.space.distributions, rates.tolist(), strict=True))

    def _promise(
        self,
        evidence: Evidence,
        belief: Belief,
        guard: Belief | None,
        running: np.ndarray,
        rates: np.ndarray,
    ) -> np.ndarray:
        """The expected improvement on the best point tried, over the ways in which the running ones may end."""
        everywhere = np.vstack([evidence.rates, running, evidence.placed(rates)])
        tried, shape = len(everywhere) - len(rates), (_FUTURES if len(running) else 1, len(running))
        mean, doubt = belief.futures(everywhere, running, self.random.normal(size=shape))
        rivals, chance = mean[:, :tried], 1.0
        if (
            guard is None
        ):  # the best point with dropout is wanted even if the reference is better still
            rivals = rivals[:, len(evidence.rates) - len(evidence.outcomes) :]
        else:
            shortfall, unsure = guard.futures(everywhere, running, self.random.normal(size=shape))
            # The floor follows the mean of the best three scores, so it has yet to rise to a lone good one.
            headroom = np.arcsinh(evidence.decision.tolerance / evidence.score_unit)
            shortfall += np.maximum(0, -shortfall[:, :tried].min(1, keepdims=True) - headroom)
            rivals = np.where(shortfall[:, :tried] <= 0, rivals, rivals.max(1, keepdims=True))
            chance = np.exp(-_CAUTION * _softplus(shortfall / np.hypot(unsure, guard.noise / 2)))
        gain = doubt * _softplus((rivals.min(1, keepdims=True) - mean) / doubt)
        return (chance * gain).mean(0)[tried:]
