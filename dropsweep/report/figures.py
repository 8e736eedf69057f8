"""The figures of trials and of training. Those of the fitted surface are in maps.py."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from dropsweep.core.trial import Phase, Role, State
from dropsweep.core.winner import Decision
from dropsweep.report.drawing import (
    BLUE,
    GREEN,
    ORANGE,
    PURPLE,
    Plot,
    count_along,
    label,
    mark_roles,
    mark_trials,
    panels,
    styled,
)
from dropsweep.report.remarks import ROLE_NAMES
from dropsweep.report.units import unit_of

ZOOM = 0.08  # how far below the floor the trade-off still shows a score
_CURVES = {Role.REFERENCE: ORANGE, Role.WINNER: BLUE, Role.BEST_LOSS: PURPLE}


@styled
def tradeoff(decision: Decision, reference_name: str) -> Plot:
    points = decision.points[~(decision.floor.shortfall(decision.points["test_score"]) > ZOOM)]
    hidden, y = (
        len(decision.points) - len(points),
        "gap" if points["gap"].notna().any() else "test_loss",
    )
    figure, ((axes,),) = panels(
        f"{unit_of(decision, y).label.capitalize()} against {unit_of(decision, 'score').label}"
    )
    axes.set_title(f"{hidden} far below the floor left out" * bool(hidden))
    label(axes.xaxis, decision, "test_score")
    label(axes.yaxis, decision, y)
    if y == "gap" and len(front := points[points["pareto"]].sort_values("test_score")) > 1:
        axes.plot(
            front["test_score"],
            front["gap"],
            color=GREEN,
            linewidth=1.2,
            label="Pareto front",
            zorder=0.9,
        )
    mark_trials(axes, decision, points, "test_score", y)
    if decision.floor.level is not None:
        axes.axvline(
            decision.floor.level, color="black", linestyle="--", linewidth=1, label="floor"
        )
    mark_roles(axes, decision.roles, "test_score", y, reference_name)
    axes.margins(0.08)
    return figure


@styled
def learning_curves(decision: Decision, history: pd.DataFrame, reference_name: str) -> Plot:
    figure, ((axes,),) = panels("Learning curves")
    count_along(axes.xaxis, "epoch" if decision.score else "step")
    axes.set_ylabel("loss")
    drawn = set()
    for role, point in decision.roles.items():
        if role not in _CURVES or point["trial"] in drawn:
            continue
        drawn.add(point["trial"])
        rows = decision.rows_of(point, Phase.REFERENCE if role == Role.REFERENCE else Phase.SEARCH)
        epochs = history[history["trial"].isin(rows.loc[rows["state"] == State.COMPLETE, "trial"])]
        for column, split, line in (
            ("test_loss", "test", "-"),
            ("running_train_loss", "train", "--"),
        ):
            name = f"{ROLE_NAMES.get(role, reference_name)}, {split}"
            if (
                _curve(axes, epochs, column, label=name, color=_CURVES[role], linestyle=line)
                and split == "train"
            ):
                axes.set_title("train: the running mean, with dropout on")
    # The first epochs' high losses would squeeze the part where the curves part ways.
    later = [
        value for line in axes.lines for value in line.get_ydata()[len(line.get_ydata()) // 10 :]
    ]
    if later and min(later) < max(later):
        axes.set_ylim(min(later) - 0.05 * np.ptp(later), max(later) + 0.15 * np.ptp(later))
    return figure


def _curve(axes: Axes, epochs: pd.DataFrame, column: str, **style: Any) -> bool:
    """The mean over trials at each epoch that has a value. False if none has."""
    if len(curve := epochs.groupby("epoch")[column].mean().dropna()):
        axes.plot(curve, marker="." if len(curve) <= 20 else None, **style)
    return bool(len(curve))


@styled
def search_progress(decision: Decision, reference_name: str) -> Plot:
    (column, sign), points = decision.objective.ranking, decision.points
    figure, ((axes,),) = panels("Search progress")
    axes.set_title("judged by the final floor" * decision.objective.has_floor)
    count_along(axes.xaxis, "trial")
    label(axes.yaxis, decision, column)
    mark_trials(axes, decision, points, "trial", column)
    if len(candidates := decision.candidates):
        best = list(sign * (sign * candidates[column]).cummin())
        trials = [*candidates["trial"], points["trial"].max()]
        axes.step(trials, [*best, best[-1]], where="post", color=GREEN, label="best so far")
    if decision.reference is not None:
        axes.axhline(decision.reference[column], color=ORANGE, linestyle="--", label=reference_name)
    if decision.winner is not None:
        mark_roles(axes, {Role.WINNER: decision.winner}, "trial", column, reference_name)
    axes.margins(0.08)
    return figure


@styled
def training(epochs: pd.DataFrame) -> Plot:
    """The textbook's plot of one run."""
    figure, ((axes,),) = panels("Training")
    count_along(axes.xaxis, "epoch")
    score, name = (
        ("test_acc", "accuracy") if epochs["test_acc"].notna().any() else ("test_score", "score")
    )
    if _curve(axes, epochs, "running_train_loss", label="train loss", color=BLUE):
        axes.set_title("train loss: the running mean, with dropout on")
    _curve(axes, epochs, "test_loss", label="test loss", color=ORANGE, linestyle="--")
    scored = _curve(axes, epochs, score, label=f"test {name}", color=GREEN, linestyle="-.")
    axes.set_ylabel("loss" + f", and {name}" * scored)
    return figure
