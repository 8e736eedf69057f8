"""The winner rule for frames that users hold, whichever release wrote them and however they were read."""

import pandas as pd

from dropsweep.core.winner import METRICS, Decision, decide
from dropsweep.storage.migrations import current_cells


def decisions_of(
    results: pd.DataFrame, tolerance: float | None, objective: str | None
) -> list[Decision]:
    return decide(current_cells(results), tolerance, objective)


def select_winner(
    results: pd.DataFrame, tolerance: float | None = None, objective: str | None = None
) -> pd.DataFrame:
    """The answer of each sweep and condition, a row each, with metrics averaged over seeds.

    The tolerance and the objective default to each sweep's own. Where no search trial beats the reference,
    the row is the reference's and `no_dropout` is true.
    """
    decisions = decisions_of(results, tolerance, objective)
    answers = [
        {
            "sweep": decision.sweep,
            **decision.condition,
            **answer[["trial", *decision.settings, *METRICS]],
        }
        | {"floor": decision.floor.level, "no_dropout": decision.winner is None}
        for decision in decisions
        if (answer := decision.answer) is not None and decision.has_answer
    ]
    sites = dict.fromkeys(site for decision in decisions for site in decision.sites)
    columns = None if answers else ["sweep", "trial", *sites, *METRICS, "floor", "no_dropout"]
    return pd.DataFrame(answers, columns=columns).astype({"floor": float})
