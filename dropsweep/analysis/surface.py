"""A smooth guess at each measure between the trials: a Gaussian process over the searched settings.

Written on NumPy because importing scikit-learn's would double the time that a report takes.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from dropsweep.analysis.settings import searched
from dropsweep.core.winner import Decision

MAX_POINTS = 150
WIDE = 20  # a range that spans this factor is read on a log scale
_LENGTHS = (0.3, 0.6, 1.2, 2.5, 6.0)  # as shares of a setting's range
_NOISES = (0.002, 0.01, 0.04, 0.15, 0.5)  # as shares of the variance
_KNOWN = 0.5  # the largest standard error that counts as knowing, as a share of the trials' spread


@dataclass(frozen=True)
class Guess:
    middle: np.ndarray
    low: np.ndarray  # of a 95% band
    high: np.ndarray
    known: np.ndarray  # false far from every completed trial


def is_wide(values: pd.Series) -> bool:
    return bool(values.min() > 0 and values.max() / values.min() >= WIDE)


def is_quantity(values: pd.Series) -> bool:
    return values.dtype.kind in "fi" and bool(values.notna().all())


def _kernel(left: np.ndarray, right: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Matern 5/2."""
    left, right = left / lengths, right / lengths
    reach = np.sqrt(5 * np.maximum(0, (left**2).sum(1)[:, None] + (right**2).sum(1) - 2 * left @ right.T))
    return (1 + reach + reach**2 / 3) * np.exp(-reach)


class _Fit:
    """Of one measure, where smaller is better."""

    def __init__(self, x: np.ndarray, values: np.ndarray) -> None:
        # On a log scale above the best value, or one collapsed model would bend the surface everywhere.
        self.base = values.min() - max(np.median(values) - values.min(), 0.1 * values.std(), 1e-9)
        logs = np.log(values - self.base)
        self.x, self.centre, self.spread = x, logs.mean(), max(logs.std(), 1e-9)
        self.y = (logs - self.centre) / self.spread
        self.shape = np.array([*[_LENGTHS[2]] * x.shape[1], _NOISES[1]])  # a length for each setting, and the noise
        for _, index in product(range(2), range(len(self.shape))):
            tries = np.tile(self.shape, (len(_LENGTHS), 1))
            tries[:, index] = _LENGTHS if index < x.shape[1] else _NOISES
            self.shape = min(tries, key=self._misfit)
        self.inverse = np.linalg.inv(self._covariance(self.shape))

    def _covariance(self, shape: np.ndarray) -> np.ndarray:
        return _kernel(self.x, self.x, shape[:-1]) + shape[-1] * np.eye(len(self.x))

    def _misfit(self, shape: np.ndarray) -> float:
        """Minus twice the log likelihood, at the likeliest overall variance."""
        covariance = self._covariance(shape)
        squares = self.y @ np.linalg.solve(covariance, self.y)
        return len(self.y) * np.log(squares + 1e-12) + np.linalg.slogdet(covariance)[1]

    def guess(self, x: np.ndarray, sign: int) -> Guess:
        near = _kernel(x, self.x, self.shape[:-1])
        weights, variance = near @ self.inverse, self.y @ self.inverse @ self.y / len(self.y)
        error = np.sqrt(variance * np.maximum(0, 1 - (weights * near).sum(1)))
        middle, low, high = (
            sign * (self.base + np.exp(self.centre + self.spread * (weights @ self.y + sign * side * error)))
            for side in (0, -1.96, 1.96)
        )
        return Guess(middle, low, high, error <= _KNOWN)


class Surface:
    def __init__(self, decision: Decision) -> None:
        points, names = decision.points, searched(decision)
        # Of settings that are tied to each other, the first stands for all.
        self.leader = {name: next(other for other in names if points[other].equals(points[name])) for name in names}
        self.settings = list(dict.fromkeys(self.leader.values()))
        self.sites = [name for name in self.settings if name in decision.sites]
        reference, fixed = decision.reference, [name for name in decision.settings if name not in names]
        if len(points) > MAX_POINTS:
            points = points.sample(MAX_POINTS, random_state=0)
        if reference is not None and (points[fixed] == reference[fixed]).all(axis=None):
            points = pd.concat([points, pd.DataFrame([reference.to_dict()])])
        self.points = points
        self.is_fitted = bool(self.settings) and len(points) >= len(self.settings) + 3
        self._fits: dict[str, _Fit] = {}

    def _features(self, settings: pd.DataFrame) -> np.ndarray:
        features = []
        for name in self.settings:
            seen, values = self.points[name], settings[name]
            if is_quantity(seen):
                scale = np.log if name not in self.sites and is_wide(seen) else np.asarray
                features.append(scale(values.to_numpy(float)) / (np.ptp(scale(seen.to_numpy(float))) or 1))
            else:
                features += [values.map(str) == choice for choice in seen.map(str).unique()]
        return np.array(features, dtype=float).T

    def has(self, column: str) -> bool:
        return self.is_fitted and bool(np.isfinite(self.points[column]).all())

    def _fit(self, column: str) -> tuple[_Fit, int]:
        sign = -1 if column == "test_score" else 1
        if column not in self._fits:
            self._fits[column] = _Fit(self._features(self.points), sign * self.points[column].to_numpy(float))
        return self._fits[column], sign

    def guess(self, column: str, around: pd.Series, moved: dict[str, np.ndarray]) -> Guess:
        """A measure where some settings take the `moved` values, and the others stay as they are at a point."""
        fit, sign = self._fit(column)
        changed = {self.leader[name]: values for name, values in moved.items()}
        return fit.guess(self._features(pd.DataFrame(around[self.settings].to_dict() | changed)), sign)
