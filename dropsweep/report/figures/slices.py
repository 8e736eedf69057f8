"""What the figures of the fitted surface share. Each panel is a slice through it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dropsweep.core.decision import Decision
from dropsweep.core.measures import GAP, TEST_LOSS, TEST_SCORE, Measure
from dropsweep.core.summary import Summary
from dropsweep.core.trial import Record
from dropsweep.report.figures.style import Plot, new_figure
from dropsweep.verdict.fit import Guess
from dropsweep.verdict.intervals import Interval
from dropsweep.verdict.keys import is_wide, known_values_of
from dropsweep.verdict.surface import Surface

_MAX_MEASURES = 2
_STEPS_A_SPAN = 40
_USUAL_REACH = 2  # interquartile ranges beyond the quartiles


@dataclass(frozen=True)
class Slicer:
    """A panel can move only one or two keys. The others stay as they are in `around`."""

    surface: Surface
    around: Summary | None  # None if no trial with dropout has completed

    @property
    def decision(self) -> Decision:
        return self.surface.decision

    @property
    def measures(self) -> list[Measure]:
        """Those that get panels: the gap and the loss, or what the trials have in their place."""
        measured = [each for each in (GAP, TEST_LOSS, TEST_SCORE) if self.decision.has(each)]
        return measured[:_MAX_MEASURES] or [GAP]

    def has(self, measure: Measure) -> bool:
        return self.around is not None and self.surface.has(measure)

    def guess(self, measure: Measure, moved: dict[str, np.ndarray]) -> Guess:
        assert self.around is not None
        return self.surface.guess(measure, self.around.setting, moved)

    def title(self, subject: str, n_moved: int) -> str:
        """It names the trial whose other settings are held, if there are any."""
        if self.around is None or not self.surface.is_fitted:
            return subject
        if len(self.surface.axes) <= n_moved:
            return subject
        return f"{subject} (fitted with the other settings as in trial {self.around.first.number})"

    def is_logarithmic(self, key: str, trials: Sequence[Record | Summary]) -> bool:
        return key not in self.decision.site_keys and is_wide(known_values_of(key, trials))

    def span(self, key: str, trials: Sequence[Record | Summary]) -> np.ndarray:
        """Even steps from the lowest value that the trials have for a key to the highest."""
        values = known_values_of(key, trials)
        if self.is_logarithmic(key, trials):
            return np.geomspace(min(values), max(values), _STEPS_A_SPAN)
        return np.linspace(min(values), max(values), _STEPS_A_SPAN)


def worth_showing(decision: Decision, measure: Measure) -> Interval:
    """The range of a measure, less the collapsed models that would take up the whole scale."""
    values = [each.metrics[measure] for each in decision.searched if each.metrics.has(measure)]
    shown = _without_outliers(values)
    shown += [
        summary.metrics[measure]
        for summary in decision.roles.values()
        if summary.metrics.has(measure)
    ]
    return Interval(min(shown, default=math.nan), max(shown, default=math.nan))


def _without_outliers(values: list[float]) -> list[float]:
    if not values:
        return []
    lower_quartile, upper_quartile = np.quantile(values, [0.25, 0.75])
    reach = _USUAL_REACH * (upper_quartile - lower_quartile)
    return [value for value in values if lower_quartile - reach <= value <= upper_quartile + reach]


def figure_of_slices(
    title: str, n_measures: int, n_slices: int, panel_height: float, right_margin: float
) -> Plot:
    """A row of slices for each measure. The measures of a single slice stand side by side."""
    if n_slices == 1:
        return new_figure(
            title,
            n_columns=n_measures,
            panel_height=panel_height,
            between_columns=0.8 + right_margin,
            right_margin=right_margin,
        )
    return new_figure(
        title,
        n_rows=n_measures,
        n_columns=n_slices,
        panel_height=0.7 * panel_height,
        between_columns=0.7,
        right_margin=right_margin,
    )
