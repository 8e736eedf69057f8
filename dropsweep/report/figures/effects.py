"""The gap and the loss against one key at a time: the fitted curve, with the trials around it."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from dropsweep.core.decision import Decision
from dropsweep.core.measures import Measure
from dropsweep.core.trial import Role
from dropsweep.report.figures.marks import (
    Coordinate,
    Dots,
    Naming,
    Plane,
    TrialDots,
    by_key,
    by_measure,
    draw_roles,
    draw_trials,
)
from dropsweep.report.figures.slices import Slicer, figure_of_slices, worth_showing
from dropsweep.report.figures.style import (
    BLUE,
    PANEL_HEIGHT,
    RIGHT_MARGIN,
    Plot,
    axis_unit,
    measure_along,
    styled,
)
from dropsweep.report.units import Unit
from dropsweep.report.wording import short_name, value_text
from dropsweep.verdict.fit import Guess
from dropsweep.verdict.keys import are_numbers, values_of

_PALE_BLUE = "#9fc9e3"
_PADDING = 0.1  # of the range that is worth showing


@dataclass(frozen=True)
class _Band:
    x: np.ndarray
    guess: Guess


@dataclass(frozen=True)
class _EffectPanel:
    x_label: str
    is_logarithmic: bool
    y_unit: Unit
    y_limits: tuple[float, float] | None
    band: _Band | None
    trials: TrialDots
    roles: dict[Role, Dots]


def effects(slicer: Slicer, keys: list[str], naming: Naming) -> Plot:
    subject = "each setting"
    if len(keys) == 1:
        subject = short_name(keys[0])

    rows = []
    for measure in slicer.measures:
        rows.append([_panel(slicer, measure, key, naming) for key in keys])
    return _draw(slicer.title(f"The effect of {subject}", n_moved=1), rows)


def _panel(slicer: Slicer, measure: Measure, key: str, naming: Naming) -> _EffectPanel:
    decision = slicer.decision
    if are_numbers(values_of(key, decision.records)):
        x = by_key(key)
        is_logarithmic = slicer.is_logarithmic(key, decision.records)
        band = _band(slicer, measure, key)
    else:
        x = _by_choice(key)
        is_logarithmic = False
        band = None

    plane = Plane(x=x, y=by_measure(measure))
    return _EffectPanel(
        x_label=short_name(key),
        is_logarithmic=is_logarithmic,
        y_unit=axis_unit(decision, measure),
        y_limits=_limits(decision, measure),
        band=band,
        trials=plane.trial_dots(decision, decision.searched),
        roles=plane.role_dots(decision.roles, naming),
    )


def _by_choice(key: str) -> Coordinate:
    """Matplotlib gives each distinct text a place of its own on the axis."""
    return lambda trial: value_text(trial.setting.get(key))


def _band(slicer: Slicer, measure: Measure, key: str) -> _Band | None:
    if not slicer.has(measure) or key not in slicer.surface.axis_of:
        return None
    values = slicer.span(key, slicer.surface.summaries)
    return _Band(values, slicer.guess(measure, {key: values}))


def _limits(decision: Decision, measure: Measure) -> tuple[float, float] | None:
    if not decision.searched:
        return None
    low, high = worth_showing(decision, measure)
    if low < high:
        padding = _PADDING * (high - low)
        return (low - padding, high + padding)
    return None


@styled
def _draw(title: str, rows: list[list[_EffectPanel]]) -> Plot:
    figure = figure_of_slices(
        title,
        n_measures=len(rows),
        n_slices=len(rows[0]),
        panel_height=PANEL_HEIGHT,
        right_margin=RIGHT_MARGIN,
    )
    places = iter(figure.axes)
    for row in rows:
        for panel in row:
            _draw_panel(next(places), panel, has_y_label=panel is row[0])
    return figure


def _draw_panel(axes: Axes, panel: _EffectPanel, has_y_label: bool) -> None:
    if has_y_label:
        measure_along(axes.yaxis, panel.y_unit)
    axes.set_xlabel(panel.x_label)
    if panel.is_logarithmic:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()

    if panel.band:
        _draw_band(axes, panel.band)
    draw_trials(axes, panel.trials, colour=_PALE_BLUE)
    draw_roles(axes, panel.roles)
    axes.margins(0.08)
    if panel.y_limits:
        axes.set_ylim(panel.y_limits)


def _draw_band(axes: Axes, band: _Band) -> None:
    guess = band.guess
    axes.fill_between(
        band.x, guess.low, guess.high, color=BLUE, alpha=0.15, linewidth=0, label="95% band"
    )
    axes.plot(band.x, guess.middle, color=BLUE, label="fit")
