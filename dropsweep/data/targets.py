"""Whether a target holds classes or quantities, and what its classes are."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dropsweep.data.readers.numbers import MAX_DISTINCT_VALUES
from dropsweep.data.wording import listed
from dropsweep.errors import DropsweepError

MIN_CLASS_ROWS = 5
_FEWEST_ROWS_TO_SPLIT = 2
# Values that count up from 0 or 1 are still class numbers if no more than this many are rare.
_MAX_RARE_CLASSES = 2
# So few numbers are grades or codes, whatever their spacing.
_MAX_GRADES = 10
# Fewer classes could thin out towards the last by chance, as counts do.
_MIN_DISTINCT_COUNTS = 7
# The highest third of a count's values has at most this share of the rows.
_TAIL_SHARE = 0.05


@dataclass
class TargetValues:
    """What is to be predicted for each example.

    Attributes:
        values: Class numbers, or quantities in the user's units.
        labels: What each class number stands for. Regression has none.
        notes: How the target was read, for the user.
        min_rows: A class with fewer rows is too small to give the test split a share.
    """

    values: np.ndarray
    labels: list[Any]
    notes: list[str]
    min_rows: int = _FEWEST_ROWS_TO_SPLIT

    @property
    def classes(self) -> list[str]:
        """The labels as text."""
        return [_class_name(label) for label in self.labels]

    @property
    def strata(self) -> np.ndarray:
        """The class of each example. For regression, all examples form one stratum."""
        if self.labels:
            return self.values
        return np.zeros(len(self.values), np.int64)


def read_target(
    values: np.ndarray,
    given_test: np.ndarray | None,
    task: str,
    what: str,
    may_be_counts: bool = True,
) -> TargetValues:
    """Take the values for classes or for quantities, as `task` says or as they look.

    `given_test` marks the test examples that the user set apart, whose labels decide nothing.
    `what` names the target in messages.
    """
    _require_finite(values, what)
    known = values if given_test is None else values[~given_test]
    if task == "regression":
        return _quantities(values, known, what)
    if task == "auto" and _is_numeric(values) and _are_quantities(known, may_be_counts):
        return _quantities(values, known, what)

    target = _classes(values, task, what)
    if given_test is None:
        target.min_rows = _min_class_rows(target, task, what)
    else:
        _require_every_class_in_training(target, given_test, what)
    return target


def _is_numeric(values: np.ndarray) -> bool:
    return values.dtype.kind in "fiu"


def _are_whole(numbers: np.ndarray) -> bool:
    return not (numbers % 1).any()


def _class_name(label: Any) -> str:
    return f"{label:.15g}" if isinstance(label, float) else str(label)


def _require_finite(values: np.ndarray, what: str) -> None:
    is_missing = pd.isna(values)
    if is_missing.any():
        raise DropsweepError(f"{what} is missing for example {is_missing.argmax() + 1}.")
    if not _is_numeric(values):
        return
    is_infinite = np.isinf(values)
    if is_infinite.any():
        raise DropsweepError(f"{what} is infinite for example {is_infinite.argmax() + 1}.")


def _are_quantities(values: np.ndarray, may_be_counts: bool) -> bool:
    """Whether numbers look like measurements or counts, rather than the names of classes."""
    distinct, counts = np.unique(values, return_counts=True)
    usual_count = float(np.median(counts))
    if len(distinct) <= MIN_CLASS_ROWS:
        return False
    if may_be_counts and _are_counts(distinct, counts):
        return True
    if len(distinct) > _MAX_GRADES and _lie_on_a_scale(distinct):
        return True
    if len(distinct) <= MAX_DISTINCT_VALUES:
        hardly_repeat = usual_count < 2
        return hardly_repeat

    n_rare = int((counts < MIN_CLASS_ROWS).sum())
    are_thin = usual_count < 2 * MIN_CLASS_ROWS
    span = float(distinct[-1]) - float(distinct[0]) + 1
    start_like_classes = distinct[0] in (0, 1)
    if start_like_classes and span == len(distinct):
        # Class numbers run like this, but so do counts of things. Those are spread less evenly.
        are_uneven = bool(counts.min() < counts.max())
        return n_rare > _MAX_RARE_CLASSES or (are_thin and are_uneven)
    return are_thin or n_rare > 0


def _are_counts(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Whether whole numbers from 0 or 1 have one peak, and then thin out into a long tail."""
    if len(distinct) < _MIN_DISTINCT_COUNTS or distinct[0] not in (0, 1):
        return False
    tail = counts[-(len(counts) // 3) :]
    if tail.sum() > _TAIL_SHARE * counts.sum():
        return False

    # The root of a count has a standard error of a half, so a step of 2 is beyond chance.
    steps = np.diff(np.sqrt(counts))
    peak = counts.argmax()
    dips_before_the_peak = (steps[:peak] < -2).any()
    rises_after_it = (steps[peak:] > 2).any()
    return not dips_before_the_peak and not rises_after_it


def _lie_on_a_scale(distinct: np.ndarray) -> bool:
    """Whether numbers are spaced as prices or ages are. Codes for classes lie anywhere."""
    if not _are_whole(distinct):
        return True
    gaps = [int(gap) for gap in np.diff(distinct.astype(np.float64))]
    if math.gcd(*gaps) > 1:
        return True
    leave_few_gaps = sum(gaps) + 1 < 2 * len(distinct)
    return leave_few_gaps and distinct[0] not in (0, 1)


def _quantities(values: np.ndarray, known: np.ndarray, what: str) -> TargetValues:
    if not _is_numeric(values):
        raise DropsweepError(
            f"data.task=regression needs numbers. {what} has values like '{values[0]}'."
        )
    lowest = known.min()
    highest = known.max()
    if lowest == highest:
        raise DropsweepError(f"{what} is always {known[0]:g}, so there is nothing to predict.")
    note = (
        f"regression on values from {lowest:.6g} to {highest:.6g}; "
        "data.task=classification makes them classes"
    )
    return TargetValues(values=values.astype(np.float64), labels=[], notes=[note])


def _classes(values: np.ndarray, task: str, what: str) -> TargetValues:
    if values.dtype.kind in "SMm":  # bytes, dates and durations
        values = values.astype(str)
    codes, distinct = pd.factorize(values, sort=True)
    labels = distinct.tolist()
    if _is_numeric(distinct) and _are_whole(distinct):
        labels = [int(label) for label in labels]

    names = [_class_name(label) for label in labels]
    if len(names) < 2:
        raise DropsweepError(f"{what} has only one class, '{names[0]}'. At least two are needed.")
    note = f"classes: {listed(names)}"
    if task == "auto" and _is_numeric(distinct) and len(labels) > 2:
        note += "; data.task=regression predicts them as quantities"
    return TargetValues(values=codes.astype(np.int64), labels=labels, notes=[note])


def _require_every_class_in_training(
    target: TargetValues, given_test: np.ndarray, what: str
) -> None:
    in_training = np.unique(target.values[~given_test])
    in_test = np.unique(target.values[given_test])
    in_test_only = np.setdiff1d(in_test, in_training)
    if not len(in_test_only):
        return
    classes = target.classes

    def shown(codes: np.ndarray) -> str:
        return listed([f"'{classes[code]}'" for code in codes], most=10)

    raise DropsweepError(
        f"{what} has classes in the test data only: {shown(in_test_only)}.\n"
        f"  training: {shown(in_training)}\n"
        f"  test:     {shown(in_test)}\n"
        "Spell the labels alike in both, or remove those examples."
    )


def _min_class_rows(target: TargetValues, task: str, what: str) -> int:
    """How many rows a class needs to be split. Fewer will do if the user asked for classes."""
    counts = np.bincount(target.values)
    if _can_split(counts, MIN_CLASS_ROWS):
        return MIN_CLASS_ROWS
    min_rows = MIN_CLASS_ROWS if task == "auto" else _FEWEST_ROWS_TO_SPLIT
    if _can_split(counts, min_rows):
        return min_rows

    sizes = zip(target.classes, counts, strict=True)
    rare = [f"'{name}' ({count})" for name, count in sizes if count < min_rows]
    raise DropsweepError(
        f"{what} has classes with too few rows to split: {listed(rare, most=5)}. Two or more "
        f"classes, with most of the rows between them, need {min_rows} each. Merge classes, or "
        "choose another target."
    )


def _can_split(counts: np.ndarray, min_rows: int) -> bool:
    """Whether two or more classes have `min_rows`, and at least half of the rows between them."""
    large = counts[counts >= min_rows]
    return len(large) >= 2 and 2 * large.sum() >= counts.sum()
