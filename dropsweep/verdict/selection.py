"""The winner rule, for the frames that users hold."""

import math
from typing import Any

import pandas as pd

from dropsweep.core import measures
from dropsweep.core.decision import Decision
from dropsweep.core.summary import Summary
from dropsweep.core.winner import decide_each_condition
from dropsweep.storage import columns
from dropsweep.storage.reading import records_of_frame

_MEASURES = (
    measures.TRAIN_LOSS,
    measures.TEST_LOSS,
    measures.GAP,
    measures.TRAIN_ACC,
    measures.TEST_ACC,
    measures.TRAIN_SCORE,
    measures.TEST_SCORE,
)
# The columns that a frame of winners has and a results table has not.
_FLOOR = "floor"
_NO_DROPOUT = "no_dropout"


def select_winner(
    results: pd.DataFrame, tolerance: float | None = None, objective: str | None = None
) -> pd.DataFrame:
    """The answer of each sweep and condition, a row each, with metrics averaged over seeds.

    The tolerance and the objective default to each sweep's own. Where no search trial beats the
    reference, the row is the reference's and `no_dropout` is true.

    Example:
        >>> results = dropsweep.load_results("outputs/*")
        >>> winners = dropsweep.select_winner(results, tolerance=0.02)
        >>> winners[["sweep", "dropout1", "gap", "floor"]]
    """
    decisions = decide_each_condition(records_of_frame(results), tolerance, objective)
    header = list(results.columns)
    rows = []
    for decision in decisions:
        if decision.answer and decision.has_answer:
            rows.append(_row_of(decision, decision.answer, header))

    winners = pd.DataFrame(rows) if rows else _without_rows(decisions, header)
    return winners.astype({_FLOOR: float})


def _row_of(decision: Decision, answer: Summary, header: list[str]) -> dict[str, Any]:
    row: dict[str, Any] = {columns.SWEEP: str(answer.first.sweep)}
    for column in _columns_of(list(decision.condition), header):
        row[column] = answer.first.values.get(column, math.nan)
    row[columns.TRIAL] = answer.first.number
    for column in _columns_of(decision.keys, header):
        row[column] = answer.setting.get(columns.key_of_column(column), math.nan)
    for measure in _MEASURES:
        row[measure.name] = answer.metrics[measure]
    row[_FLOOR] = decision.floor.level
    row[_NO_DROPOUT] = decision.winner is None
    return row


def _without_rows(decisions: list[Decision], header: list[str]) -> pd.DataFrame:
    sites: dict[str, None] = {}
    for decision in decisions:
        sites.update(dict.fromkeys(_columns_of(decision.site_keys, header)))
    metrics = [measure.name for measure in _MEASURES]
    names = [columns.SWEEP, columns.TRIAL, *sites, *metrics, _FLOOR, _NO_DROPOUT]
    return pd.DataFrame([], columns=names)


def _columns_of(keys: list[str], header: list[str]) -> list[str]:
    """In the order in which the user's frame has them."""
    return [column for column in header if columns.key_of_column(column) in keys]
