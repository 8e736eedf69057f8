"""Signs that a column would give the answer away: it names rows, names groups of rows, or copies the target."""

import re

import numpy as np
import pandas as pd

from dropsweep.data.targets import Target

MIN_ROWS = 20  # fewer show nothing
MIN_GROUPS_BY_NAME = 10
_SLIPS = 0.02  # of the mistakes that chance would make; a column that makes more is merely a good feature
_SAMPLE = 500
_SAVED_INDEX = re.compile(r"column 1|Unnamed: \d+(\.\d+)*|__index_level_\d+__")
_ROW_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|index|no|nr|number)$|^id[\W_])|[a-z](Id|ID)$")
_GROUP_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid)$|^id[\W_]|^(patient|subject|participant|speaker|user|customer|client|person)"
    r"[\W_]*(id|no|nr|num|number|code|name)?$)|[a-z](Id|ID)$"
)
_CATEGORY_NAME = re.compile(
    r"(?i)(city|state|country|region|district|area|zone|location|category|type|class|status|brand|colou?r)[\W_]*id$"
)


def is_text(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.CategoricalDtype)


def as_array(values: pd.Series) -> np.ndarray:
    """Floats that are equal where the values are, and NaN where they are missing."""
    return (
        np.where(values.isna(), np.nan, values.cat.codes) if is_text(values) else values.to_numpy()
    )


def may_be_id(values: pd.Series) -> bool:
    return is_text(values) or not any(
        (part % 1 > 0).any() for part in np.split(values.to_numpy(), [_SAMPLE])
    )


def is_saved_index(name: str) -> bool:
    """Whether pandas or R would call a frame's row labels so."""
    return bool(_SAVED_INDEX.fullmatch(name))


def is_row_id(name: str, values: pd.Series) -> bool:
    values = values.dropna()
    distinct = values.nunique()
    if len(values) < MIN_ROWS:
        return False
    if is_text(values):
        return bool(distinct > max(len(values) / 2, MIN_ROWS))
    if name in ("index", "level_0") and distinct > MIN_ROWS:  # what reset_index leaves
        return True
    counts_rows = distinct == len(values) and values.max() - values.min() < 2 * len(values)
    return bool(counts_rows or (distinct >= 0.9 * len(values) and _ROW_ID_NAME.search(name)))


def is_group_by_name(name: str, values: pd.Series) -> bool:
    if not _GROUP_ID_NAME.search(name) or _CATEGORY_NAME.search(name):
        return False
    school_subject = (
        name.lower() == "subject" and not values.astype("str").str.contains(r"\d").any()
    )
    return MIN_GROUPS_BY_NAME <= values.nunique() < values.count() and not school_subject


def fixes_target(values: pd.Series, target: np.ndarray) -> bool:
    """Whether the column has many values, and the rows that share one also share their target."""
    present = values.notna().to_numpy()
    codes, labels = pd.factorize(values[present])[0], pd.factorize(target[present])[0]
    sizes = np.bincount(codes)
    if (sizes > 1).sum() < MIN_ROWS:
        return False
    slips = (labels != labels[np.unique(codes, return_index=True)[1]][codes]).sum()
    by_chance = (len(codes) - len(sizes)) * (1 - ((np.bincount(labels) / len(labels)) ** 2).sum())
    return bool(by_chance >= MIN_ROWS / 2 and slips <= _SLIPS * by_chance)


def rows_are_alike(values: pd.Series, others: pd.DataFrame, strata: np.ndarray) -> bool:
    """Whether, in most other columns, rows that share a value are much closer than rows with neighbouring values.

    Patient 17 is no more like patient 18 than like any other, but a length of 17 is much like one of 18.
    """
    if others.empty or (values.value_counts() > 1).sum() < MIN_ROWS:
        return False
    numbers = pd.DataFrame(
        {name: as_array(column) for name, column in others.iloc[:, :_SAMPLE].items()}
    )
    ranks = pd.Series(as_array(values)).rank(method="dense")
    same, neighbouring = (numbers.groupby(by).var().mean() for by in (ranks, [ranks // 8, strata]))
    return bool((same / neighbouring).fillna(1).median() < 0.5)


def are_codes(values: pd.Series) -> bool:
    """Like P017."""
    return (
        is_text(values)
        and values.cat.categories.str.match(r".*[a-z].*\d|\d.*[a-z]").sum()
        > 0.9 * values.cat.categories.size
    )


def stems(codes: pd.Series) -> pd.Series:
    """S01 for S01_1, S01_2 and S01_3.wav."""
    return (
        codes.astype("str")
        .str.replace(r"[\W_]+[a-z]?\d+(\.\w+)?$", "", regex=True)
        .astype("category")
    )


def copies_target(column: np.ndarray, target: Target, rows: np.ndarray) -> bool:
    """Whether the column is the target under other names or in other units.

    One that merely separates the classes, with more values than there are classes, is a good feature.
    """
    if len(rows) < MIN_ROWS:
        return False
    sample = rows[:: 1 + len(rows) // _SAMPLE]
    if not target.labels:
        return all(_same_order(column[part], target.values[part]) for part in (sample, rows))
    gaps = pd.isna(column[sample])
    few_values = len(pd.unique(column[sample])) <= 2 * len(target.labels) + 1
    if not (few_values or gaps.any()):
        return False
    values, labels = column[rows], target.values[rows]
    filled = ~pd.isna(values)
    if _one_to_one(
        filled, labels
    ):  # such as a reason for leaving, filled in only for those who left
        return True
    return (
        few_values and 2 * filled.sum() > len(rows) and _one_to_one(values[filled], labels[filled])
    )


def marked_class(column: np.ndarray, labels: np.ndarray) -> int | None:
    """The class, if there is one, whose rows have one value while all other rows have another."""
    if len(pd.unique(column[:_SAMPLE])) > 2 or len(pd.unique(column)) != 2:
        return None
    for side in (column == column[0], column != column[0]):
        if side.any() and np.array_equal(side, labels == labels[side.argmax()]):
            return int(labels[side.argmax()])
    return None


def _one_to_one(values: np.ndarray, labels: np.ndarray) -> bool:
    codes = pd.factorize(values)[0]
    allowed = _SLIPS * (len(labels) - np.bincount(labels).max())
    if not allowed or len(labels) - np.bincount(codes).max() < allowed:
        return False
    pairs = pd.DataFrame({"value": codes, "label": labels}).value_counts()
    return all(len(labels) - pairs.groupby(level=side).max().sum() <= allowed for side in (0, 1))


def _same_order(values: np.ndarray, target: np.ndarray) -> bool:
    filled = ~pd.isna(values)
    if 2 * filled.sum() <= len(values):
        return False
    ranks = [pd.Series(part[filled]).rank().to_numpy() for part in (values, target)]
    return all(map(np.ptp, ranks)) and abs(np.corrcoef(*ranks)[0, 1]) > 0.99999
