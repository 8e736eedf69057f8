"""The reference's runs and the ended points, as a belief about each measure, whatever its units."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dropsweep.core.decision import Decision
from dropsweep.core.measures import FINISHED_TEST_LOSS, GAP, TEST_LOSS, TEST_SCORE, Measure
from dropsweep.core.setting import Point
from dropsweep.core.space import Space
from dropsweep.core.summary import Summary
from dropsweep.core.trial import Phase, State
from dropsweep.search.belief import Belief, Trend, squashed
from dropsweep.search.interface import SearchState

# Dropout narrows the gap, lowers the loss before it raises it, and in the end costs score.
_USUAL_TRENDS = {
    GAP: Trend(slope=-0.4, cliff=0.0),
    TEST_LOSS: Trend(slope=-0.2, cliff=0.3),
    FINISHED_TEST_LOSS: Trend(slope=-0.1, cliff=0.3),
    TEST_SCORE: Trend(slope=0.0, cliff=0.25),
}
_LENGTH = 2 / 3  # of a site's range
_REFERENCE_RUNS = 5  # enough to show the noise between seeds
_FALLBACK_SCORE_UNIT = 0.01


class _Scale(NamedTuple):
    """See `squashed`."""

    level: float
    unit: float


class Evidence:
    """Its arrays of rates have a column for each searched site, and one more.

    Sites that are not searched are off in the reference alone. The last column stands for them.
    """

    def __init__(self, state: SearchState, space: Space) -> None:
        self.decision = state.decision
        self._space = space
        self._unsearched_rate = _unsearched_rate(state.decision, space)

        runs = [run for run in state.decision.records_in(Phase.REFERENCE) if run.is_complete]
        self._references = runs[:_REFERENCE_RUNS]
        self._outcomes: dict[Point, Summary] = {}
        pending = list(state.running)
        for point, outcome in state.outcomes.items():
            if outcome.state == State.FAILED:
                # It counts as running for good, which keeps proposals from piling up beside it.
                pending.append(point)
            else:
                self._outcomes[point] = outcome

        reference_rates = np.zeros((self.n_references, len(space.sites) + 1))
        self.rates = np.vstack([reference_rates, self.placed(self._rates_of(self._outcomes))])
        self.running_rates = self.placed(sorted(self._rates_of(pending)))

    @property
    def n_references(self) -> int:
        """The first so many of `rates` are the reference's runs."""
        return len(self._references)

    @property
    def score_unit(self) -> float:
        """A difference in score that matters."""
        unit = 2 * max(self.decision.rule.tolerance, 2 * self._seed_noise(TEST_SCORE))
        return unit or _FALLBACK_SCORE_UNIT

    def placed(self, searched_rates: np.ndarray | list[list[float]]) -> np.ndarray:
        """Rates of the searched sites, with the last column added."""
        n_points = len(searched_rates)
        searched_rates = np.reshape(searched_rates, (n_points, len(self._space.sites)))
        return np.column_stack([searched_rates, np.full(n_points, self._unsearched_rate)])

    def belief(self, measure: Measure) -> Belief:
        """Smaller is better in it, and a score is 0 at the floor."""
        costs = [measure.sign * run.metrics[measure] for run in self._references]
        for outcome in self._outcomes.values():
            if outcome.state == State.DIVERGED:
                costs.append(np.inf)
            else:
                # A pruned trial counts with the last that it measured.
                costs.append(measure.sign * outcome.metrics[measure])

        scale = self._scale(measure, np.array(costs))
        values = squashed(np.array(costs), scale.level, scale.unit or 1.0)
        widths = [site.high - site.low for site in self._space.sites]
        lengths = _LENGTH * np.array([*widths, 1])
        return Belief(self.rates, values, _USUAL_TRENDS[measure], lengths)

    def _scale(self, measure: Measure, costs: np.ndarray) -> _Scale:
        """The level is where the search needs the most detail."""
        if measure == TEST_SCORE:
            floor = self.decision.floor.level or 0.0
            return _Scale(level=measure.sign * floor, unit=self.score_unit)

        finite = costs[np.isfinite(costs)]
        if not len(finite):
            finite = np.zeros(1)
        if measure == GAP:
            return _Scale(level=float(np.median(finite)), unit=np.ptp(finite))

        lowest = finite.min()
        notable_change = min(0.1 * abs(lowest), 4 * np.ptp(finite))
        return _Scale(level=lowest, unit=max(notable_change, 2 * self._seed_noise(measure)))

    def _seed_noise(self, measure: Measure) -> float:
        if not self._references:
            return 0.0
        deviation = np.std([run.metrics[measure] for run in self._references])
        return float(np.nan_to_num(deviation))

    def _rates_of(self, points: Iterable[Point]) -> list[list[float]]:
        rates = []
        for point in points:
            rates.append([point[key] for key in self._space.site_keys])
        return rates


def _unsearched_rate(decision: Decision, space: Space) -> float:
    """The heaviest rate that the search's trials have at a site that is not searched."""
    settings = [record.setting for record in decision.records_in(Phase.SEARCH)]
    held_rates = []
    for site in decision.sites:
        if site.key not in space.site_keys:
            # A site that is tied to a searched one moves with it, so its lightest rate counts.
            held_rates.append(min((setting.rate(site) for setting in settings), default=1.0))
    return max(held_rates, default=0.0)
