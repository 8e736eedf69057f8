"""What the trials so far say of one measure at rates that have not been tried."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from dropsweep.core.gaussian import Posterior, matern

# The likelihood chooses among these, in units of the measure.
_NOISES = (0.07, 0.15, 0.3)
_BUMPS = (0.2, 0.4, 0.8)  # how far the measure strays from its trend
_LENGTH = 0.7  # in rates
_DISTRUST = 0.15  # noise for each unit that a result is worse than the level
_SLOPE_DOUBT = 0.5
_POWER = 1.0


@dataclass(frozen=True)
class Scale:
    """Smaller is better. The scale is linear within a unit of the level, and logarithmic beyond.

    So one collapsed model does not hide the detail among the good ones.
    """

    level: float
    unit: float

    def __call__(self, values: np.ndarray) -> np.ndarray:
        scaled = np.arcsinh((values - self.level) / self.unit)
        return np.minimum(scaled, scaled[np.isfinite(scaled)].max(initial=1) + 1)  # infinite if it diverged


def _strength(rates: np.ndarray) -> np.ndarray:
    """Grows ever faster with the rate, as the noise that it injects does."""
    return (-np.log(1 - 0.95 * rates)) ** _POWER


def _covariance(left: np.ndarray, right: np.ndarray, bump: float) -> np.ndarray:
    """An unknown level, an unknown slope for each site, and smooth departures from them."""
    return 1 + _SLOPE_DOUBT**2 * _strength(left) @ _strength(right).T + bump**2 * matern(left, right, _LENGTH)


class Belief:
    def __init__(self, rates: np.ndarray, scaled: np.ndarray, slope: float) -> None:
        """`scaled` is NaN where a trial did not measure it. `slope` is how it is expected to change with any rate."""
        measured = ~np.isnan(scaled)
        self.rates, scaled, self.slope = rates[measured], scaled[measured], slope
        distrust, values = (_DISTRUST * np.maximum(0, scaled)) ** 2, scaled - self._trend(self.rates)
        covariances = {bump: _covariance(self.rates, self.rates, bump) for bump in _BUMPS}
        fits = {
            (bump, noise): Posterior(covariances[bump] + np.diag(noise**2 + distrust), values)
            for bump, noise in product(_BUMPS, _NOISES)
        }
        (self.bump, self.noise), self.posterior = min(
            fits.items(), key=lambda fit: fit[1].squares + fit[1].log_determinant
        )

    def _trend(self, rates: np.ndarray) -> np.ndarray:
        return self.slope * _strength(rates).sum(1)

    def futures(self, rates: np.ndarray, running: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean at `rates` for each way in which the `running` trials may end, and the doubt that will be left.

        `draws` are standard normal, with a row for each way and a column for each running trial.
        """
        mean, loadings = self.posterior.at(_covariance(rates, self.rates, self.bump))
        _, theirs = self.posterior.at(_covariance(running, self.rates, self.bump))
        among = _covariance(running, running, self.bump) - theirs @ theirs.T + self.noise**2 * np.eye(len(running))
        _, moves = Posterior(among, draws[0]).at(_covariance(rates, running, self.bump) - loadings @ theirs.T)
        prior = 1 + _SLOPE_DOUBT**2 * (_strength(rates) ** 2).sum(1) + self.bump**2
        doubt = np.sqrt(np.maximum(1e-12, prior - (loadings**2).sum(1) - (moves**2).sum(1)))
        return self._trend(rates) + mean + draws @ moves.T, doubt
