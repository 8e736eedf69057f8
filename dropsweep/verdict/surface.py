"""A smooth guess at each measure between the trials: a Gaussian process over the searched settings."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dropsweep.core.gaussian import Posterior, matern
from dropsweep.core.trial import Phase, State
from dropsweep.core.winner import Decision
from dropsweep.verdict.noise import seed_noise
from dropsweep.verdict.settings import searched

MAX_POINTS = 100
WIDE = 20  # a range that spans this factor is read on a log scale
_LENGTHS = (0.3, 0.6, 1.2, 2.5, 6.0)  # as shares of a setting's range
_NOISES = (0.0003, 0.002, 0.01, 0.06, 0.4)  # as shares of the variance
_OFFSETS = (0.02, 0.2, 5.0)  # as shares of a measure's range
_ABOVE_NOISE = (
    10  # seed deviations; a scale that starts nearer would magnify the noise of the best trials
)
KNOWN = 0.7  # the largest doubt that counts as knowing


@dataclass(frozen=True)
class Guess:
    middle: np.ndarray
    low: np.ndarray  # of a 95% band
    high: np.ndarray
    doubt: (
        np.ndarray
    )  # the standard error as a share of the trials' spread: large far from every trial

    @property
    def known(self) -> np.ndarray:
        return self.doubt <= KNOWN


def is_wide(values: pd.Series) -> bool:
    return bool(values.min() > 0 and values.max() / values.min() >= WIDE)


def is_quantity(values: pd.Series) -> bool:
    return values.dtype.kind in "fi" and bool(values.notna().all())


class _Fit:
    """Of one measure, where smaller is better.

    It is fitted on a log scale that starts some way below the best value. Close below, that keeps a few collapsed
    models from bending the surface everywhere; far below, the scale is linear. The likelihood chooses.
    """

    def __init__(self, x: np.ndarray, values: np.ndarray, noise: float) -> None:
        self.x, self.values = x, values
        self.nearest = np.nanmax([_ABOVE_NOISE * noise, 0.01 * abs(values.min()), 1e-9])
        shape = min(map(self._likeliest, _OFFSETS), key=self._misfit)
        self.lengths, (self.base, logs) = np.array(shape[:-2]), self._logs(shape[-1])
        self.centre, self.y = logs.mean(), logs - logs.mean()
        self.posterior = Posterior(self._covariance(shape), self.y)

    def _likeliest(self, offset: float) -> list[float]:
        """A length for each setting, the noise and the offset. The noise and each length are chosen in turn."""
        count = self.x.shape[1]
        shape = [*[_LENGTHS[2]] * count, _NOISES[2], offset]
        for index, choices in [(count, _NOISES), *enumerate([_LENGTHS] * count), (count, _NOISES)]:
            shape = min(
                ([*shape[:index], choice, *shape[index + 1 :]] for choice in choices),
                key=self._misfit,
            )
        return shape

    def _logs(self, offset: float) -> tuple[float, np.ndarray]:
        base = self.values.min() - max(offset * np.ptp(self.values), self.nearest)
        return base, np.log(self.values - base)

    def _covariance(self, shape: list[float]) -> np.ndarray:
        return matern(self.x, self.x, np.array(shape[:-2])) + shape[-2] * np.eye(len(self.x))

    def _misfit(self, shape: list[float]) -> float:
        """Minus twice the log posterior of lengths, noise and offset, at the likeliest overall variance."""
        _, logs = self._logs(shape[-1])
        fit = Posterior(self._covariance(shape), logs - logs.mean())
        prior = 2 * (np.log(np.divide(shape[:-2], _LENGTHS[2])) ** 2).sum()
        return (
            len(logs) * np.log(fit.squares + 1e-20) + fit.log_determinant + 2 * logs.sum() + prior
        )

    def guess(self, x: np.ndarray, sign: int) -> Guess:
        mean, loadings = self.posterior.at(matern(x, self.x, self.lengths))
        error = np.sqrt(
            self.posterior.squares / len(self.y) * np.maximum(0, 1 - (loadings**2).sum(1))
        )
        middle, low, high = (
            sign * (self.base + np.exp(self.centre + mean + sign * side * error))
            for side in (0, -1.96, 1.96)
        )
        return Guess(middle, low, high, error / max(self.y.std(), 1e-9))


class Surface:
    def __init__(self, decision: Decision) -> None:
        points, names = decision.points, searched(decision)
        rows = decision.rows[decision.rows["phase"] == Phase.SEARCH]
        # Of settings that are tied to each other, the first stands for all.
        self.leader = {
            name: next(other for other in names if rows[other].equals(rows[name])) for name in names
        }
        self.settings = list(dict.fromkeys(self.leader.values()))
        self.sites = [name for name in self.settings if name in decision.sites]
        reference, fixed = (
            decision.reference,
            [name for name in decision.settings if name not in names],
        )
        if len(points) > MAX_POINTS:
            points = points.sample(MAX_POINTS, random_state=0)
        if reference is not None and (points[fixed] == reference[fixed]).all(axis=None):
            points = pd.concat([points, pd.DataFrame([reference.to_dict()])])
        self.decision, self.points = decision, points
        self.is_fitted = bool(self.settings) and len(points) >= len(self.settings) + 3
        self._fits: dict[str, _Fit] = {}

    def _features(self, settings: pd.DataFrame) -> np.ndarray:
        features = []
        for name in self.settings:
            seen, values = self.points[name], settings[name]
            if is_quantity(seen):
                scale = np.log if name not in self.sites and is_wide(seen) else np.asarray
                features.append(
                    scale(values.to_numpy(float)) / (np.ptp(scale(seen.to_numpy(float))) or 1)
                )
            else:
                features += [values.map(str) == choice for choice in seen.map(str).unique()]
        return np.array(features, dtype=float).T

    def has(self, column: str) -> bool:
        return self.is_fitted and bool(np.isfinite(self.points[column]).all())

    def _fit(self, column: str) -> tuple[_Fit, int]:
        sign = -1 if column == "test_score" else 1
        if column not in self._fits:
            points = (
                pd.concat([self.points, self._hopeless()])
                if column == "test_score"
                else self.points
            )
            noise, _ = seed_noise(self.decision, column)
            self._fits[column] = _Fit(
                self._features(points), sign * points[column].to_numpy(float), noise
            )
        return self._fits[column], sign

    def _hopeless(self) -> pd.DataFrame | None:
        """Trials that were pruned below the floor. They have no final score, but they show where the floor runs."""
        rows, floor = self.decision.rows, self.decision.floor
        if floor.level is None:
            return None
        pruned = rows[(rows["state"] == State.PRUNED) & floor.excludes(rows["test_score"])].head(
            MAX_POINTS // 2
        )
        return pruned[self.settings].assign(test_score=floor.level - self.decision.tolerance)

    def guess(self, column: str, around: pd.Series, moved: dict[str, np.ndarray]) -> Guess:
        """A measure where some settings take the `moved` values, and the others stay as they are at a point."""
        fit, sign = self._fit(column)
        changed = {self.leader[name]: values for name, values in moved.items()}
        return fit.guess(
            self._features(pd.DataFrame(around[self.settings].to_dict() | changed)), sign
        )
