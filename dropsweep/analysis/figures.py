"""The figures, drawn from decisions and histories. Colours are Okabe and Ito's, and viridis."""

import io
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dropsweep.core.winner import Decision

BLUE, ORANGE, GREEN, RED, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#808080"
LABELS = {"gap": "gap (test loss \u2212 train loss)", "test_loss": "test loss", "test_score": "test accuracy"}
ZOOM = 0.08  # accuracy below the floor that the trade-off still shows
_STYLE: Any = {
    "text.parse_math": False,  # a dollar sign in a user's value is a dollar sign
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.labelspacing": 0.9,
}
P = ParamSpec("P")


class Plot(Figure):
    """A figure that shows in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        return self.png(100)

    def png(self, dpi: int = 150) -> bytes:
        image = io.BytesIO()
        with matplotlib.rc_context(_STYLE):
            self.savefig(image, format="png", dpi=dpi, pil_kwargs={"compress_level": 3})
        return image.getvalue()


def _styled(draw: Callable[P, Plot]) -> Callable[P, Plot]:
    @wraps(draw)
    def styled(*args: P.args, **kwargs: P.kwargs) -> Plot:
        with matplotlib.rc_context(_STYLE):
            figure = draw(*args, **kwargs)
            entries = {
                name: handle
                for axes in figure.axes
                for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)
            }
            if entries:
                figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=min(3, len(entries)))
        return figure

    return styled


def _plot(title: str, x: str, y: str) -> tuple[Plot, Axes]:
    figure = Plot(figsize=(6.4, 4.8), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel=LABELS.get(x, x), ylabel=LABELS.get(y, y))
    for axis, name in ((axes.xaxis, x), (axes.yaxis, y)):
        if name == "test_score":
            axis.set_major_formatter(PercentFormatter(1))
        elif name in ("trial", "epoch"):
            axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure, axes


def _size(decision: Decision) -> float:
    return max(8, min(70, 4000 / max(1, len(decision.points))))


def _dots(axes: Axes, points: pd.DataFrame, x: str, y: str, label: str, **style: Any) -> Any:
    return axes.scatter(points[x], points[y], label=label, **style) if len(points) else None


def _points(axes: Axes, decision: Decision, points: pd.DataFrame, x: str, y: str) -> None:
    size = _size(decision) / 2
    _dots(axes, points[points["eligible"]], x, y, "at or above the floor", color=BLUE, s=size)
    _dots(axes, points[~points["eligible"]], x, y, "below the floor", color=GREY, marker="x", s=size)


def _ring_winner(axes: Axes, decision: Decision, x: str, y: str) -> None:
    if (winner := decision.winner) is not None:
        axes.scatter(
            winner[x],
            winner[y],
            s=260,
            facecolors="none",
            edgecolors=RED,
            linewidths=2,
            label="winner",
            zorder=4,
            clip_on=False,
        )


@_styled
def gap_map(decision: Decision) -> Plot:
    rates = ([s for s in decision.sites if decision.rows[s].nunique() > 1] + decision.sites * 2)[:2]
    # Where other keys are swept too, a pair of rates shows its best trial.
    points = decision.points.sort_values(["eligible", "gap"], ascending=[False, True]).drop_duplicates(rates)
    title = "The gap at each pair of rates" + " (best over other keys)" * (len(points) < len(decision.points))
    figure, axes = _plot(title, *rates)
    # Only eligible trials get a colour: a collapsed model's tiny gap would take up the whole scale.
    eligible, size = points[points["eligible"]], _size(decision)
    _dots(axes, points[~points["eligible"]], *rates, "below the floor", color=GREY, marker="x", s=size * 0.7)
    if dots := _dots(
        axes,
        eligible,
        *rates,
        "at or above the floor",
        c=eligible["gap"],
        edgecolors="black",
        linewidths=0.4,
        cmap="viridis",
        s=size,
    ):
        figure.colorbar(dots, label=LABELS["gap"])
    searched = decision.rows[decision.rows["phase"] == "search"]
    for state, marker in (("pruned", "v"), ("diverged", "^"), ("failed", "s")):
        _dots(
            axes,
            searched[searched["state"] == state],
            *rates,
            state,
            marker=marker,
            facecolors="none",
            edgecolors=GREY,
            s=size * 0.7,
        )
    _ring_winner(axes, decision, *rates)
    axes.set(xlim=(-0.05, 1.02), ylim=(-0.05, 1.02))
    return figure


@_styled
def tradeoff(decision: Decision) -> Plot:
    points = decision.points[decision.points["test_score"] >= decision.floor.level - ZOOM]
    hidden = len(decision.points) - len(points)
    figure, axes = _plot(
        "Gap against accuracy" + f" ({hidden} far below the floor left out)" * bool(hidden), "test_score", "gap"
    )
    if len(front := points[points["pareto"]].sort_values("test_score")) > 1:
        axes.plot(front["test_score"], front["gap"], color=GREEN, linewidth=1.2, label="Pareto front", zorder=0.9)
    _points(axes, decision, points, "test_score", "gap")
    axes.axvline(decision.floor.level, color="black", linestyle="--", linewidth=1, label="accuracy floor")
    if (reference := decision.reference) is not None:
        axes.scatter(
            reference["test_score"], reference["gap"], marker="D", color=ORANGE, s=60, label="no dropout", zorder=3
        )
    _ring_winner(axes, decision, "test_score", "gap")
    axes.margins(0.08)
    return figure


@_styled
def learning_curves(decision: Decision, history: pd.DataFrame) -> Plot:
    figure, axes = _plot("Learning curves (train: running mean, dropout on)", "epoch", "loss")
    for name, point, phase, colour in (
        ("no dropout", decision.reference, "reference", ORANGE),
        ("winner", decision.winner, "search", BLUE),
    ):
        if point is not None:
            rows = decision.rows_of(point, phase)
            trials = rows.loc[rows["state"] == "complete", "trial"]
            curves = history[history["trial"].isin(trials)].groupby("epoch")[["test_loss", "running_train_loss"]].mean()
            style: Any = {"color": colour, "marker": "." if len(curves) <= 20 else None}
            axes.plot(curves["test_loss"], label=f"{name}, test", **style)
            axes.plot(curves["running_train_loss"], label=f"{name}, train", linestyle="--", **style)
    return figure


@_styled
def search_progress(decision: Decision) -> Plot:
    column, sign = decision.objective.ranking
    figure, axes = _plot("Search progress, judged by the final floor", "trial", column)
    points = decision.points
    _points(axes, decision, points, "trial", column)
    if len(candidates := decision.candidates):
        best = list(sign * (sign * candidates[column]).cummin())
        axes.step(
            [*candidates["trial"], points["trial"].max()],
            [*best, best[-1]],
            where="post",
            color=GREEN,
            label="best so far",
        )
    if decision.reference is not None:
        axes.axhline(decision.reference[column], color=ORANGE, linestyle="--", label="no dropout")
    _ring_winner(axes, decision, "trial", column)
    axes.margins(0.08)
    return figure


@_styled
def effect(decision: Decision, key: str) -> Plot:
    column, _ = decision.objective.ranking
    figure, axes = _plot(f"The effect of {key}", key, column)
    points = decision.points
    if not pd.api.types.is_numeric_dtype(points[key]):
        points = points.assign(**{key: points[key].fillna("null")})
    elif points[key].min() > 0 and points[key].max() / points[key].min() >= 20:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
    _points(axes, decision, points, key, column)
    _ring_winner(axes, decision, key, column)
    axes.margins(0.1)
    return figure


@_styled
def training(epochs: pd.DataFrame) -> Plot:
    """The textbook's plot of one run."""
    figure, axes = _plot("Training (train loss: running mean, dropout on)", "epoch", "loss, and accuracy as a share")
    marker = "." if len(epochs) <= 20 else None
    for column, label, colour, line in (
        ("running_train_loss", "train loss", BLUE, "-"),
        ("test_loss", "test loss", ORANGE, "--"),
        ("test_score", "test accuracy", GREEN, "-."),
    ):
        axes.plot(epochs["epoch"], epochs[column], label=label, color=colour, linestyle=line, marker=marker)
    return figure
