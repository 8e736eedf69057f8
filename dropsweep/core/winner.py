"""The winner rule: the one place that says which settings a table of results puts forward."""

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
    reference: pd.Series | None  # every site at 0, with the best of the other settings that were tried so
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
        return self.answer is not None and bool(len(self.points) or (searched == State.PRUNED).any())

    @property
    def reference_gap(self) -> float:
        return np.nan if self.reference is None else float(self.reference["gap"])

    @property
    def roles(self) -> dict[Role, pd.Series]:
        """The point in each role. One may have two; stopping early has the reference's settings."""
        points = {Role.REFERENCE: self.reference, Role.WINNER: self.winner, Role.BEST_LOSS: self.best_loss}
        if (self.rows["role"] == Role.EARLY_STOP).any():
            points[Role.EARLY_STOP] = self.reference
        return {role: point for role, point in points.items() if point is not None}

    def rows_of(self, point: pd.Series, phase: Phase) -> pd.DataFrame:
        """The rows of a phase that have the point's settings."""
        return _matching(self.rows[self.rows["phase"] == phase], point, self.settings)

    def confirmation_rows(self, role: Role) -> pd.DataFrame:
        """The latest row on each seed, in order of seed. Its `role` cell may name another role of the same point."""
        rows = self.rows_of(self.roles[role], Phase.CONFIRM).sort_values("trial")
        rows = rows[(rows["role"] == Role.EARLY_STOP) == (role == Role.EARLY_STOP)]
        return rows.drop_duplicates("seed", keep="last").sort_values("seed")

    def model_trial(self, role: Role) -> int:
        """The trial whose weights stand for a role: its first confirmation seed, never its luckiest."""
        rows = self.confirmation_rows(role)
        return int(next(iter(rows.loc[rows["state"] == State.COMPLETE, "trial"]), self.roles[role]["trial"]))


def decide(results: pd.DataFrame, tolerance: float | None = None, objective: str | None = None) -> list[Decision]:
    """One decision for each sweep and condition in a results frame, by default under the rule in its own columns."""
    decisions = []
    for _, rows in results.groupby("sweep", sort=False):
        varied = [name for name in rows if is_condition(name) and rows[name].nunique(dropna=False) > 1]
        for values, group in rows.groupby(varied, sort=False, dropna=False) if varied else [((), rows)]:
            decisions.append(decide_condition(group, dict(zip(varied, values, strict=True)), tolerance, objective))
    return decisions


def decide_records(records: list[Record], condition: dict[str, Any], rule: Row) -> Decision:
    """For the rows of one condition, of which there may be none yet. `rule` has the cells of RULE_KEYS."""
    rows = pd.DataFrame([record.row for record in records], columns=None if records else list(RESULTS))
    rows = rows.astype(dict.fromkeys(METRICS, "float64"))
    for name in filter(is_setting, rows):  # a row from a table has text where a new one has a number
        rows[name] = rows[name].map(canonical, na_action="ignore")
    return decide_condition(rows, condition, rule["objective.tolerance"], rule["objective.name"])


def decide_condition(
    rows: pd.DataFrame, condition: dict[str, Any], tolerance: float | None = None, objective: str | None = None
) -> Decision:
    tolerance = float(_stated(rows, "objective.tolerance", DEFAULT_TOLERANCE)) if tolerance is None else tolerance
    if not 0 <= tolerance <= 1:
        raise DropsweepError(f"The tolerance is a share of the score from 0 to 1, such as 0.01; got {tolerance}.")
    aim = _attainable(objective or _stated(rows, "objective.name", "gap"), rows)
    settings = [name for name in rows if is_setting(name) and rows[name].notna().any()]
    sites = _sites(rows, settings)
    points = _points(rows[rows["phase"] == Phase.SEARCH], settings)
    # A point that lacks a seed, or broke on one, would be judged on its luckier seeds alone.
    points = points[points.pop("whole") & (points["seeds"] == points["seeds"].max())].reset_index(drop=True)
    reference = _reference(rows[rows["phase"] == Phase.REFERENCE], settings, sites, aim)

    best = np.fmax(points["test_score"].nlargest(3).mean(), np.nan if reference is None else reference["test_score"])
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
    last = rows[column].dropna().tail(1) if column in rows else ()
    return next(iter(last), default)


def _attainable(name: str, rows: pd.DataFrame) -> Objective:
    """A training function need not give a train loss or a score."""
    if name not in OBJECTIVES:
        raise DropsweepError(f"Unknown objective '{name}'. Choose one of: {', '.join(OBJECTIVES)}.")
    objective, complete = OBJECTIVES[name], rows[rows["state"] == State.COMPLETE]
    needed = {*objective.columns, *["test_score"] * objective.has_floor}
    return OBJECTIVES["test_loss"] if len(complete) and complete[list(needed)].isna().all().any() else objective


def _sites(rows: pd.DataFrame, settings: list[str]) -> list[str]:
    named, fixed = (str(_stated(rows, key, "")).strip("[]").split(",") for key in ("sweep.sites", "sweep.fixed"))
    lowest = {key_of_column(name): min(rows[name].dropna().tolist(), key=str) for name in settings}
    return [column_of(key) for key in find_sites(lowest, named, fixed)]


def _has_dropout(rows: pd.DataFrame, sites: list[str]) -> pd.Series:
    return (rows[sites].fillna(0) != 0).any(axis=1)


def _points(rows: pd.DataFrame, settings: list[str]) -> pd.DataFrame:
    rows = rows.assign(whole=rows["state"] == State.COMPLETE)
    groups = rows.groupby(settings or ["sweep"], dropna=False, sort=False)
    points = groups[METRICS].mean()
    points["whole"], points["trial"], points["seeds"] = (
        groups["whole"].all(),
        groups["trial"].min(),
        groups["seed"].nunique(),
    )
    return points.reset_index().sort_values("trial")


def _best(points: pd.DataFrame, column: str, sign: int) -> pd.Series | None:
    return points.iloc[[(sign * points[column]).argmin()]].astype(object).iloc[0] if len(points) else None


def _reference(rows: pd.DataFrame, settings: list[str], sites: list[str], objective: Objective) -> pd.Series | None:
    rows = rows[(rows["state"] == State.COMPLETE) & ~_has_dropout(rows, sites)]
    points = _points(rows, settings).drop(columns="whole")
    if len(points) > 1:
        # Only the best gets more seeds, so they are compared on the seeds that all have.
        shared = rows[rows.groupby("seed")["seed"].transform("size") >= len(points)]
        if (best := _best(_points(shared, settings), *objective.quality)) is not None:
            points = _matching(points, best, settings)
    return _best(points, *objective.quality)


def _matching(rows: pd.DataFrame, point: pd.Series, settings: list[str]) -> pd.DataFrame:
    ours, wanted = rows[settings], point[settings]
    return rows[((ours == wanted) | (ours.isna() & wanted.isna())).all(axis=1)]


def _beats(point: pd.Series, reference: pd.Series, objective: Objective, floor: Floor) -> bool:
    if objective.has_floor and floor.excludes(reference["test_score"]):
        return True  # a reference below the floor may owe its small gap to having learned less
    column, sign = objective.ranking
    return bool(sign * point[column] < sign * reference[column])


def _on_front(points: pd.DataFrame) -> pd.Series:
    ordered = points.sort_values(["gap", "test_score"], ascending=[True, False])["test_score"]
    return ordered > ordered.cummax().shift(fill_value=-np.inf)
