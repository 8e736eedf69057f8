"""The look and the layout that every figure shares."""

import io
from collections.abc import Callable
from functools import wraps
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dropsweep.core.decision import Decision
from dropsweep.core.measures import GAP, Measure
from dropsweep.report.units import Unit, unit_of

# Okabe and Ito's colours, which can be told apart with any colour blindness.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PURPLE = "#CC79A7"
GREY = "#707070"

# Sizes are in inches.
PANEL_HEIGHT = 2.8
RIGHT_MARGIN = 0.2
_NARROW = 5.4
_WIDE = 11.0
_LEFT_MARGIN = 0.85
_TOP_MARGIN = 0.6
_BOTTOM_MARGIN = {_NARROW: 1.3, _WIDE: 0.95}  # a narrow figure's legend takes more lines
_BETWEEN_ROWS = 0.8
_TITLE_INSET = 0.1
_X_LABEL_DISTANCE = 0.28
_Y_LABEL_DISTANCE = 0.55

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


class Plot(Figure):
    """A figure that shows in a notebook without pyplot."""

    @property
    def is_wide(self) -> bool:
        return self.get_figwidth() > _NARROW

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


def styled[**P](draw: Callable[P, Plot]) -> Callable[P, Plot]:
    """Draw in our style, and add one legend for all panels."""

    @wraps(draw)
    def drawn(*args: P.args, **kwargs: P.kwargs) -> Plot:
        with matplotlib.rc_context(_STYLE):
            figure = draw(*args, **kwargs)
            _add_legend(figure)
        return figure

    return drawn


def _add_legend(figure: Plot) -> None:
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    if entries:
        n_columns = 8 if figure.is_wide else 3
        figure.legend(list(entries.values()), list(entries), loc="lower center", ncols=n_columns)


def new_figure(
    title: str,
    n_rows: int = 1,
    n_columns: int = 1,
    panel_height: float = PANEL_HEIGHT,
    between_columns: float = 0.9,
    right_margin: float = RIGHT_MARGIN,
) -> Plot:
    """Its `axes` are its empty panels, row by row.

    The margins are fixed, because a layout engine would draw everything twice.
    """
    width = _WIDE if n_columns > 1 else _NARROW
    bottom_margin = _BOTTOM_MARGIN[width]
    height = _TOP_MARGIN + n_rows * panel_height + (n_rows - 1) * _BETWEEN_ROWS + bottom_margin
    inner_width = width - _LEFT_MARGIN - right_margin
    panel_width = (inner_width - (n_columns - 1) * between_columns) / n_columns

    figure = Plot(figsize=(width, height))
    title_x = _TITLE_INSET / width
    title_y = 1 - _TITLE_INSET / height
    figure.suptitle(title, x=title_x, y=title_y, ha="left", fontsize=11, fontweight="bold")
    grid = figure.add_gridspec(
        n_rows,
        n_columns,
        left=_LEFT_MARGIN / width,
        right=1 - right_margin / width,
        bottom=bottom_margin / height,
        top=1 - _TOP_MARGIN / height,
        wspace=between_columns / panel_width,
        hspace=_BETWEEN_ROWS / panel_height,
    )
    grid.subplots()

    n_ticks = 5 if n_columns <= 3 else 4
    for axes in figure.axes:
        axes.locator_params(nbins=n_ticks, steps=[1, 2, 5, 10])
        axes.xaxis.set_label_coords(0.5, -_X_LABEL_DISTANCE / panel_height)
        axes.yaxis.set_label_coords(-_Y_LABEL_DISTANCE / panel_width, 0.5)
    return figure


def axis_unit(decision: Decision, measure: Measure) -> Unit:
    """A figure may be seen without its page, so it says what the gap is."""
    if measure == GAP:
        return Unit("gap (test loss \u2212 train loss)")
    return unit_of(decision, measure)


def measure_along(axis: Axis, unit: Unit) -> None:
    axis.set_label_text(unit.label)
    if unit.is_share:
        axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")


def count_along(axis: Axis, name: str) -> None:
    axis.set_label_text(name)
    axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
