"""The report's figures, for notebooks.

Each takes frames of one sweep and condition, and returns a Matplotlib figure. `tolerance` and
`objective` default to the sweep's own.
"""

import pandas as pd
from matplotlib.figure import Figure

from dropsweep.core.decision import Decision
from dropsweep.core.winner import decide_each_condition
from dropsweep.errors import DropsweepError
from dropsweep.report.figures import curves
from dropsweep.report.figures.effects import effects
from dropsweep.report.figures.marks import Naming
from dropsweep.report.figures.rate_map import rate_map
from dropsweep.report.figures.search_progress import search_progress as progress_figure
from dropsweep.report.figures.slices import Slicer
from dropsweep.report.figures.tradeoff import tradeoff as tradeoff_figure
from dropsweep.storage import columns
from dropsweep.storage.reading import records_of_frame
from dropsweep.verdict.surface import Surface

__all__ = ["effect", "gap_map", "learning_curves", "search_progress", "tradeoff", "training"]


def gap_map(
    results: pd.DataFrame, tolerance: float | None = None, objective: str | None = None
) -> Figure:
    """The gap and the loss over the searched rates, with the floor and the trials.

    Example:
        >>> results = dropsweep.load_results("outputs/mine")
        >>> dropsweep.plots.gap_map(results).savefig("gap_map.png")
    """
    decision = _only_decision(results, tolerance, objective)
    if not decision.sites:
        raise DropsweepError("The frame has no column with a dropout rate.")

    surface = Surface(decision)
    slicer = Slicer(surface, around=decision.best_loss)
    if len(surface.site_axes) > 1:
        return rate_map(slicer, Naming())
    return effects(slicer, surface.site_axes or decision.site_keys, Naming())


def tradeoff(
    results: pd.DataFrame, tolerance: float | None = None, objective: str | None = None
) -> Figure:
    """Gap against score, with the floor and the Pareto front.

    Example:
        >>> results = dropsweep.load_results("outputs/mine")
        >>> dropsweep.plots.tradeoff(results, tolerance=0.02)
    """
    decision = _only_decision(results, tolerance, objective)
    return tradeoff_figure(decision, Naming())


def search_progress(
    results: pd.DataFrame, tolerance: float | None = None, objective: str | None = None
) -> Figure:
    """The objective by trial, and the best so far.

    Example:
        >>> results = dropsweep.load_results("outputs/mine")
        >>> dropsweep.plots.search_progress(results, objective="test_loss")
    """
    decision = _only_decision(results, tolerance, objective)
    return progress_figure(decision, Naming())


def effect(
    results: pd.DataFrame, key: str, tolerance: float | None = None, objective: str | None = None
) -> Figure:
    """The gap and the loss against one swept setting, named by its key or its column.

    Example:
        >>> results = dropsweep.load_results("outputs/mine")
        >>> dropsweep.plots.effect(results, "optimizer.lr")
    """
    decision = _only_decision(results, tolerance, objective)
    # A key may be given as it was typed in an override.
    full_key = columns.key_of_column(key.lstrip("+"))
    if full_key not in decision.keys:
        listed = ", ".join(map(columns.column_of, decision.keys))
        raise DropsweepError(f"'{key}' is not a setting of this sweep. It has: {listed}.")

    slicer = Slicer(Surface(decision), around=decision.best_loss)
    return effects(slicer, [full_key], Naming())


def learning_curves(
    results: pd.DataFrame,
    history: pd.DataFrame,
    tolerance: float | None = None,
    objective: str | None = None,
) -> Figure:
    """The losses by epoch of the reference, the winner and the trial with the lowest loss.

    Example:
        >>> sweep = dropsweep.load("outputs/mine")
        >>> dropsweep.plots.learning_curves(sweep.results, sweep.history)
    """
    decision = _only_decision(results, tolerance, objective)
    sweep = decision.records[0].sweep
    epochs = history[history[columns.SWEEP] == sweep]
    return curves.learning_curves(decision, epochs, Naming())


def training(history: pd.DataFrame, trial: int = 0) -> Figure:
    """One trial's train loss, test loss and accuracy or score by epoch.

    Example:
        >>> history = dropsweep.load_history("outputs/mine")
        >>> dropsweep.plots.training(history, trial=3)
    """
    epochs = history[history[columns.TRIAL] == trial]
    n_sweeps = epochs[columns.SWEEP].nunique()
    if n_sweeps != 1:
        raise DropsweepError(
            f"Trial {trial} must be in exactly one sweep of the frame; it is in {n_sweeps}."
        )
    return curves.training(epochs)


def _only_decision(
    results: pd.DataFrame, tolerance: float | None, objective: str | None
) -> Decision:
    decisions = decide_each_condition(records_of_frame(results), tolerance, objective)
    if len(decisions) != 1:
        raise DropsweepError(
            "A plot shows one sweep under one data.* condition, "
            f"but the frame has {len(decisions)}. Filter it first."
        )
    return decisions[0]
