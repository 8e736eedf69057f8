"""The gap and the loss over each pair of rates: the fitted surface, with the trials on it."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from dropsweep.core.measures import TEST_LOSS, TEST_SCORE, Measure
from dropsweep.core.trial import Phase, Role, State
from dropsweep.report.figures.marks import (
    Dots,
    Naming,
    Plane,
    TrialDots,
    by_key,
    draw_dots,
    draw_roles,
    draw_trials,
)
from dropsweep.report.figures.slices import Slicer, figure_of_slices, worth_showing
from dropsweep.report.figures.style import Plot, styled
from dropsweep.report.units import unit_of
from dropsweep.report.wording import short_name
from dropsweep.verdict.fit import KNOWN

_MAX_MAPPED = 3  # sites, and so three pairs
_MAX_LEVELS = 12
_FADES_FROM = 0.7  # of the largest uncertainty that counts as knowing
_MOST_FADED = 0.9
_COLOUR_MAPS = {"maximize": "viridis", "minimize": "viridis_r"}  # so that lighter is better
_UNFINISHED_MARKERS = {State.PRUNED: "v", State.DIVERGED: "^", State.FAILED: "s"}
_HOLLOW = {"facecolors": "none", "edgecolors": "black", "linewidths": 0.6}
_COLOUR_BAR_PLACE = (1.04, 0, 0.05, 1)  # left, bottom, width and height, as shares of its panel


@dataclass(frozen=True)
class _Colouring:
    """But for the levels, every array has a value for each place on one grid."""

    x: np.ndarray
    y: np.ndarray
    values: np.ndarray
    fading: np.ndarray  # from 0 to 1, where the fit is unsure
    shortfall: np.ndarray | None  # of the score; None if the floor does not cross the map
    levels: np.ndarray
    colour_map: str


@dataclass(frozen=True)
class _MapPanel:
    title: str
    x_label: str
    y_label: str
    colouring: _Colouring | None
    trials: TrialDots
    unfinished: dict[State, Dots]
    n_searched: int
    roles: dict[Role, Dots]


def rate_map(slicer: Slicer, naming: Naming) -> Plot:
    """For a surface over two or more sites."""
    subject = "A map over the rates"
    if len(slicer.surface.site_axes) > _MAX_MAPPED:
        subject = f"A map over the {_MAX_MAPPED} rates that matter most"

    pairs = list(combinations(_mapped_sites(slicer), 2))
    rows = []
    for measure in slicer.measures:
        rows.append([_panel(slicer, measure, x, y, naming) for x, y in pairs])
    return _draw(slicer.title(subject, n_moved=2), rows)


def _mapped_sites(slicer: Slicer) -> list[str]:
    """Those that move the loss most, in their usual order."""
    sites = slicer.surface.site_axes
    if not slicer.has(TEST_LOSS):
        return sites[:_MAX_MAPPED]

    def effect_of(site: str) -> float:
        rates = slicer.span(site, slicer.decision.records)
        return np.ptp(slicer.guess(TEST_LOSS, {site: rates}).middle)

    strongest = sorted(sites, key=effect_of, reverse=True)[:_MAX_MAPPED]
    return [site for site in sites if site in strongest]


def _panel(slicer: Slicer, measure: Measure, x_key: str, y_key: str, naming: Naming) -> _MapPanel:
    decision = slicer.decision
    plane = Plane(x=by_key(x_key), y=by_key(y_key))
    searched = decision.records_in(Phase.SEARCH)
    unfinished = {}
    for state in _UNFINISHED_MARKERS:
        records = [record for record in searched if record.state == state]
        unfinished[state] = plane.dots(state, records)

    return _MapPanel(
        title=unit_of(decision, measure).label,
        x_label=short_name(x_key),
        y_label=short_name(y_key),
        colouring=_colouring(slicer, measure, x_key, y_key),
        trials=plane.trial_dots(decision, decision.searched),
        unfinished=unfinished,
        n_searched=len(searched),
        roles=plane.role_dots(decision.roles, naming),
    )


def _colouring(slicer: Slicer, measure: Measure, x_key: str, y_key: str) -> _Colouring | None:
    if not slicer.has(measure):
        return None
    records = slicer.decision.records
    x, y = np.meshgrid(slicer.span(x_key, records), slicer.span(y_key, records))
    moved = {x_key: x.ravel(), y_key: y.ravel()}
    guess = slicer.guess(measure, moved)
    fading = np.clip(guess.uncertainty / KNOWN - _FADES_FROM, 0, _MOST_FADED)
    shortfall = _shortfall(slicer, moved)
    if shortfall is not None:
        shortfall = shortfall.reshape(x.shape)

    shown = worth_showing(slicer.decision, measure)
    levels = MaxNLocator(_MAX_LEVELS).tick_values(shown.low, shown.high)
    return _Colouring(
        x=x,
        y=y,
        values=guess.middle.reshape(x.shape),
        fading=fading.reshape(x.shape),
        shortfall=shortfall,
        levels=np.asarray(levels),
        colour_map=_COLOUR_MAPS[measure.direction],
    )


def _shortfall(slicer: Slicer, moved: dict[str, np.ndarray]) -> np.ndarray | None:
    floor = slicer.decision.floor
    if floor.level is None or not slicer.has(TEST_SCORE):
        return None
    shortfall = floor.shortfall(slicer.guess(TEST_SCORE, moved).middle)
    if shortfall.min() < 0 < shortfall.max():
        return shortfall
    return None


@styled
def _draw(title: str, rows: list[list[_MapPanel]]) -> Plot:
    figure = figure_of_slices(
        title, n_measures=len(rows), n_slices=len(rows[0]), panel_height=3.5, right_margin=1.0
    )
    places = iter(figure.axes)
    for row in rows:
        for panel in row:
            _draw_panel(next(places), panel, has_colour_bar=panel is row[-1])
    return figure


def _draw_panel(axes: Axes, panel: _MapPanel, has_colour_bar: bool) -> None:
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label, title=panel.title)
    axes.grid(False)
    if panel.colouring:
        _draw_colours(axes, panel.colouring, has_colour_bar)
        _draw_floor(axes, panel.colouring)
        _draw_veil(axes, panel.colouring)

    draw_trials(axes, panel.trials, colour="white", colour_below="black")
    for state, dots in panel.unfinished.items():
        draw_dots(axes, dots, panel.n_searched, marker=_UNFINISHED_MARKERS[state], **_HOLLOW)
    draw_roles(axes, panel.roles)
    # Otherwise the colours would fix the limits, and dots on the edge would be cut in half.
    axes.use_sticky_edges = False
    axes.margins(0.04)


def _draw_colours(axes: Axes, colouring: _Colouring, has_colour_bar: bool) -> None:
    filled = axes.contourf(
        colouring.x,
        colouring.y,
        colouring.values,
        levels=colouring.levels,
        cmap=colouring.colour_map,
        extend="both",
        alpha=0.7,
    )
    if has_colour_bar:
        place = axes.inset_axes(_COLOUR_BAR_PLACE)
        axes.figure.colorbar(filled, cax=place, ticks=colouring.levels[::2])


def _draw_floor(axes: Axes, colouring: _Colouring) -> None:
    if colouring.shortfall is None:
        return
    axes.contour(
        colouring.x,
        colouring.y,
        colouring.shortfall,
        levels=[0],
        colors="black",
        linestyles="--",
        linewidths=1.3,
        zorder=1.2,
    )
    # A contour has no entry in a legend, so an empty line stands in for it.
    axes.plot([], [], color="black", linestyle="--", linewidth=1.3, label="floor")


def _draw_veil(axes: Axes, colouring: _Colouring) -> None:
    white = np.ones_like(colouring.fading)
    rgba = np.dstack([white, white, white, colouring.fading])
    extent = (colouring.x.min(), colouring.x.max(), colouring.y.min(), colouring.y.max())
    axes.imshow(
        rgba, extent=extent, origin="lower", aspect="auto", interpolation="bilinear", zorder=1.5
    )
