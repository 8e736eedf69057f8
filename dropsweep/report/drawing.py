"""What every figure shares: its style, its layout and the marks for trials. Colours are Okabe and Ito's."""

import io
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dropsweep.core.trial import Role
from dropsweep.core.winner import Decision
from dropsweep.report.remarks import ROLE_NAMES
from dropsweep.report.units import unit_of

BLUE, ORANGE, GREEN, RED, PURPLE, GREY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#707070",
)
NARROW, WIDE = 5.4, 11.0  # inches
_MARKS: dict[Role, dict[str, Any]] = {
    Role.REFERENCE: {
        "marker": "D",
        "s": 55,
        "facecolors": ORANGE,
        "edgecolors": "black",
        "linewidths": 0.5,
    },
    Role.WINNER: {"s": 240, "facecolors": "none", "edgecolors": RED, "linewidths": 2},
    Role.BEST_LOSS: {
        "marker": "*",
        "s": 170,
        "facecolors": PURPLE,
        "edgecolors": "black",
        "linewidths": 0.5,
    },
}
_STYLE: Any = {
    "text.parse_math": False,  # a dollar sign in a user's value is a dollar sign
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titley": 1.0,  # given, so that no text has to be measured to place it
    "axes.titlesize": 10,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.labelspacing": 0.8,
    "legend.columnspacing": 1.2,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
}
P = ParamSpec("P")


class Plot(Figure):
    """A figure that shows in a notebook without pyplot."""

    @property
    def is_wide(self) -> bool:
        return self.get_figwidth() > NARROW

    def _repr_png_(self) -> bytes:
        return self.png()

    def png(self, software: str | None = None) -> bytes:
        image = io.BytesIO()
        with matplotlib.rc_context(_STYLE):
            self.savefig(
                image,
                format="png",
                dpi=120,
                metadata={"Software": software},
                pil_kwargs={"compress_level": 2},
            )
        return image.getvalue()


def styled(draw: Callable[P, Plot]) -> Callable[P, Plot]:
    """Draw in our style, and add one legend for all panels."""

    @wraps(draw)
    def drawn(*args: P.args, **kwargs: P.kwargs) -> Plot:
        with matplotlib.rc_context(_STYLE):
            figure = draw(*args, **kwargs)
            pairs = (
                pair
                for axes in figure.axes
                for pair in zip(*axes.get_legend_handles_labels(), strict=True)
            )
            if entries := {name: handle for handle, name in pairs}:
                figure.legend(
                    entries.values(),
                    entries.keys(),
                    loc="lower center",
                    ncols=8 if figure.is_wide else 3,
                )
        return figure

    return drawn


def panels(
    title: str,
    rows: int = 1,
    columns: int = 1,
    height: float = 2.8,
    between: float = 0.9,
    right: float = 0.2,
) -> tuple[Plot, np.ndarray]:
    """Sizes are in inches. Margins are fixed, because a layout engine would draw everything twice."""
    width, left, top, bottom, below = (
        WIDE if columns > 1 else NARROW,
        0.85,
        0.6,
        0.95 if columns > 1 else 1.3,
        0.8,
    )
    total = top + rows * height + (rows - 1) * below + bottom
    figure = Plot(figsize=(width, total))
    figure.suptitle(
        title, x=0.1 / width, y=1 - 0.1 / total, ha="left", fontsize=11, fontweight="bold"
    )
    each = (width - left - right - (columns - 1) * between) / columns
    spacing = {
        "left": left / width,
        "right": 1 - right / width,
        "bottom": bottom / total,
        "top": 1 - top / total,
    }
    spacing |= {"wspace": between / each, "hspace": below / height}
    grid = figure.subplots(rows, columns, squeeze=False, gridspec_kw=spacing)
    for axes in grid.flat:
        axes.locator_params(nbins=5 if columns <= 3 else 4, steps=[1, 2, 5, 10])
        axes.xaxis.set_label_coords(0.5, -0.28 / height)
        axes.yaxis.set_label_coords(-0.55 / each, 0.5)
    return figure, grid


def label(axis: Axis, decision: Decision, column: str) -> None:
    unit = unit_of(decision, column)
    axis.set_label_text("gap (test loss \u2212 train loss)" if column == "gap" else unit.label)
    if unit.is_share:
        axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")


def count_along(axis: Axis, name: str) -> None:
    axis.set_label_text(name)
    axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def dots(
    axes: Axes, rows: pd.DataFrame, x: str, y: str, name: str, among: int, **style: Any
) -> None:
    """`among` is how many dots the panel has in all."""
    if len(rows):
        axes.scatter(
            rows[x],
            rows[y],
            s=np.clip(1500 / max(1, among), 3, 26),
            label=name,
            zorder=2.5,
            **style,
        )


def mark_trials(
    axes: Axes, decision: Decision, points: pd.DataFrame, x: str, y: str, colour: str = BLUE
) -> None:
    name = "trial" if decision.floor.level is None else "at or above the floor"
    edges = {"edgecolors": "black", "linewidths": 0.5 * (len(points) < 200)}
    dots(axes, points[points["eligible"]], x, y, name, len(points), color=colour, **edges)
    dots(
        axes,
        points[~points["eligible"]],
        x,
        y,
        "below the floor",
        len(points),
        color="black" if colour == "white" else GREY,
        marker="x",
        linewidths=1,
    )


def mark_roles(
    axes: Axes, points: dict[Role, pd.Series], x: str, y: str, reference_name: str
) -> None:
    for role, style in _MARKS.items():
        if role in points:
            name = ROLE_NAMES.get(role, reference_name)
            axes.scatter(
                [points[role][x]], [points[role][y]], label=name, zorder=4, clip_on=False, **style
            )
