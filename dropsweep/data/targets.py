"""Whether a target holds classes or quantities, and what its classes are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dropsweep.data.readers.numbers import MAX_DISTINCT_VALUES
from dropsweep.data.wording import listed
from dropsweep.errors import DropsweepError

MIN_CLASS_ROWS = 5


@dataclass
class Target:
    values: np.ndarray  # class numbers, or quantities in the user's units
    labels: list[Any]  # what each class number stands for; none for regression
    notes: list[str]
    min_rows: int = 2  # a smaller class is too small to give the test split a share

    @property
    def classes(self) -> list[str]:
        return _names(self.labels)

    @property
    def strata(self) -> np.ndarray:
        return self.values if self.labels else np.zeros(len(self.values), np.int64)


def _names(labels: list[Any]) -> list[str]:
    return [f"{label:.15g}" if isinstance(label, float) else str(label) for label in labels]


def read_target(values: np.ndarray, given: np.ndarray | None, task: str, what: str) -> Target:
    """`given` marks test examples that the user set apart. Their labels decide nothing."""
    if (missing := pd.isna(values)).any():
        raise DropsweepError(f"{what} is missing for example {missing.argmax() + 1}.")
    known = values if given is None else values[~given]
    numeric = values.dtype.kind in "fiu"
    if numeric and np.isinf(values).any():
        raise DropsweepError(f"{what} is infinite for example {np.isinf(values).argmax() + 1}.")
    if task == "regression" and not numeric:
        raise DropsweepError(
            f"data.task=regression needs numbers. {what} has values like '{values[0]}'."
        )
    if task == "regression" or (task == "auto" and numeric and _are_quantities(known)):
        if known.min() == known.max():
            raise DropsweepError(f"{what} is always {known[0]:g}, so there is nothing to predict.")
        note = f"regression on values from {known.min():.6g} to {known.max():.6g}"
        return Target(
            values.astype(np.float64), [], [note + "; data.task=classification makes them classes"]
        )
    return _classes(values, given, task, what)


def _are_quantities(values: np.ndarray) -> bool:
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= MAX_DISTINCT_VALUES:
        return len(distinct) > MIN_CLASS_ROWS and bool(np.median(counts) < 2)
    if (distinct % 1).any():
        return True
    rare, thin = (counts < MIN_CLASS_ROWS).sum(), np.median(counts) < 2 * MIN_CLASS_ROWS
    span = float(distinct[-1]) - float(distinct[0]) + 1
    if distinct[0] in (0, 1) and span == len(
        distinct
    ):  # as class numbers count, but also as counts do
        return bool(rare > 2 or (thin and counts.min() < counts.max()))
    return bool(
        thin or rare or (distinct[0] not in (0, 1) and span < 2 * len(distinct))
    )  # a run, like ages


def _classes(values: np.ndarray, given: np.ndarray | None, task: str, what: str) -> Target:
    codes, distinct = pd.factorize(
        values.astype(str) if values.dtype.kind in "SMm" else values, sort=True
    )
    numeric = distinct.dtype.kind in "fiu"
    labels = (
        [int(value) for value in distinct]
        if numeric and not (distinct % 1).any()
        else distinct.tolist()
    )
    names = np.array([f"'{name}'" for name in _names(labels)])
    if len(labels) < 2:
        raise DropsweepError(f"{what} has only one class, {names[0]}. At least two are needed.")
    way_back = "; data.task=regression predicts them as quantities" * (
        numeric and len(labels) > 2 and task == "auto"
    )
    target = Target(
        codes.astype(np.int64), labels, [f"classes: {listed(_names(labels))}{way_back}"]
    )

    counts = np.bincount(codes if given is None else codes[~given], minlength=len(labels))
    if given is not None:
        if not counts.all():
            raise DropsweepError(
                f"{what} has classes in the test data only: {listed(names[counts == 0].tolist(), 10)}.\n"
                f"  training: {listed(names[counts > 0].tolist(), 10)}\n"
                f"  test:     {listed(names[np.unique(codes[given])].tolist(), 10)}\n"
                "Spell the labels alike in both, or remove those examples."
            )
        return target
    target.min_rows = MIN_CLASS_ROWS if task == "auto" or _can_split(counts, MIN_CLASS_ROWS) else 2
    if not _can_split(counts, target.min_rows):
        rare = [
            f"{names[index]} ({counts[index]})"
            for index in np.flatnonzero(counts < target.min_rows)
        ]
        raise DropsweepError(
            f"{what} has classes with too few rows to split: {listed(rare, 5)}. Two or more classes, with most of "
            f"the rows between them, need {target.min_rows} each. Merge classes, or choose another target."
        )
    return target


def _can_split(counts: np.ndarray, min_rows: int) -> bool:
    enough = counts[counts >= min_rows]
    return len(enough) >= 2 and 2 * enough.sum() >= counts.sum()
