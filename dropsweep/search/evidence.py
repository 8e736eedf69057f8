"""The reference's rows and the points that have ended, as beliefs about each measure, whatever its units."""

from collections.abc import Mapping

import numpy as np

from dropsweep.core.columns import column_of
from dropsweep.core.space import Key, Space, extremes
from dropsweep.core.trial import Phase, State
from dropsweep.core.winner import Decision
from dropsweep.search.belief import Belief, squashed
from dropsweep.search.interface import Outcome

# A slope and a cliff: dropout narrows the gap, lowers the loss before it raises it, and in the end costs score.
_USUAL = {"gap": (-0.4, 0.0), "test_loss": (-0.2, 0.3), "test_score": (0.0, 0.25)}
_LENGTH = 2 / 3  # of a site's range
_REFERENCE_ROWS = 5  # enough to show the noise between seeds


class Evidence:
    def __init__(self, decision: Decision, space: Space, outcomes: Mapping[Key, Outcome]) -> None:
        rows, self.decision, self.outcomes = decision.rows, decision, list(outcomes.values())
        phases, states = rows["phase"].to_numpy(), rows["state"].to_numpy()
        references = np.flatnonzero((phases == Phase.REFERENCE) & (states == State.COMPLETE))[
            :_REFERENCE_ROWS
        ]
        self.references = {name: rows[name].to_numpy(float)[references] for name in _USUAL}
        # Sites that are not searched are off in the reference alone. One more rate stands for them.
        others = [site for site in decision.sites if site not in map(column_of, space.sites)]
        held = [
            np.nan_to_num(rows[site].to_numpy(float)[phases == Phase.SEARCH]).min(initial=1)
            for site in others
        ]
        self.rest = max(held, default=0.0)
        self.lengths = _LENGTH * np.array(
            [*(np.ptp(extremes(each)) for each in space.distributions.values()), 1]
        )
        self.rates = np.vstack(
            [np.zeros((len(references), len(self.lengths))), self.placed(list(outcomes))]
        )
        self.score_unit = 2 * max(decision.tolerance, 2 * self._noise("test_score")) or 0.01

    def placed(self, rates: np.ndarray | list[Key]) -> np.ndarray:
        """Searched rates, with the one that stands for the rest."""
        return np.column_stack(
            [np.reshape(rates, (len(rates), len(self.lengths) - 1)), np.full(len(rates), self.rest)]
        )

    def _noise(self, name: str) -> float:
        return (
            float(np.nan_to_num(self.references[name].std())) if len(self.references[name]) else 0.0
        )

    def belief(self, name: str) -> Belief:
        """Smaller is better, and a score is 0 at the floor. A pruned trial counts with the last that it measured."""
        sign = -1 if name == "test_score" else 1
        searched = [
            np.inf if each.state == State.DIVERGED else sign * each.means[name]
            for each in self.outcomes
        ]
        values = np.concatenate([sign * self.references[name], searched])
        finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        if name == "test_score":
            level, unit = -(self.decision.floor.level or 0.0), self.score_unit
        elif name == "gap":
            level, unit = float(np.median(finite)), np.ptp(finite)
        else:
            level = finite.min()
            unit = max(min(0.1 * abs(level), 4 * np.ptp(finite)), 2 * self._noise(name))
        return Belief(self.rates, squashed(values, level, unit or 1.0), _USUAL[name], self.lengths)
