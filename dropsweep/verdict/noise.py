"""How much seeds alone move a result on the test split."""

import math

import pandas as pd

from dropsweep.core.trial import Role, State
from dropsweep.core.winner import Decision
from dropsweep.verdict.intervals import quantile


def seed_noise(decision: Decision, column: str) -> tuple[float, int]:
    """A column's standard deviation between seeds, pooled over settings, and its degrees of freedom."""
    rows, settings = decision.rows, decision.settings or ["sweep"]
    rows = rows[
        (rows["state"] == State.COMPLETE) & (rows["role"] != Role.EARLY_STOP) & rows[column].notna()
    ]
    rows = rows.drop_duplicates([*settings, "seed"])
    groups = rows.groupby(settings, dropna=False)[column]
    degrees = len(rows) - groups.ngroups
    squares = ((rows[column] - groups.transform("mean")) ** 2).sum()
    return (math.sqrt(squares / degrees) if degrees else math.nan), degrees


def ties(decision: Decision) -> pd.DataFrame:
    """The other candidates that seed noise alone could have put level with the search's answer."""
    column, _ = decision.objective.ranking
    deviation, degrees = seed_noise(decision, column)
    points, answer = decision.candidates, decision.answer
    if answer is None or not degrees:
        return points.iloc[:0]
    margin = quantile(degrees) * deviation * (1 / points["seeds"] + 1 / answer["seeds"]) ** 0.5
    close = ((points[column] - answer[column]).abs() <= margin) & (
        points["trial"] != answer["trial"]
    )
    return points[close]
