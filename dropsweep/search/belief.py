"""What the trials so far say of one measure at untried rates: a Gaussian process about a trend.

The numbers here are on the scale of `squashed`. benchmarks/search_design.py judges a change.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from dropsweep.core.gaussian import Posterior, matern


class Trend(NamedTuple):
    """Two ways in which a measure may follow each rate."""

    slope: float
    cliff: float  # where the network stops learning


class Forecast(NamedTuple):
    means: np.ndarray  # a row for each way in which the running trials may end
    doubts: np.ndarray  # the standard deviations that will be left then


# The likelihood chooses among these.
_NOISES = (0.07, 0.15, 0.3)
_BUMPS = (0.3, 0.6, 1.2)  # how far the measure strays from its trend

# Bad runs are erratic, so a result gets this much more noise for each unit that it is worse.
_DISTRUST = 0.4
_TREND_DOUBTS = Trend(slope=0.5, cliff=0.15)


def squashed(values: np.ndarray, level: float, unit: float) -> np.ndarray:
    """Linear within a unit of the level, and logarithmic beyond. Smaller is better.

    On a linear scale, one collapsed model would hide all the detail.
    Infinity, for a trial that diverged, becomes a little worse than any other.
    """
    scaled = np.arcsinh((values - level) / unit)
    worst_finite = scaled[np.isfinite(scaled)].max(initial=1)
    return np.minimum(scaled, worst_finite + 1)


def _shapes(rates: np.ndarray) -> np.ndarray:
    """By point and site, what the trend's slope and its cliff are multiplied by."""
    strength = -np.log(1 - 0.95 * rates)
    return np.stack([strength, strength**3], axis=2)


def _trend_terms(rates: np.ndarray) -> np.ndarray:
    """The trend is a constant plus each site's shapes. Here is each term, sized by its doubt."""
    n_points, n_sites = rates.shape
    terms = (_shapes(rates) * _TREND_DOUBTS).reshape(n_points, len(_TREND_DOUBTS) * n_sites)
    return np.column_stack([np.ones(n_points), terms])


@dataclass(frozen=True)
class _Fit:
    bump: float
    noise: float
    posterior: Posterior

    @property
    def misfit(self) -> float:
        """Minus twice the log likelihood, but for a constant."""
        return self.posterior.squares + self.posterior.log_determinant


class Belief:
    def __init__(
        self, rates: np.ndarray, values: np.ndarray, usual: Trend, lengths: np.ndarray
    ) -> None:
        """`values` are NaN where a trial did not measure them. `usual` is the trend to expect.

        `lengths` say how far each rate must move for the measure to change.
        """
        is_measured = ~np.isnan(values)
        self._rates = rates[is_measured]
        self._usual = usual
        self._lengths = lengths
        self._fit = self._likeliest_fit(values[is_measured])

    @property
    def noise(self) -> float:
        return self._fit.noise

    def forecast(self, rates: np.ndarray, running: np.ndarray, draws: np.ndarray) -> Forecast:
        """The measure at `rates`, once the trials at the `running` rates have ended.

        `draws` are standard normal, with a row for each way that they may end and a column for
        each running trial.
        """
        fit = self._fit
        at_rates = fit.posterior.at(self._covariance(rates, self._rates, fit.bump))
        at_running = fit.posterior.at(self._covariance(running, self._rates, fit.bump))

        # The covariances that are left, given the trials that have ended.
        among_running = self._covariance(running, running, fit.bump)
        among_running -= at_running.loadings @ at_running.loadings.T
        among_running += fit.noise**2 * np.eye(len(running))
        to_running = self._covariance(rates, running, fit.bump)
        to_running -= at_rates.loadings @ at_running.loadings.T
        news = Posterior(among_running, np.zeros(len(running))).at(to_running)

        prior_variance = (_trend_terms(rates) ** 2).sum(1) + fit.bump**2
        variance = prior_variance - at_rates.explained_variance - news.explained_variance
        return Forecast(
            means=self._trend(rates) + at_rates.means + draws @ news.loadings.T,
            doubts=np.sqrt(np.maximum(1e-12, variance)),
        )

    def _likeliest_fit(self, values: np.ndarray) -> _Fit:
        departures = values - self._trend(self._rates)
        distrust = (_DISTRUST * np.maximum(0, values)) ** 2
        covariances = {bump: self._covariance(self._rates, self._rates, bump) for bump in _BUMPS}
        fits = []
        for bump, noise in product(_BUMPS, _NOISES):
            covariance = covariances[bump] + np.diag(noise**2 + distrust)
            fits.append(_Fit(bump, noise, Posterior(covariance, departures)))
        return min(fits, key=lambda fit: fit.misfit)

    def _trend(self, rates: np.ndarray) -> np.ndarray:
        return _shapes(rates).sum(1) @ self._usual

    def _covariance(self, left: np.ndarray, right: np.ndarray, bump: float) -> np.ndarray:
        of_trend = _trend_terms(left) @ _trend_terms(right).T
        return of_trend + bump**2 * matern(left, right, self._lengths)
