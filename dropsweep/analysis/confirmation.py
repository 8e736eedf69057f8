"""What the fresh-seed re-runs say about the winner, and how much seeds alone move a result."""

import math
from dataclasses import dataclass

import pandas as pd
from scipy.special import stdtrit

from dropsweep.core.trial import Role
from dropsweep.core.winner import Decision

LEVEL = 0.95


@dataclass(frozen=True)
class Change:
    """Winner minus reference, over paired seeds."""

    reference: float
    winner: float
    low: float
    high: float

    @property
    def mean(self) -> float:
        return self.winner - self.reference

    @property
    def direction(self) -> int:
        """1 or -1 if the interval excludes zero, else 0."""
        return (self.low > 0) - (self.high < 0)


@dataclass(frozen=True)
class Confirmation:
    seeds: int
    broken_seeds: int  # on which the winner or the reference diverged or failed
    on_holdout: bool
    changes: dict[str, Change]  # of "gap", "loss" and "accuracy"


def _quantile(degrees: int) -> float:
    return float(stdtrit(degrees, (1 + LEVEL) / 2))


def confirm(decision: Decision) -> Confirmation | None:
    """None unless the winner and the reference both completed on two or more confirmation seeds."""
    if decision.winner is None or decision.reference is None:
        return None
    sides = [decision.confirmation_rows(role) for role in (Role.REFERENCE, Role.WINNER)]
    whole = [rows[rows["state"] == "complete"].drop_duplicates("seed").set_index("seed") for rows in sides]
    seeds = whole[0].index.intersection(whole[1].index)
    if len(seeds) < 2:
        return None
    on_holdout = bool(whole[1]["holdout_loss"].notna().all())
    split = "holdout" if on_holdout else "test"
    reference, winner = (
        pd.DataFrame(
            {
                "gap": rows[f"{split}_loss"] - rows["train_loss"],
                "loss": rows[f"{split}_loss"],
                "accuracy": rows[f"{split}_score"],
            }
        ).loc[seeds]
        for rows in whole
    )
    changes = {}
    for name, differences in (winner - reference).items():
        mean, margin = float(differences.mean()), _quantile(len(seeds) - 1) * float(differences.sem())
        changes[name] = Change(float(reference[name].mean()), float(winner[name].mean()), mean - margin, mean + margin)
    tried = len(set(sides[0]["seed"]) & set(sides[1]["seed"]))
    return Confirmation(len(seeds), tried - len(seeds), on_holdout, changes)


def seed_noise(decision: Decision, column: str) -> tuple[float, int]:
    """A column's standard deviation between seeds, pooled over settings, and its degrees of freedom."""
    rows = decision.rows[decision.rows["state"] == "complete"].drop_duplicates([*decision.settings, "seed"])
    groups = rows.groupby(decision.settings, dropna=False)[column]
    degrees = len(rows) - groups.ngroups
    squares = ((rows[column] - groups.transform("mean")) ** 2).sum()
    return (math.sqrt(squares / degrees) if degrees else math.nan), degrees


def ties(decision: Decision) -> pd.DataFrame:
    """The other candidates that seed noise alone could have put level with the answer."""
    column, _ = decision.objective.ranking
    deviation, degrees = seed_noise(decision, column)
    points, answer = decision.candidates, decision.answer
    if answer is None or not degrees:
        return points.iloc[:0]
    margin = _quantile(degrees) * deviation * (1 / points["seeds"] + 1 / answer["seeds"]) ** 0.5
    close = ((points[column] - answer[column]).abs() <= margin) & (points["trial"] != answer["trial"])
    return points[close]
