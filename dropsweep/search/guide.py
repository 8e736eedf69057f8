"""Choosing dropout rates with what is known of dropout: more of it narrows the gap and, in the end, costs score.

Each proposal is the one that is expected to improve most on the winner or, now and then, on the lowest test loss.
"""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from dropsweep.core.columns import column_of
from dropsweep.core.objectives import Objective
from dropsweep.core.space import Key, Space, extremes, is_plain_interval
from dropsweep.core.trial import Phase, Point, State
from dropsweep.core.winner import Decision
from dropsweep.search.belief import Belief, Scale
from dropsweep.search.interface import Outcome

_SIGNS = {"gap": 1, "test_loss": 1, "test_score": -1}
_SLOPES = {"gap": -0.4, "test_loss": 0.3, "test_score": 0.4}
_PLAN = "Lgg"
_CANDIDATES = 300  # drawn anywhere, and as many near the leaders
_STEP = 0.08  # how near, as a share of a range
_FUTURES = 24
_CAUTION = 2.0
_MARGIN = 0.0
_REFERENCE_ROWS = 5
_UNITS = {"gap": 1.0, "test_loss": 0.1, "test_score": 2.0}
_FUZZ = 0.5
_ANTICIPATE = 0.0
_EXPLORE = 1.0


def can_guide(space: Space, objective: Objective) -> bool:
    only_rates = set(space.distributions) == set(space.sites) and len(objective.columns) == 1
    return bool(space.sites) and only_rates and all(map(is_plain_interval, space.distributions.values()))


def _softplus(z: np.ndarray) -> np.ndarray:
    """The mean of max(0, z + noise) for a logistic noise that is close to the standard normal."""
    return np.logaddexp(0, 1.7 * z) / 1.7


class _Results:
    """The reference's rows and the points that have ended, as arrays."""

    def __init__(self, decision: Decision, space: Space, outcomes: Mapping[Key, Outcome]) -> None:
        rows, self.decision = decision.rows, decision
        phases = rows["phase"].to_numpy()
        references = rows[(phases == Phase.REFERENCE) & (rows["state"].to_numpy() == State.COMPLETE)]
        self.references = {name: references[name].to_numpy()[:_REFERENCE_ROWS] for name in _SIGNS}
        # The sites that are not searched are off in the reference alone. One more rate stands for them.
        others = [site for site in decision.sites if site not in map(column_of, space.sites)]
        self.rest = max((np.nan_to_num(rows[site].to_numpy(float)).max() for site in others), default=0.0)
        self.outcomes = list(outcomes.values())
        origin = np.zeros((len(self.references["gap"]), len(space.sites) + 1))
        self.rates = np.vstack([origin, self.placed(np.reshape(list(outcomes), (-1, len(space.sites))))])

    def placed(self, rates: np.ndarray) -> np.ndarray:
        return np.column_stack([rates, np.full(len(rates), self.rest)])

    def belief(self, name: str) -> Belief:
        sign, floor = _SIGNS[name], self.decision.floor
        searched = [np.inf if each.state == State.DIVERGED else sign * each.means[name] for each in self.outcomes]
        values = np.concatenate([sign * self.references[name], searched])
        finite = values[np.isfinite(values)]
        finite = finite if len(finite) else np.zeros(1)
        noise = np.nan_to_num(self.references[name].std()) if len(self.references[name]) else 0.0
        if name == "test_score":
            level, unit = -(floor.level or 0.0), max(self.decision.tolerance, 2 * noise)
            self.tol = np.arcsinh(self.decision.tolerance / (_UNITS[name] * unit))
        elif name == "gap":
            level, unit = np.median(finite), np.ptp(finite)
        else:
            level, unit = finite.min(), max(abs(finite.min()), 20 * noise)
        return Belief(self.rates, Scale(level, _UNITS[name] * unit or 1.0)(values), _SLOPES[name])


class Guide:
    def __init__(self, space: Space, seed: int) -> None:
        self.space, self.random = space, np.random.default_rng(seed)
        self.low, self.high = np.array([extremes(each) for each in space.distributions.values()]).T

    def ranked(self, decision: Decision, outcomes: Mapping[Key, Outcome], tried: Collection[Key]) -> Iterator[Point]:
        """Points to try next, the most promising first."""
        results = _Results(decision, self.space, outcomes)
        # A point that failed counts as running for good, which keeps proposals from piling up beside it.
        running = np.reshape(sorted(key for key in tried if key not in outcomes), (-1, len(self.low)))
        seeks_loss = _PLAN[len(tried) % len(_PLAN)] == "L"
        goal = "test_loss" if seeks_loss else decision.objective.columns[0]
        beliefs = [results.belief(name) for name in [goal, *["test_score"] * (goal == "gap")]]
        anywhere = self._anywhere()
        leaders = anywhere[np.argsort(-self._promise(results, beliefs, running, anywhere))[:10]]
        candidates = np.vstack([leaders, self._near(leaders)])
        for index in np.argsort(-self._promise(results, beliefs, running, candidates)):
            yield dict(zip(self.space.distributions, candidates[index].tolist(), strict=True))

    def _anywhere(self) -> np.ndarray:
        """Rates add up, so with more sites the draws lean to light ones. The best often lie on an edge."""
        shares = self.random.random((_CANDIDATES, len(self.low))) ** max(1, len(self.low) / 2)
        return self.low + (self.high - self.low) * np.clip(1.2 * shares - 0.1, 0, 1)

    def _near(self, leaders: np.ndarray) -> np.ndarray:
        steps = self.random.normal(0, _STEP, (_CANDIDATES // 2, len(self.low))) * (self.high - self.low)
        return np.clip(self.random.choice(leaders, len(steps)) + steps, self.low, self.high)

    def _promise(self, results: _Results, beliefs: list[Belief], running: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """The expected improvement on the best point so far, over the ways in which the running ones may end."""
        running, tried = results.placed(running), len(results.rates) + len(running)
        everywhere = np.vstack([results.rates, running, results.placed(rates)])
        shape = (_FUTURES if len(running) else 1, len(running))
        (mean, doubt), *guard = (each.futures(everywhere, running, self.random.normal(size=shape)) for each in beliefs)
        rivals, chance = mean[:, :tried], np.ones_like(mean)
        for shortfall, unsure in guard:
            shortfall = shortfall + _ANTICIPATE * np.maximum(0, -0.0 - shortfall[:, :tried].min(1, keepdims=True) - results.tol)
            rivals = np.where(shortfall[:, :tried] <= 0, rivals, rivals.max(1, keepdims=True))
            unsure = np.hypot(unsure, _FUZZ * beliefs[1].noise)
            chance = np.exp(-_CAUTION * np.logaddexp(0, 1.7 * (shortfall + _MARGIN) / unsure))
        doubt = doubt * _EXPLORE
        gain = doubt * _softplus((rivals.min(1, keepdims=True) - mean) / doubt)
        return (chance * gain).mean(0)[tried:]
