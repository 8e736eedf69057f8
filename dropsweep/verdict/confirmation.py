"""What the runs on fresh seeds say about each candidate, beside the reference."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from dropsweep.core.trial import Examples, Phase, Role, State
from dropsweep.core.winner import Decision
from dropsweep.verdict.intervals import Change, Runs, loss_change, score_change

ExamplesOf = Callable[[int], Examples]  # by trial


class Measure(StrEnum):
    GAP = "gap"
    LOSS = "loss"
    SCORE = "score"


@dataclass(frozen=True)
class Comparison:
    """One candidate against the reference, on the seeds on which both completed."""

    roles: tuple[Role, ...]  # one set of runs may serve two
    changes: dict[Measure, Change]  # of the measures that the trials have
    on_holdout: set[Measure]  # the others are of the test split
    classes: np.ndarray | None  # of the examples
    broken_seeds: int  # on which either side diverged or failed
    diverged: bool  # the candidate itself, on some seed


def compare(decision: Decision, examples_of: ExamplesOf) -> list[Comparison]:
    """The candidates that completed beside the reference on two or more seeds."""
    if Role.REFERENCE not in decision.roles:
        return []
    examples_of = functools.cache(examples_of)
    rows = {role: decision.confirmation_rows(role).set_index("seed") for role in decision.roles}
    reference = rows.pop(Role.REFERENCE)
    served: dict[tuple[int, ...], list[Role]] = {}
    for role in rows:
        served.setdefault(tuple(rows[role]["trial"]), []).append(role)
    found = (
        _compare(tuple(roles), reference, rows[roles[0]], examples_of) for roles in served.values()
    )
    return [comparison for comparison in found if comparison]


def _compare(
    roles: tuple[Role, ...],
    reference: pd.DataFrame,
    candidate: pd.DataFrame,
    examples_of: ExamplesOf,
) -> Comparison | None:
    whole = [rows[rows["state"] == State.COMPLETE] for rows in (reference, candidate)]
    seeds = whole[0].index.intersection(whole[1].index)
    if len(seeds) < 2:
        return None
    both = pd.concat([rows.loc[seeds] for rows in whole])
    examples = [examples_of(trial) for trial in both["trial"]]
    classes, on_holdout = examples[0].classes, set()
    changes: dict[Measure, Change] = {}
    for measure in Measure:
        name = Measure.LOSS if measure == Measure.GAP else measure
        held = both[f"holdout_{name}"].notna()
        cells = both[f"{'holdout' if held.all() else 'test'}_{name}"]
        cells = cells - both["train_loss"] if measure == Measure.GAP else cells
        if not np.isfinite(cells).all():
            continue
        arrays = (
            _stacked([getattr(each, name) for each in examples]) if held.nunique() == 1 else None
        )
        halves = (slice(len(seeds)), slice(len(seeds), None))
        before, after = (
            Runs(cells.to_numpy()[half], None if arrays is None else arrays[half])
            for half in halves
        )
        if measure == Measure.SCORE:
            changes[measure] = score_change(before, after, examples[0].groups)
        else:
            changes[measure] = loss_change(
                before, after, examples[0].groups, cross_entropy=classes is not None
            )
        on_holdout |= {measure} if held.all() else set()
    if Measure.LOSS not in changes:
        return None
    broken = len(reference.index.intersection(candidate.index)) - len(seeds)
    return Comparison(
        roles, changes, on_holdout, classes, broken, State.DIVERGED in set(candidate["state"])
    )


def _stacked(arrays: list[np.ndarray | None]) -> np.ndarray | None:
    """None unless every trial has a finite value for each of the same examples."""
    if len({None if array is None else array.shape for array in arrays}) > 1 or arrays[0] is None:
        return None
    stacked = np.array(arrays, dtype=np.float64).reshape(len(arrays), -1)
    return stacked if stacked.size and np.isfinite(stacked).all() else None


def holdout_looks(decision: Decision) -> int:
    """How many rounds of search were each followed by new candidates on the holdout."""
    rows = decision.rows.sort_values("trial")
    searched_so_far = (rows["phase"] == Phase.SEARCH).cumsum()
    has_dropout = (rows[decision.sites].fillna(0) != 0).any(axis=1)
    return searched_so_far[
        (rows["phase"] == Phase.CONFIRM) & has_dropout & rows["holdout_loss"].notna()
    ].nunique()
