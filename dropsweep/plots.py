"""The report's figures for notebooks. Each takes frames of one sweep and condition, and returns a Figure."""

import pandas as pd
from matplotlib.figure import Figure

from dropsweep.analysis import figures
from dropsweep.analysis.selection import decisions_of
from dropsweep.core.winner import Decision
from dropsweep.errors import DropsweepError

__all__ = ["effect", "gap_map", "learning_curves", "search_progress", "tradeoff", "training"]


def _only_decision(results: pd.DataFrame, tolerance: float | None, objective: str | None) -> Decision:
    decisions = decisions_of(results, tolerance, objective)
    if len(decisions) != 1:
        raise DropsweepError(
            f"A plot shows one sweep under one data.* condition, but the frame has {len(decisions)}. Filter it first."
        )
    return decisions[0]


def gap_map(results: pd.DataFrame, tolerance: float | None = None, objective: str | None = None) -> Figure:
    """The gap over dropout1 and dropout2, with the trials below the floor marked."""
    return figures.gap_map(_only_decision(results, tolerance, objective))


def tradeoff(results: pd.DataFrame, tolerance: float | None = None, objective: str | None = None) -> Figure:
    """Gap against accuracy, with the floor and the Pareto front."""
    return figures.tradeoff(_only_decision(results, tolerance, objective))


def search_progress(results: pd.DataFrame, tolerance: float | None = None, objective: str | None = None) -> Figure:
    """The objective by trial, and the best so far."""
    return figures.search_progress(_only_decision(results, tolerance, objective))


def effect(results: pd.DataFrame, key: str, tolerance: float | None = None, objective: str | None = None) -> Figure:
    """The objective against one swept setting, such as "optimizer.lr"."""
    decision = _only_decision(results, tolerance, objective)
    if key not in decision.settings:
        raise DropsweepError(f"'{key}' is not a setting of this sweep. It has: {', '.join(decision.settings)}.")
    return figures.effect(decision, key)


def learning_curves(
    results: pd.DataFrame, history: pd.DataFrame, tolerance: float | None = None, objective: str | None = None
) -> Figure:
    """The winner's losses by epoch, beside the reference's."""
    decision = _only_decision(results, tolerance, objective)
    return figures.learning_curves(decision, history[history["sweep"] == decision.sweep])


def training(history: pd.DataFrame, trial: int = 0) -> Figure:
    """One trial's train loss, test loss and accuracy by epoch."""
    epochs = history[history["trial"] == trial]
    if epochs["sweep"].nunique() != 1:
        raise DropsweepError(
            f"Trial {trial} must be in exactly one sweep of the frame; it is in {epochs['sweep'].nunique()}."
        )
    return figures.training(epochs)
