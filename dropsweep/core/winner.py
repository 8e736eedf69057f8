"""The winner rule: the one place that says which settings a table of results puts forward."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dropsweep.core.columns import RESULTS, column_of, is_condition, is_setting, key_of_column
from dropsweep.core.floor import Floor
from dropsweep.core.objectives import OBJECTIVES, Objective
from dropsweep.core.scores import SCORES, Score
from dropsweep.core.sites import find_sites
from dropsweep.core.trial import Phase, Record, Role, Row, State
from dropsweep.core.values import canonical
from dropsweep.errors import DropsweepError

DEFAULT_TOLERANCE = 0.01
METRICS = ["train_loss", "test_loss", "gap", "train_acc", "test_acc", "train_score", "test_score"]


@dataclass(frozen=True)
class Decision:
    """The rule applied to one condition of one sweep.

    A point is a setting averaged over its seeds: its settings, METRICS, `trial` (its first row), `seeds`,
    and, for search points, `eligible` and `pareto`.
    """

    sweep: str
    condition: dict[str, Any]  # only the data.* columns that vary within the sweep
    objective: Objective
    tolerance: float
    score: Score | None  # None for a training function, whose score, if it has one, is its own
    rows: pd.DataFrame
    settings: list[str]  # columns
    sites: list[str]  # those of the settings that are dropout rates, searched or not
    floor: Floor
    reference: (
        pd.Series | None
    )  # every site at 0, with the best of the other settings that were tried so
    points: pd.DataFrame  # the search points that completed on every seed
    candidates: pd.DataFrame  # those of them that may win
    winner: pd.Series | None  # None if no search point beats the reference
    best_loss: pd.Series | None  # the lowest test loss with dropout

    @property
    def answer(self) -> pd.Series | None:
        """The winner, or the reference if the answer is "no dropout"."""
        return self.reference if self.winner is None else self.winner

    @property
    def has_answer(self) -> bool:
        """A reference wins against trials that completed or were pruned, not against ones that broke."""
        searched = self.rows.loc[self.rows["phase"] == Phase.SEARCH, "state"]
        return self.answer is not None and bool(
            len(self.points) or (searched == State.PRUNED).any()
        )

    @property
    def reference_gap(self) -> float:
        return np.nan if self.reference is None else float(self.reference["gap"])

    @property
    def roles(self) -> dict[Role, pd.Series]:
        """The point in each role. One may have two; stopping early has the reference's settings."""
        points = {
            Role.REFERENCE: self.reference,
            Role.WINNER: self.winner,
            Role.BEST_LOSS: self.best_loss,
        }
        if (self.rows["role"] == Role.EARLY_STOP).any():
            points[Role.EARLY_STOP] = self.reference
        return {role: point for role, point in points.items() if point is not None}

    def rows_of(self, point: pd.Series, phase: Phase) -> pd.DataFrame:
        """The rows of a phase that have the point's settings."""
        matches = self.rows["phase"].to_numpy() == phase
        for name in self.settings:
            cells = self.rows[name].to_numpy()
            matches &= pd.isna(cells) if pd.isna(point[name]) else cells == point[name]
        return self.rows[matches]

    def confirmation_rows(self, role: Role) -> pd.DataFrame:
        """The latest row on each seed, in order of seed. Its `role` cell may name another role of the same point."""
        rows = self.rows_of(self.roles[role], Phase.CONFIRM).sort_values("trial")
        rows = rows[(rows["role"] == Role.EARLY_STOP) == (role == Role.EARLY_STOP)]
        return rows.drop_duplicates("seed", keep="last").sort_values("seed")

    def model_trial(self, role: Role) -> int:
        """The trial whose weights stand for a role: its first confirmation seed, never its luckiest."""
        rows = self.confirmation_rows(role)
        return int(
            next(
                iter(rows.loc[rows["state"] == State.COMPLETE, "trial"]), self.roles[role]["trial"]
            )
        )


