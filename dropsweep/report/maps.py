"""The gap and the loss over the searched settings: the fitted surface, with the trials on it.

A panel can move only one or two settings. The others stay as they are at the point `around`.
"""

from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from dropsweep.core.trial import Phase, State
from dropsweep.core.winner import Decision
from dropsweep.report.drawing import (
    BLUE,
    Plot,
    dots,
    label,
    mark_roles,
    mark_trials,
    panels,
    styled,
)
from dropsweep.report.units import unit_of
from dropsweep.verdict.settings import short_name, value_text
from dropsweep.verdict.surface import KNOWN, Surface, is_quantity, is_wide

MAX_MAPPED = 3  # sites, and so three pairs
_GRID = 40
_UNFINISHED = {State.PRUNED: "v", State.DIVERGED: "^", State.FAILED: "s"}


def _measures(decision: Decision) -> list[str]:
    return [
        name for name in ("gap", "test_loss", "test_score") if decision.rows[name].notna().any()
    ][:2] or ["gap"]


def _arranged(
    title: str, measures: int, views: int, height: float, right: float
) -> tuple[Plot, np.ndarray]:
    """Panels by measure and view. The measures of a single view stand side by side."""
    if views > 1:
        return panels(title, measures, views, 0.7 * height, between=0.7, right=right)
    figure, grid = panels(title, 1, measures, height, between=0.8 + right, right=right)
    return figure, grid.T


def _held(surface: Surface, around: pd.Series | None, moved: int) -> str:
    is_cut = around is not None and surface.is_fitted and len(surface.settings) > moved
    return (
        f" (fitted with the other settings as in trial {around['trial']})"
        if around is not None and is_cut
        else ""
    )


def _span(decision: Decision, name: str, among: pd.DataFrame | None = None) -> np.ndarray:
    values = (decision.rows if among is None else among)[name]
    spaced = np.geomspace if name not in decision.sites and is_wide(values) else np.linspace
    return spaced(values.min(), values.max(), _GRID)


def _worth_showing(decision: Decision, column: str) -> tuple[float, float]:
    """The range of a measure, less the collapsed models that would take up the whole scale."""
    values, roles = decision.points[column], [point[column] for point in decision.roles.values()]
    first, third = values.quantile([0.25, 0.75])
    usual = values[values.between(first - 2 * (third - first), third + 2 * (third - first))]
    return min([*usual, *roles]), max([*usual, *roles])


def _mapped_sites(decision: Decision, surface: Surface, around: pd.Series | None) -> list[str]:
    """Those that move the loss most."""
    if around is None or not surface.has("test_loss"):
        return surface.sites[:MAX_MAPPED]
    moves = {
        site: np.ptp(surface.guess("test_loss", around, {site: _span(decision, site)}).middle)
        for site in surface.sites
    }
    return sorted(
        sorted(moves, key=lambda site: -moves[site])[:MAX_MAPPED], key=surface.sites.index
    )


@styled
def rate_map(
    decision: Decision, surface: Surface, around: pd.Series | None, reference_name: str
) -> Plot:
    measures, pairs = (
        _measures(decision),
        list(combinations(_mapped_sites(decision, surface, around), 2)),
    )
    which = (
        f"the {MAX_MAPPED} rates that matter most"
        if len(surface.sites) > MAX_MAPPED
        else "the rates"
    )
    figure, grid = _arranged(
        f"A map over {which}{_held(surface, around, 2)}", len(measures), len(pairs), 3.5, 1.0
    )
    searched = decision.rows[decision.rows["phase"] == Phase.SEARCH]
    for column, row in zip(measures, grid, strict=True):
        for (x, y), axes in zip(pairs, row, strict=True):
            axes.set(
                xlabel=short_name(x), ylabel=short_name(y), title=unit_of(decision, column).label
            )
            axes.grid(False)
            if around is not None and surface.has(column):
                _paint(axes, decision, surface, around, column, x, y, with_key=axes is row[-1])
            mark_trials(axes, decision, decision.points, x, y, colour="white")
            for state, marker in _UNFINISHED.items():
                style = {
                    "marker": marker,
                    "facecolors": "none",
                    "edgecolors": "black",
                    "linewidths": 0.6,
                }
                dots(
                    axes, searched[searched["state"] == state], x, y, state, len(searched), **style
                )
            mark_roles(axes, decision.roles, x, y, reference_name)
            axes.use_sticky_edges = False
            axes.margins(0.04)
    return figure


