"""Signs that a column would give the answer away.

It may name rows, name groups of rows, or copy the target.
"""

import re

import numpy as np
import pandas as pd

from dropsweep.data.targets import TargetValues

MIN_ROWS = 20  # Fewer rows show nothing.
MIN_GROUPS_BY_NAME = 10

# A column gives the target away if it makes at most this share of the mistakes that chance would
# make. One that makes more is merely a good feature.
_SLIPS = 0.02
# A look at this many rows clears most columns, and is much quicker than a look at all of them.
_SAMPLE = 500
_MAX_COMPARED_COLUMNS = 500
_NEARLY_ALL = 0.9
_NEIGHBOURS = 8  # how many consecutive values of a column count as neighbouring
_ALIKE_VARIANCE_RATIO = 0.5
_SAME_ORDER_CORRELATION = 0.99999

_SAVED_INDEX = re.compile(r"column 1|Unnamed: \d+(\.\d+)*|__index_level_\d+__")
_NAMES_FROM_RESET_INDEX = ("index", "level_0")
_ROW_ID_NAME = re.compile(
    r"""
    (?i: (^|[\W_]) (id|uuid|key|index|no|nr|number) $ )  # order_no
    | (?i: ^id [\W_] )                                   # id_order
    | [a-z] (Id|ID) $                                    # orderId
    """,
    re.VERBOSE,
)
_GROUP_ID_NAME = re.compile(
    r"""
    (?i: (^|[\W_]) (id|uuid) $ )                         # shop_id
    | (?i: ^id [\W_] )                                   # id_shop
    | [a-z] (Id|ID) $                                    # shopId
    | (?i:                                               # patient, or patient_no
        ^(patient|subject|participant|speaker|user|customer|client|person)
        [\W_]* (id|no|nr|num|number|code|name)? $
    )
    """,
    re.VERBOSE,
)
# A name like city_id ends as an ID's does, but new rows will share the column's values.
_CATEGORY_NAME = re.compile(
    r"(city|state|country|region|district|area|zone|location|category|type|class|status|brand"
    r"|colou?r)[\W_]*id$",
    re.IGNORECASE,
)
_LETTERS_AND_DIGITS = r".*[a-z].*\d|\d.*[a-z]"
_NUMBERED_ENDING = r"[\W_]+[a-z]?\d+(\.\w+)?$"  # _3, -a3 or _3.wav


def is_text(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.CategoricalDtype)


def as_array(values: pd.Series) -> np.ndarray:
    """Floats that are equal where the values are, and NaN where they are missing."""
    if is_text(values):
        return np.where(values.isna(), np.nan, values.cat.codes)
    return values.to_numpy()


def may_be_id(values: pd.Series) -> bool:
    """Whether the column holds text or whole numbers."""
    if is_text(values):
        return True
    sample, rest = np.split(values.to_numpy(), [_SAMPLE])
    return not _has_fractions(sample) and not _has_fractions(rest)


def _has_fractions(numbers: np.ndarray) -> bool:
    return bool((numbers % 1 > 0).any())


def is_saved_index(name: str) -> bool:
    """Whether pandas or R would call a frame's row labels so."""
    return bool(_SAVED_INDEX.fullmatch(name))


def is_row_id(name: str, values: pd.Series) -> bool:
    """Whether the column seems to tell the rows apart, and to say nothing else about them."""
    values = values.dropna()
    n_rows = len(values)
    if n_rows < MIN_ROWS:
        return False
    n_distinct = values.nunique()
    if is_text(values):
        return bool(n_distinct > max(n_rows / 2, MIN_ROWS))
    if name in _NAMES_FROM_RESET_INDEX and n_distinct > MIN_ROWS:
        return True

    counts_the_rows = n_distinct == n_rows and values.max() - values.min() < 2 * n_rows
    if counts_the_rows:
        return True
    nearly_all_differ = n_distinct >= _NEARLY_ALL * n_rows
    return nearly_all_differ and bool(_ROW_ID_NAME.search(name))


def is_group_by_name(name: str, values: pd.Series) -> bool:
    """Whether the column is named like an ID, and has many values of which some repeat."""
    if not _GROUP_ID_NAME.search(name) or _CATEGORY_NAME.search(name):
        return False
    if name.lower() == "subject":
        # The subjects of a study are numbered. Those at school are words.
        has_digits = values.astype("str").str.contains(r"\d").any()
        if not has_digits:
            return False
    return MIN_GROUPS_BY_NAME <= values.nunique() < values.count()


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


def rows_are_alike(values: pd.Series, others: pd.DataFrame, strata: np.ndarray) -> bool:
    """Whether rows that share a value are much closer than rows with neighbouring values.

    That has to hold in most of the other columns. Patient 17 is no more like patient 18 than like
    any other, but a length of 17 is much like one of 18.
    """
    if others.empty:
        return False
    n_repeated_values = (values.value_counts() > 1).sum()
    if n_repeated_values < MIN_ROWS:
        return False

    compared = others.iloc[:, :_MAX_COMPARED_COLUMNS]
    numbers = pd.DataFrame({name: as_array(column) for name, column in compared.items()})
    ranks = pd.Series(as_array(values)).rank(method="dense")
    neighbourhoods = ranks // _NEIGHBOURS
    within_a_value = numbers.groupby(ranks).var().mean()
    among_neighbours = numbers.groupby([neighbourhoods, strata]).var().mean()
    ratios = (within_a_value / among_neighbours).fillna(1)
    return bool(ratios.median() < _ALIKE_VARIANCE_RATIO)


def are_codes(values: pd.Series) -> bool:
    """Whether nearly all the values mix letters and digits, like P017."""
    if not is_text(values):
        return False
    distinct = values.cat.categories
    n_codes = distinct.str.match(_LETTERS_AND_DIGITS).sum()
    return bool(n_codes > _NEARLY_ALL * len(distinct))


def stems(codes: pd.Series) -> pd.Series:
    """The codes without their numbered endings: S01 for S01_1, S01_2 and S01_3.wav."""
    shortened = codes.astype("str").str.replace(_NUMBERED_ENDING, "", regex=True)
    return shortened.astype("category")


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
    return _same_order(column[rows], target.values[rows])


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