def decide(
    results: pd.DataFrame, tolerance: float | None = None, objective: str | None = None
) -> list[Decision]:
    """One decision for each sweep and condition in a results frame, by default under the rule in its own columns."""
    decisions = []
    for _, rows in results.groupby("sweep", sort=False):
        varied = [
            name for name in rows if is_condition(name) and rows[name].nunique(dropna=False) > 1
        ]
        for values, group in (
            rows.groupby(varied, sort=False, dropna=False) if varied else [((), rows)]
        ):
            decisions.append(
                decide_condition(
                    group, dict(zip(varied, values, strict=True)), tolerance, objective
                )
            )
    return decisions


def decide_records(records: list[Record], condition: dict[str, Any], rule: Row) -> Decision:
    """For the rows of one condition, of which there may be none yet. `rule` has the cells of RULE_KEYS."""
    names = dict.fromkeys(name for record in records for name in record.row) or RESULTS
    columns: dict[str, Any] = {name: [record.row.get(name) for record in records] for name in names}
    columns |= {name: np.array(columns[name], float) for name in METRICS}
    for name in filter(
        is_setting, names
    ):  # a row from a table has text where a new one has a number
        columns[name] = [None if pd.isna(cell) else canonical(cell) for cell in columns[name]]
    rows = pd.DataFrame(columns)
    return decide_condition(rows, condition, rule["objective.tolerance"], rule["objective.name"])


def decide_condition(
    rows: pd.DataFrame,
    condition: dict[str, Any],
    tolerance: float | None = None,
    objective: str | None = None,
) -> Decision:
    tolerance = (
        float(_stated(rows, "objective.tolerance", DEFAULT_TOLERANCE))
        if tolerance is None
        else tolerance
    )
    if not 0 <= tolerance <= 1:
        raise DropsweepError(
            f"The tolerance is a share of the score from 0 to 1, such as 0.01; got {tolerance}."
        )
    aim = _attainable(objective or _stated(rows, "objective.name", "gap"), rows)
    settings = [name for name in rows if is_setting(name) and pd.notna(rows[name].to_numpy()).any()]
    sites = _sites(rows, settings)
    phases = rows["phase"].to_numpy()
    searched = _points(rows, phases == Phase.SEARCH, settings)
    # A point that lacks a seed, or broke on one, would be judged on its luckier seeds alone.
    most = max((point["seeds"] for point in searched), default=0)
    points = _frame(
        [point for point in searched if point["whole"] and point["seeds"] == most], rows, settings
    )
    reference = _reference(
        rows, (phases == Phase.REFERENCE) & ~_has_dropout(rows, sites), settings, aim
    )

    best = np.fmax(
        points["test_score"].nlargest(3).mean(),
        np.nan if reference is None else reference["test_score"],
    )
    floor = Floor(None if np.isnan(best) else float(best) - tolerance)
    points["eligible"] = ~floor.excludes(points["test_score"])
    points["pareto"] = _on_front(points)

    # A grid's own cell without dropout could beat the reference only by the luck of its seed.
    rivals = points if reference is None else points[_has_dropout(points, sites)]
    candidates = rivals[rivals["eligible"]] if aim.has_floor else rivals
    winner = _best(candidates, *aim.ranking)
    if winner is not None and reference is not None and not _beats(winner, reference, aim, floor):
        winner = None
    return Decision(
        str(_stated(rows, "sweep", "")), condition, aim, tolerance, SCORES.get(_stated(rows, "objective.score", "")),
        rows, settings, sites, floor, reference, points, candidates, winner, _best(rivals, "test_loss", 1),
    )  # fmt: skip


def _stated(rows: pd.DataFrame, column: str, default: Any) -> Any:
    return (
        next((cell for cell in reversed(rows[column].tolist()) if pd.notna(cell)), default)
        if column in rows
        else default
    )


def _attainable(name: str, rows: pd.DataFrame) -> Objective:
    """A training function need not give a train loss or a score."""
    if name not in OBJECTIVES:
        raise DropsweepError(f"Unknown objective '{name}'. Choose one of: {', '.join(OBJECTIVES)}.")
    objective, complete = OBJECTIVES[name], rows["state"].to_numpy() == State.COMPLETE
    needed = {*objective.columns, *["test_score"] * objective.has_floor}
    is_lacking = complete.any() and any(
        pd.isna(rows[column].to_numpy()[complete]).all() for column in needed
    )
    return OBJECTIVES["test_loss"] if is_lacking else objective


