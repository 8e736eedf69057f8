"""The report's figures for notebooks. Each takes frames of one sweep and condition, and returns a Figure.

`tolerance` and `objective` default to the sweep's own.
"""

import pandas as pd
from matplotlib.figure import Figure

from dropsweep.core.columns import column_of
from dropsweep.core.winner import Decision
from dropsweep.errors import DropsweepError
from dropsweep.report import figures, maps
from dropsweep.storage.manifest import NO_DROPOUT
from dropsweep.storage.migrations import current_cells
from dropsweep.verdict.selection import decisions_of
from dropsweep.verdict.surface import Surface

__all__ = ["effect", "gap_map", "learning_curves", "search_progress", "tradeoff", "training"]


def _only_decision(
    results: pd.DataFrame, tolerance: float | None, objective: str | None
) -> Decision:
    decisions = decisions_of(results, tolerance, objective)
    if len(decisions) != 1:
        raise DropsweepError(
            f"A plot shows one sweep under one data.* condition, but the frame has {len(decisions)}. Filter it first."
        )
    return decisions[0]


def gap_map(
    results: pd.DataFrame, tolerance: float | None = None, objective: str | None = None
) -> Figure:
    """The gap and the loss over the searched rates, with the floor and the trials."""
    decision = _only_decision(results, tolerance, objective)
    surface = Surface(decision)
    if len(surface.sites) > 1:
        return maps.rate_map(decision, surface, decision.best_loss, NO_DROPOUT)
    if not decision.sites:
        raise DropsweepError("The frame has no column with a dropout rate.")
    return maps.effects(
        decision, surface, decision.best_loss, NO_DROPOUT, surface.sites or decision.sites
    )


def tradeoff(
    results: pd.DataFrame, tolerance: float | None = None, objective: str | None = None
) -> Figure:
    """Gap against score, with the floor and the Pareto front."""
    return figures.tradeoff(_only_decision(results, tolerance, objective), NO_DROPOUT)


def search_progress(
    results: pd.DataFrame, tolerance: float | None = None, objective: str | None = None
) -> Figure:
    """The objective by trial, and the best so far."""
    return figures.search_progress(_only_decision(results, tolerance, objective), NO_DROPOUT)


def effect(
    results: pd.DataFrame, key: str, tolerance: float | None = None, objective: str | None = None
) -> Figure:
    """The gap and the loss against one swept setting, such as "optimizer.lr"."""
    decision = _only_decision(results, tolerance, objective)
    if column_of(key) not in decision.settings:
        raise DropsweepError(
            f"'{key}' is not a setting of this sweep. It has: {', '.join(decision.settings)}."
        )
    return maps.effects(
        decision, Surface(decision), decision.best_loss, NO_DROPOUT, [column_of(key)]
    )


def learning_curves(
    results: pd.DataFrame,
    history: pd.DataFrame,
    tolerance: float | None = None,
    objective: str | None = None,
) -> Figure:
    """The losses by epoch of the winner and of the trial with the lowest loss, beside the reference's."""
    decision = _only_decision(results, tolerance, objective)
    return figures.learning_curves(
        decision, history[history["sweep"] == decision.sweep], NO_DROPOUT
    )


def training(history: pd.DataFrame, trial: int = 0) -> Figure:
    """One trial's train loss, test loss and accuracy or score by epoch."""
    epochs = current_cells(history[history["trial"] == trial])
    if epochs["sweep"].nunique() != 1:
        raise DropsweepError(
            f"Trial {trial} must be in exactly one sweep of the frame; it is in {epochs['sweep'].nunique()}."
        )
    return figures.training(epochs)
