"""Signs that a column copies the target, or fixes it."""

from itertools import product

import numpy as np
import pandas as pd

from dropsweep.data.targets import TargetValues

MIN_ROWS = 20  # Fewer rows show nothing.

# A column gives the target away if it makes at most this share of the mistakes that chance would
# make. One that makes more is merely a good feature.
_SLIPS = 0.02
# A look at this many rows clears most columns, and is much quicker than a look at all of them.
_SAMPLE = 500
_SAME_ORDER_CORRELATION = 0.99999
_SAME_SHAPE_CORRELATION = 0.9999
_FIRST_YEAR = 1500
_LAST_YEAR = 2100


def is_text(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.CategoricalDtype)


def as_array(values: pd.Series) -> np.ndarray:
    """Floats that are equal where the values are, and NaN where they are missing."""
    if is_text(values):
        return np.where(values.isna(), np.nan, values.cat.codes)
    return values.to_numpy()


def are_years(numbers: np.ndarray) -> bool:
    """Whether the numbers are whole, and all lie where the years of a table do."""
    numbers = numbers[~np.isnan(numbers)]
    are_in_range = (numbers >= _FIRST_YEAR) & (numbers <= _LAST_YEAR)
    return bool(len(numbers) and are_in_range.all() and not (numbers % 1).any())


def fixes_target(values: pd.Series, target: np.ndarray) -> bool:
    """Whether the column has many values, and the rows that share one also share their target."""
    is_present = values.notna().to_numpy()
    groups, _ = pd.factorize(values[is_present])
    labels, _ = pd.factorize(target[is_present])
    sizes = np.bincount(groups)
    n_repeated_values = (sizes > 1).sum()
    if n_repeated_values < MIN_ROWS:
        return False

    # A slip is a row whose label is not that of the first row with its value.
    _, first_rows = np.unique(groups, return_index=True)
    group_labels = labels[first_rows]
    slips = (labels != group_labels[groups]).sum()

    label_shares = np.bincount(labels) / len(labels)
    chance_of_a_slip = 1 - (label_shares**2).sum()
    n_later_rows = len(groups) - len(sizes)
    slips_by_chance = n_later_rows * chance_of_a_slip
    if slips_by_chance < MIN_ROWS / 2:
        return False
    return bool(slips <= _SLIPS * slips_by_chance)


def copies_target(column: np.ndarray, target: TargetValues, rows: np.ndarray) -> bool:
    """Whether, in these rows, the column is the target under other names or in other units.

    One that merely separates the classes, with more values than there are classes, is a good
    feature.
    """
    if len(rows) < MIN_ROWS:
        return False
    step = 1 + len(rows) // _SAMPLE
    sample = rows[::step]
    if target.labels:
        return _copies_classes(column, target, rows, sample)
    if not _same_order(column[sample], target.values[sample]):
        return False
    values = column[rows]
    quantities = target.values[rows]
    if not _same_order(values, quantities):
        return False
    # Whatever grows with time is in the order of the years, and of all else that grows.
    if are_years(values) or _is_sorted(quantities):
        return _same_shape(values, quantities)
    return True


def _copies_classes(
    column: np.ndarray, target: TargetValues, rows: np.ndarray, sample: np.ndarray
) -> bool:
    sampled = column[sample]
    has_gaps = pd.isna(sampled).any()
    has_few_values = len(pd.unique(sampled)) <= 2 * len(target.labels) + 1
    if not (has_few_values or has_gaps):
        return False

    values = column[rows]
    labels = target.values[rows]
    is_filled = ~pd.isna(values)
    # The gaps alone may tell, as when a reason for leaving is filled in only for those who left.
    if _one_to_one(is_filled, labels):
        return True
    if not has_few_values or not _most_are(is_filled):
        return False
    return _one_to_one(values[is_filled], labels[is_filled])


def marked_class(column: np.ndarray, labels: np.ndarray) -> int | None:
    """The class, if there is one, whose rows have one value while all other rows have another."""
    if len(pd.unique(column[:_SAMPLE])) > 2:
        return None
    if len(pd.unique(column)) != 2:
        return None
    is_like_the_first = column == column[0]
    for side in (is_like_the_first, ~is_like_the_first):
        if not side.any():
            continue
        label = labels[side.argmax()]
        if np.array_equal(side, labels == label):
            return int(label)
    return None


def _most_are(marks: np.ndarray) -> bool:
    return bool(2 * marks.sum() > len(marks))


def _one_to_one(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether each value goes with one label and each label with one value, but for a few slips."""
    codes, _ = pd.factorize(values)
    n_rows = len(labels)
    slips_by_guessing = n_rows - np.bincount(labels).max()
    allowed_slips = _SLIPS * slips_by_guessing
    if not allowed_slips:
        return False
    rows_with_other_values = n_rows - np.bincount(codes).max()
    if rows_with_other_values < allowed_slips:
        return False

    pair_counts = pd.DataFrame({"value": codes, "label": labels}).value_counts()
    for side in ("value", "label"):
        rows_with_usual_partner = pair_counts.groupby(level=side).max().sum()
        if n_rows - rows_with_usual_partner > allowed_slips:
            return False
    return True


def _same_order(values: np.ndarray, target: np.ndarray) -> bool:
    """Whether the values put the rows in the target's order, or in its reverse."""
    is_filled = ~pd.isna(values)
    if not _most_are(is_filled):
        return False
    value_ranks = pd.Series(values[is_filled]).rank().to_numpy()
    target_ranks = pd.Series(target[is_filled]).rank().to_numpy()
    if np.ptp(value_ranks) == 0 or np.ptp(target_ranks) == 0:
        return False
    correlation = np.corrcoef(value_ranks, target_ranks)[0, 1]
    return bool(abs(correlation) > _SAME_ORDER_CORRELATION)


def _is_sorted(numbers: np.ndarray) -> bool:
    series = pd.Series(numbers)
    return series.is_monotonic_increasing or series.is_monotonic_decreasing


def _same_shape(values: np.ndarray, target: np.ndarray) -> bool:
    """Whether the values are the target in other units, or its logarithm, or a power of it."""
    is_filled = ~pd.isna(values)
    for ours, theirs in product(_scales(values[is_filled]), _scales(target[is_filled])):
        correlation = np.corrcoef(ours, theirs)[0, 1]
        if abs(correlation) > _SAME_SHAPE_CORRELATION:
            return True
    return False


def _scales(numbers: np.ndarray) -> list[np.ndarray]:
    """The numbers, and those of their logarithms that exist."""
    numbers = numbers.astype(np.float64)
    scales = [numbers]
    if numbers.min() >= 0:
        scales.append(np.log1p(numbers))
    if numbers.min() > 0:
        scales.append(np.log(numbers))
    return scales