def _paint(
    axes: Axes,
    decision: Decision,
    surface: Surface,
    around: pd.Series,
    column: str,
    x: str,
    y: str,
    with_key: bool,
) -> None:
    across, up = np.meshgrid(_span(decision, x), _span(decision, y))
    moved = {x: across.ravel(), y: up.ravel()}
    guess = surface.guess(column, around, moved)
    levels = MaxNLocator(12).tick_values(*_worth_showing(decision, column))
    values = guess.middle.reshape(across.shape)
    colours = "viridis" if column == "test_score" else "viridis_r"
    filled = axes.contourf(across, up, values, levels, cmap=colours, extend="both", alpha=0.7)
    if with_key:
        axes.figure.colorbar(filled, cax=axes.inset_axes((1.04, 0, 0.05, 1)), ticks=levels[::2])
    if decision.floor.level is not None and surface.has("test_score"):
        scores = surface.guess("test_score", around, moved).middle.reshape(across.shape)
        shortfall = decision.floor.shortfall(scores)
        if shortfall.min() < 0 < shortfall.max():
            axes.contour(
                across,
                up,
                shortfall,
                [0],
                colors="black",
                linestyles="--",
                linewidths=1.3,
                zorder=1.2,
            )
            axes.plot([], [], color="black", linestyle="--", linewidth=1.3, label="floor")
    veil = np.ones((*across.shape, 4))
    veil[..., 3] = np.clip(guess.doubt / KNOWN - 0.7, 0, 0.9).reshape(across.shape)
    extent = (across.min(), across.max(), up.min(), up.max())
    axes.imshow(
        veil, extent=extent, origin="lower", aspect="auto", interpolation="bilinear", zorder=1.5
    )


@styled
def effects(
    decision: Decision,
    surface: Surface,
    around: pd.Series | None,
    reference_name: str,
    names: list[str],
) -> Plot:
    measures = _measures(decision)
    subject = short_name(names[0]) if len(names) == 1 else "each setting"
    figure, grid = _arranged(
        f"The effect of {subject}{_held(surface, around, 1)}", len(measures), len(names), 2.8, 0.2
    )
    for column, row in zip(measures, grid, strict=True):
        label(row[0].yaxis, decision, column)
        for name, axes in zip(names, row, strict=True):
            points, roles = decision.points, decision.roles
            axes.set_xlabel(short_name(name))
            if not is_quantity(decision.rows[name]):
                points = points.assign(**{name: points[name].map(value_text)})
                roles = {role: point.copy() for role, point in roles.items()}
                for point in roles.values():
                    point[name] = value_text(point[name])
            else:
                if name not in decision.sites and is_wide(decision.rows[name]):
                    axes.set_xscale("log")
                    axes.xaxis.set_major_formatter("{x:g}")
                    axes.minorticks_off()
                if around is not None and surface.has(column) and name in surface.leader:
                    _band(axes, decision, surface, around, column, name)
            mark_trials(axes, decision, points, name, column, colour="#9fc9e3")
            mark_roles(axes, roles, name, column, reference_name)
            axes.margins(0.08)
            if len(points) and (limits := _worth_showing(decision, column))[0] < limits[1]:
                axes.set_ylim(limits + np.ptp(limits) * np.array([-0.1, 0.1]))
    return figure


def _band(
    axes: Axes, decision: Decision, surface: Surface, around: pd.Series, column: str, name: str
) -> None:
    values = _span(decision, name, surface.points)
    guess = surface.guess(column, around, {name: values})
    axes.fill_between(
        values, guess.low, guess.high, color=BLUE, alpha=0.15, linewidth=0, label="95% band"
    )
    axes.plot(values, guess.middle, color=BLUE, label="fit")