def _sites(rows: pd.DataFrame, settings: list[str]) -> list[str]:
    named, fixed = (
        str(_stated(rows, key, "")).strip("[]").split(",") for key in ("sweep.sites", "sweep.fixed")
    )
    lowest = {
        key_of_column(name): min(filter(pd.notna, rows[name].unique().tolist()), key=str)
        for name in settings
    }
    return [column_of(key) for key in find_sites(lowest, named, fixed)]


def _has_dropout(rows: pd.DataFrame, sites: list[str]) -> np.ndarray:
    return (
        sum((np.nan_to_num(rows[site].to_numpy(float)) != 0 for site in sites), np.zeros(len(rows)))
        > 0
    )


def _points(rows: pd.DataFrame, chosen: np.ndarray, settings: list[str]) -> list[Row]:
    """Grouped by hand: a sweep decides after every trial, and pandas' groupby would cost more than a small trial."""
    cells = {
        name: rows[name].to_numpy()[chosen].tolist()
        for name in (*settings, *METRICS, "state", "trial", "seed")
    }
    groups: dict[Any, list[int]] = {}
    for index in range(len(cells["trial"])):
        groups.setdefault(tuple(repr(cells[name][index]) for name in settings), []).append(index)
    points = [
        {name: cells[name][members[0]] for name in settings}
        | {
            name: math.fsum(cells[name][index] for index in members) / len(members)
            for name in METRICS
        }
        | {"trial": min(cells["trial"][index] for index in members)}
        | {"seeds": len({cells["seed"][index] for index in members})}
        | {"whole": all(cells["state"][index] == State.COMPLETE for index in members)}
        for members in groups.values()
    ]
    return sorted(points, key=lambda point: point["trial"])


def _frame(points: list[Row], rows: pd.DataFrame, settings: list[str]) -> pd.DataFrame:
    kinds = (
        {name: rows[name].dtype for name in settings}
        | dict.fromkeys(METRICS, float)
        | {"trial": int, "seeds": int}
    )
    return pd.DataFrame(
        {
            name: pd.Series([point[name] for point in points], dtype=kind)
            for name, kind in kinds.items()
        }
    )


def _best(points: pd.DataFrame, column: str, sign: int) -> pd.Series | None:
    if not len(points):
        return None
    return pd.Series(
        points.to_numpy(object)[(sign * points[column]).argmin()], points.columns, object
    )


def _reference(
    rows: pd.DataFrame, chosen: np.ndarray, settings: list[str], objective: Objective
) -> pd.Series | None:
    chosen, seeds = chosen & (rows["state"].to_numpy() == State.COMPLETE), rows["seed"].to_numpy()
    points, (column, sign) = _points(rows, chosen, settings), objective.quality
    if not points:
        return None
    # Only the best gets more seeds, so they are compared on the seeds that all have.
    shared = [
        seed for seed, count in Counter(seeds[chosen].tolist()).items() if count >= len(points)
    ]
    best = min(
        _points(rows, chosen & np.isin(seeds, shared), settings) or points,
        key=lambda each: sign * each[column],
    )
    point = next(
        point for point in points if all(repr(point[name]) == repr(best[name]) for name in settings)
    )
    return pd.Series(
        {name: value for name, value in point.items() if name != "whole"}, dtype=object
    )


def _beats(point: pd.Series, reference: pd.Series, objective: Objective, floor: Floor) -> bool:
    if objective.has_floor and floor.excludes(reference["test_score"]):
        return True  # a reference below the floor may owe its small gap to having learned less
    column, sign = objective.ranking
    return bool(sign * point[column] < sign * reference[column])


def _on_front(points: pd.DataFrame) -> np.ndarray:
    scores = points["test_score"].to_numpy()
    order, on_front = np.lexsort([-scores, points["gap"].to_numpy()]), np.zeros(len(points), bool)
    on_front[order] = scores[order] > np.maximum.accumulate([-np.inf, *scores[order]])[:-1]
    return on_front
