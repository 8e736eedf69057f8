"""The winner rule: the one place that says which trial answers "how much dropout?"."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dropsweep.errors import DropsweepError
from dropsweep.results.columns import RATES, is_condition, is_setting
from dropsweep.results.objectives import OBJECTIVES

DEFAULT_TOLERANCE = 0.01
METRICS = ["train_loss", "test_loss", "gap", "train_acc", "test_acc"]
# Accuracies are ratios of counts, so a trial can sit exactly on the floor; rounding must not drop it.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Decision:
    """The rule applied to one condition of one sweep.

    A point is a setting averaged over its seeds: its settings, METRICS, `trial` (its first row), `seeds`,
    and, for search points, `eligible` and `pareto`.
    """

    sweep: str
    condition: dict[str, Any]  # only the data.* columns that vary within the sweep
    objective: str
    tolerance: float
    rows: pd.DataFrame
    settings: list[str]
    floor: float  # NaN until something has completed
    reference: pd.Series | None
    points: pd.DataFrame  # the search points that completed on every seed
    winner: pd.Series | None  # None if no search point beats the reference

    @property
    def answer(self) -> pd.Series | None:
        """The winner, or the reference if the answer is "no dropout"."""
        return self.reference if self.winner is None else self.winner

    @property
    def has_answer(self) -> bool:
        """A reference wins against trials that completed or were pruned, not against ones that broke."""
        searched = self.rows.loc[self.rows["phase"] == "search", "state"]
        return self.answer is not None and bool(len(self.points) or (searched == "pruned").any())

    @property
    def candidates(self) -> pd.DataFrame:
        return _candidates(self.points, self.objective)

    @property
    def reference_gap(self) -> float:
        return np.nan if self.reference is None else float(self.reference["gap"])

    def rows_of(self, point: pd.Series, phase: str) -> pd.DataFrame:
        """The rows of a phase that have the point's settings."""
        rows = self.rows[self.rows["phase"] == phase]
        ours, wanted = rows[self.settings], point[self.settings]
        return rows[((ours == wanted) | (ours.isna() & wanted.isna())).all(axis=1)]


def decide(results: pd.DataFrame, tolerance: float = DEFAULT_TOLERANCE, objective: str = "gap") -> list[Decision]:
    """One decision for each sweep and condition in a results frame."""
    if objective not in OBJECTIVES:
        raise DropsweepError(f"Unknown objective '{objective}'. Choose one of: {', '.join(OBJECTIVES)}.")
    if not 0 <= tolerance <= 1:
        raise DropsweepError(f"The tolerance is a share of accuracy from 0 to 1, such as 0.01; got {tolerance}.")
    decisions = []
    for sweep, rows in results.groupby("sweep", sort=False):
        varied = [name for name in rows if is_condition(name) and rows[name].nunique(dropna=False) > 1]
        for values, group in rows.groupby(varied, sort=False, dropna=False) if varied else [((), rows)]:
            condition = dict(zip(varied, values, strict=True))
            decisions.append(decide_condition(group, tolerance, objective, str(sweep), condition))
    return decisions


def decide_condition(
    rows: pd.DataFrame, tolerance: float, objective: str, sweep: str, condition: dict[str, Any]
) -> Decision:
    settings = [name for name in rows if is_setting(name) and (name in RATES or rows[name].notna().any())]
    phase, complete = rows["phase"], rows["state"] == "complete"
    references = _points(rows[(phase == "reference") & complete], settings)
    reference = references.astype(object).iloc[0] if len(references) else None
    points = _points(rows[phase == "search"], settings)

    best_three = points["test_acc"].nlargest(3).mean()
    floor = float(np.fmax(best_three, np.nan if reference is None else reference["test_acc"])) - tolerance
    points["eligible"] = points["test_acc"] >= floor - ROUNDING
    points["pareto"] = _on_front(points)

    column, sign = OBJECTIVES[objective].ranking
    candidates = _candidates(points, objective)
    winner = None
    if len(candidates):
        winner = candidates.iloc[[(sign * candidates[column]).argmin()]].astype(object).iloc[0]
        if reference is not None and not _beats(winner, reference, settings, objective, floor):
            winner = None
    return Decision(sweep, condition, objective, tolerance, rows, settings, floor, reference, points, winner)


def _candidates(points: pd.DataFrame, objective: str) -> pd.DataFrame:
    return points[points["eligible"]] if OBJECTIVES[objective].has_floor else points


def _beats(point: pd.Series, reference: pd.Series, settings: list[str], objective: str, floor: float) -> bool:
    if point[settings].equals(reference[settings]):
        return False  # a grid's own no-dropout cell can only differ by the luck of its seed
    if OBJECTIVES[objective].has_floor and reference["test_acc"] < floor - ROUNDING:
        return True  # a reference below the floor may owe its small gap to having learned less
    column, sign = OBJECTIVES[objective].ranking
    return bool(sign * point[column] < sign * reference[column])


def _points(rows: pd.DataFrame, settings: list[str]) -> pd.DataFrame:
    groups = rows.assign(whole=rows["state"] == "complete").groupby(settings, dropna=False, sort=False)
    points = groups[[*METRICS, "whole"]].mean()
    points["trial"] = groups["trial"].min()
    points["seeds"] = groups["seed"].nunique()
    # A point that lacks a seed, or broke on one, would be judged on its luckier seeds alone.
    whole = (points.pop("whole") == 1) & (points["seeds"] == points["seeds"].max())
    return points[whole].reset_index().sort_values("trial", ignore_index=True)


def _on_front(points: pd.DataFrame) -> pd.Series:
    ordered = points.sort_values(["gap", "test_acc"], ascending=[True, False])["test_acc"]
    return ordered > ordered.cummax().shift(fill_value=-1.0)


def select_winner(results: pd.DataFrame, tolerance: float = DEFAULT_TOLERANCE, objective: str = "gap") -> pd.DataFrame:
    """The answer of each sweep and condition, a row each, with metrics averaged over seeds.

    Where no search trial beats the reference, the row is the reference's and `no_dropout` is true.
    """
    answers = [
        {"sweep": decision.sweep, **decision.condition, **answer[["trial", *decision.settings, *METRICS]]}
        | {"floor": decision.floor, "no_dropout": decision.winner is None}
        for decision in decide(results, tolerance, objective)
        if (answer := decision.answer) is not None and decision.has_answer
    ]
    return (
        pd.DataFrame(answers)
        if answers
        else pd.DataFrame(columns=["sweep", "trial", *RATES, *METRICS, "floor", "no_dropout"])
    )
