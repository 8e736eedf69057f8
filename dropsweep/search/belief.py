"""What the trials so far say of one measure at rates that have not been tried: a Gaussian process about a trend.

The numbers here are on the scale of `squashed`. benchmarks/search_design.py judges a change to them.
"""

from itertools import product

import numpy as np

from dropsweep.core.gaussian import Posterior, matern

# The likelihood chooses among these.
_NOISES = (0.07, 0.15, 0.3)
_BUMPS = (0.3, 0.6, 1.2)  # how far the measure strays from its trend

_DISTRUST = (
    0.4  # more noise for each unit that a result is worse than the level, as bad runs are erratic
)
_TREND_DOUBTS = (0.5, 0.15)  # of a site's slope and of its cliff


def squashed(values: np.ndarray, level: float, unit: float) -> np.ndarray:
    """Linear within a unit of the level and logarithmic beyond, or a collapsed model would hide all the detail.

    Smaller is better. Infinity, for a trial that diverged, becomes a little worse than any other.
    """
    scaled = np.arcsinh((values - level) / unit)
    return np.minimum(scaled, scaled[np.isfinite(scaled)].max(initial=1) + 1)


def _shapes(rates: np.ndarray) -> np.ndarray:
    """Two ways in which a measure may follow each rate: a slope, and a cliff where the network stops learning."""
    strength = -np.log(1 - 0.95 * rates)
    return np.stack([strength, strength**3], axis=2)


def _unknowns(rates: np.ndarray) -> np.ndarray:
    """The trend is a constant plus the shapes of each site. This is each term at the size of its doubt."""
    terms = (_shapes(rates) * _TREND_DOUBTS).reshape(len(rates), 2 * rates.shape[1])
    return np.column_stack([np.ones(len(rates)), terms])


class Belief:
    def __init__(
        self, rates: np.ndarray, values: np.ndarray, usual: tuple[float, float], lengths: np.ndarray
    ) -> None:
        """`values` are NaN where a trial did not measure them. `usual` are the slope and the cliff to expect."""
        measured = ~np.isnan(values)
        self.rates, self.usual, self.lengths = rates[measured], usual, lengths
        distrust = (_DISTRUST * np.maximum(0, values[measured])) ** 2
        departures = values[measured] - self._trend(self.rates)
        covariances = {bump: self._covariance(self.rates, self.rates, bump) for bump in _BUMPS}
        fits = {
            (bump, noise): Posterior(covariances[bump] + np.diag(noise**2 + distrust), departures)
            for bump, noise in product(_BUMPS, _NOISES)
        }
        self.bump, self.noise = min(
            fits, key=lambda shape: fits[shape].squares + fits[shape].log_determinant
        )
        self.posterior = fits[self.bump, self.noise]

    def _trend(self, rates: np.ndarray) -> np.ndarray:
        return _shapes(rates).sum(1) @ self.usual

    def _covariance(self, left: np.ndarray, right: np.ndarray, bump: float) -> np.ndarray:
        return _unknowns(left) @ _unknowns(right).T + bump**2 * matern(left, right, self.lengths)

    def futures(
        self, rates: np.ndarray, running: np.ndarray, draws: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean at `rates` for each way in which the `running` trials may end, and the doubt that will be left.

        `draws` are standard normal, with a row for each way and a column for each running trial.
        """
        mean, ours = self.posterior.at(self._covariance(rates, self.rates, self.bump))
        _, theirs = self.posterior.at(self._covariance(running, self.rates, self.bump))
        among = (
            self._covariance(running, running, self.bump)
            - theirs @ theirs.T
            + self.noise**2 * np.eye(len(running))
        )
        between = self._covariance(rates, running, self.bump) - ours @ theirs.T
        _, moves = Posterior(among, np.zeros(len(running))).at(between)
        variance = (
            (_unknowns(rates) ** 2).sum(1) + self.bump**2 - (ours**2).sum(1) - (moves**2).sum(1)
        )
        return self._trend(rates) + mean + draws @ moves.T, np.sqrt(np.maximum(1e-12, variance))
