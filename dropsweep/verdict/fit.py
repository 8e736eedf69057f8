"""A Gaussian process through the values of one measure, shaped as they make likeliest."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from dropsweep.core.gaussian import Posterior, matern

KNOWN = 0.7  # the largest uncertainty that counts as knowing

_LENGTHS = (0.3, 0.6, 1.2, 2.5, 6.0)  # as shares of a feature's range
_USUAL_LENGTH = 1.2
_NOISES = (0.0003, 0.002, 0.01, 0.06, 0.4)  # as shares of the variance
_USUAL_NOISE = 0.01
_OFFSETS = (0.02, 0.2, 5.0)  # as shares of the measure's range
# A log scale that starts nearer to the best value would magnify the noise of the best trials.
_NEAREST_IN_DEVIATIONS = 10
_NEAREST_AS_SHARE = 0.01  # of the best value
_BAND = 1.96  # standard errors, for 95%
# These keep equal values from giving a logarithm of 0, or a division by it.
_TINY = 1e-9
_TINY_SQUARE = 1e-20


@dataclass(frozen=True)
class Guess:
    """A measure at each of some settings."""

    middle: np.ndarray
    low: np.ndarray  # of a 95% band
    high: np.ndarray
    # The standard error as a share of the trials' spread. It is large far from every trial.
    uncertainty: np.ndarray

    @property
    def is_known(self) -> np.ndarray:
        return self.uncertainty <= KNOWN


@dataclass(frozen=True)
class _Shape:
    lengths: tuple[float, ...]  # how far each feature has to move for the measure to change
    noise: float
    offset: float  # how far below the best value the log scale starts

    def with_length(self, feature: int, length: float) -> "_Shape":
        lengths = list(self.lengths)
        lengths[feature] = length
        return replace(self, lengths=tuple(lengths))


class Fit:
    """It is made on a log scale that starts some way below the best value.

    Close below, that keeps a few collapsed models from bending the surface everywhere. Far below,
    the scale is linear. The likelihood chooses.
    """

    def __init__(
        self, features: np.ndarray, values: np.ndarray, sign: int, seed_deviation: float
    ) -> None:
        """`features` has a row for each value. `sign` is the measure's."""
        self._features = features
        self._sign = sign
        self._costs = sign * values
        by_noise = _NEAREST_IN_DEVIATIONS * seed_deviation  # NaN if that is not known
        by_size = _NEAREST_AS_SHARE * abs(self._costs.min())
        self._nearest_start = np.nanmax([by_noise, by_size, _TINY])

        self._shape = self._likeliest(self._tuned(offset) for offset in _OFFSETS)
        self._logs = self._logs_under(self._shape)
        self._posterior = self._posterior_under(self._shape, self._logs)

    def guess(self, features: np.ndarray) -> Guess:
        covariances = matern(features, self._features, np.array(self._shape.lengths))
        prediction = self._posterior.at(covariances)
        variance = self._posterior.squares / len(self._logs)
        unexplained = np.maximum(0, 1 - prediction.explained_variance)
        error = np.sqrt(variance * unexplained)

        centre = self._logs.mean()
        logs = centre + prediction.means
        reach = self._sign * _BAND * error
        spread = (self._logs - centre).std()
        return Guess(
            middle=self._values_of(logs),
            low=self._values_of(logs - reach),
            high=self._values_of(logs + reach),
            uncertainty=error / max(spread, _TINY),
        )

    def _tuned(self, offset: float) -> _Shape:
        """The noise and each length are chosen in turn, and then the noise once more."""
        _, n_features = self._features.shape
        shape = _Shape(lengths=(_USUAL_LENGTH,) * n_features, noise=_USUAL_NOISE, offset=offset)
        shape = self._with_likeliest_noise(shape)
        for feature in range(n_features):
            shape = self._likeliest([shape.with_length(feature, length) for length in _LENGTHS])
        return self._with_likeliest_noise(shape)

    def _with_likeliest_noise(self, shape: _Shape) -> _Shape:
        return self._likeliest(replace(shape, noise=noise) for noise in _NOISES)

    def _likeliest(self, shapes: Iterable[_Shape]) -> _Shape:
        return min(shapes, key=self._misfit)

    def _misfit(self, shape: _Shape) -> float:
        """Minus twice the log posterior of a shape, at the likeliest overall variance."""
        logs = self._logs_under(shape)
        posterior = self._posterior_under(shape, logs)
        of_values = len(logs) * np.log(posterior.squares + _TINY_SQUARE) + posterior.log_determinant
        # The scale's Jacobian, without which different offsets could not be compared.
        of_scale = 2 * logs.sum()
        log_lengths = np.log(np.divide(shape.lengths, _USUAL_LENGTH))
        of_prior = 2 * (log_lengths**2).sum()
        return of_values + of_scale + of_prior

    def _posterior_under(self, shape: _Shape, logs: np.ndarray) -> Posterior:
        correlations = matern(self._features, self._features, np.array(shape.lengths))
        noise = shape.noise * np.eye(len(logs))
        return Posterior(correlations + noise, logs - logs.mean())

    def _scale_start(self, shape: _Shape) -> float:
        distance = max(shape.offset * np.ptp(self._costs), self._nearest_start)
        return self._costs.min() - distance

    def _logs_under(self, shape: _Shape) -> np.ndarray:
        return np.log(self._costs - self._scale_start(shape))

    def _values_of(self, logs: np.ndarray) -> np.ndarray:
        costs = self._scale_start(self._shape) + np.exp(logs)
        return self._sign * costs
