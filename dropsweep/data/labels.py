"""A table's target column: which rows have a label, and which spellings are one class."""

import numpy as np
import pandas as pd

from dropsweep.data.readers.numbers import MAX_DISTINCT_VALUES, MISSING_LABELS, MISSING_NUMBERS
from dropsweep.data.readers.text import folded, spaced_alike
from dropsweep.data.targets import MIN_CLASS_ROWS
from dropsweep.data.wording import listed, naming
from dropsweep.errors import DropsweepError


def _as_numbers(spellings: pd.Series) -> pd.Series:
    return pd.to_numeric(spellings.astype("str").str.replace(",", "."), errors="coerce")


def has_label(cells: pd.Series, is_categorical: bool, is_kept: bool, notes: list[str]) -> pd.Series:
    labelled = (
        cells.notna() if is_kept or cells.dtype != "str" else _is_label(cells, is_categorical)
    )
    if not labelled.all():
        note = f"skipped {(~labelled).sum():,} rows without a {cells.name}, the first at row {labelled.idxmin()}"
        notes.append(note)
        if words := [repr(word) for word in cells[~labelled].dropna().unique()]:
            notes.append(
                f"{cells.name}: {listed(words)} means no label; {naming('keep', cells.name)} makes a class"
            )
    return labelled


def _is_label(cells: pd.Series, is_categorical: bool) -> pd.Series:
    text = cells.str.lower()
    labelled = cells.notna() & ~text.isin(MISSING_LABELS)
    if text[labelled].nunique() == 1:  # beside a single other class, "null" can only be a class too
        return labelled | (text == "null")
    doubtful = labelled & text.isin(MISSING_NUMBERS)
    if is_categorical or not doubtful.any():
        return labelled
    # Among numbers, "NA" or a dash is a gap. "none" may well be the class below 1.
    others = cells[labelled & ~doubtful].drop_duplicates()
    if len(others) > 1 and others.str.fullmatch(r"[^\w]*\d[\d\W]*([eE][+-]?\d+)?").all():
        return labelled & (
            ~doubtful | (text.isin(["none", "nil"]) & (len(others) <= MAX_DISTINCT_VALUES))
        )
    if (is_na := cells == "NA").any():
        raise DropsweepError(
            f"The target column '{cells.name}' has 'NA' in {is_na.sum():,} rows, the first at row {is_na.idxmax()}. "
            f"If it means missing, empty those cells. If it is a class, add {naming('categorical', cells.name)}."
        )
    return labelled


def class_values(
    cells: pd.Series, is_known: np.ndarray, is_kept: bool, notes: list[str]
) -> np.ndarray:
    """Each row's class, as a number or as it is first written. Only the `is_known` rows decide what is merged."""
    codes, distinct = pd.factorize(cells)
    spellings = pd.Series(distinct)
    numbers = _as_numbers(spellings)
    if numbers.notna().all():
        padded = (
            spellings.astype("str").str.fullmatch(r"0\d+").any()
            and spellings.str.len().nunique() == 1
        )
        in_doubt = spellings.astype("str").str.contains(r",\d{3}$").any()
        return (spellings if padded or in_doubt else numbers).to_numpy()[
            codes
        ]  # 007 and 1,000 stay as written
    if is_kept:
        return cells.to_numpy()
    keys, exact = folded(spellings), spaced_alike(spellings)
    counts = pd.Series(np.bincount(codes[is_known], minlength=len(spellings)))
    # yes, Yes and YES are one word. hid and hId, both common, were spelled apart on purpose.
    common = counts >= np.maximum(MIN_CLASS_ROWS, counts.groupby(keys).transform("sum") / 10)
    odd = common & exact.str.contains("[a-z][A-Z]")
    apart = (common.groupby(keys).transform("sum") > 1) & odd.groupby(keys).transform("any")
    names = spellings.groupby(keys.mask(apart, exact)).transform("first")
    if merged := [
        f"{old!r} as {new!r}" for old, new in zip(spellings, names, strict=True) if old != new
    ]:
        notes.append(
            f"{cells.name}: read {listed(merged, 5)}; {naming('keep', cells.name)} keeps them apart"
        )
    return names.to_numpy()[codes]
