"""A table's target column: which rows have a label, and which spellings are one class."""

import numpy as np
import pandas as pd

from dropsweep.data.readers.numbers import MAX_DISTINCT_VALUES, MISSING_LABELS, MISSING_NUMBERS
from dropsweep.data.readers.text import folded, spaced_alike
from dropsweep.data.targets import MIN_CLASS_ROWS
from dropsweep.data.wording import listed, naming
from dropsweep.errors import DropsweepError

_ANY_STYLE_OF_NUMBER = r"[^\w]*\d[\d\W]*([eE][+-]?\d+)?"
_ZERO_PADDED = r"0\d+"
_WITH_A_FRACTION = r"\d+\.\d*[1-9]\d*"
_COMMA_AND_THREE_DIGITS = r",\d{3}$"
_CAPITAL_WITHIN_A_WORD = "[a-z][A-Z]"
_WORDS_FOR_ZERO = ["none", "nil"]
# A spelling is common if at least one in this many of its word's rows have it.
_COMMON_ONE_IN = 10


def has_label(cells: pd.Series, is_categorical: bool, is_kept: bool, notes: list[str]) -> pd.Series:
    """Mark the rows that have a label.

    `is_categorical` and `is_kept` say whether `data.categorical` and `data.keep` name the column.
    """
    if is_kept or cells.dtype != "str":
        labelled = cells.notna()
    else:
        labelled = _is_label(cells, is_categorical)
    if labelled.all():
        return labelled

    name = cells.name
    skipped = cells[~labelled]
    notes.append(
        f"skipped {len(skipped):,} rows without a {name}, the first at row {labelled.idxmin()}"
    )
    words = [repr(word) for word in skipped.dropna().unique()]
    if words:
        way_back = f"{naming('keep', name)} makes a class"
        notes.append(f"{name}: {listed(words)} means no label; {way_back}")
    return labelled


def _is_label(cells: pd.Series, is_categorical: bool) -> pd.Series:
    """Mark the cells that are neither empty nor a word for a missing value."""
    text = cells.str.lower()
    labelled = cells.notna() & ~text.isin(MISSING_LABELS)
    if text[labelled].nunique() == 1:
        # Beside a single other class, "null" can only be a class too.
        return labelled | (text == "null")

    doubtful = labelled & text.isin(MISSING_NUMBERS)
    if is_categorical or not doubtful.any():
        return labelled
    certain = labelled & ~doubtful
    others = cells[certain].drop_duplicates()
    are_among_numbers = len(others) > 1 and others.str.fullmatch(_ANY_STYLE_OF_NUMBER).all()
    if not are_among_numbers:
        _refuse_na(cells)
        return labelled

    # Among numbers, "NA" or a dash is a gap. Among a few, "none" may well be the class below 1.
    if len(others) > MAX_DISTINCT_VALUES:
        return certain
    return certain | text.isin(_WORDS_FOR_ZERO)


def _refuse_na(cells: pd.Series) -> None:
    """Among words, NA could be a gap or North America."""
    is_na = cells == "NA"
    if not is_na.any():
        return
    where = f"{is_na.sum():,} rows, the first at row {is_na.idxmax()}"
    raise DropsweepError(
        f"The target column '{cells.name}' has 'NA' in {where}. If it means missing, empty those "
        f"cells. If it is a class, add {naming('categorical', cells.name)}."
    )


def class_values(
    cells: pd.Series, is_known: np.ndarray, is_kept: bool, notes: list[str]
) -> np.ndarray:
    """Each row's class, as a number or as it is first written.

    Only the `is_known` rows decide which spellings are merged. If the column `is_kept`, none are.
    """
    codes, distinct = pd.factorize(cells)
    spellings = pd.Series(distinct)
    with_points = spellings.astype("str").str.replace(",", ".")
    numbers = pd.to_numeric(with_points, errors="coerce")
    counts = pd.Series(np.bincount(codes[is_known], minlength=len(spellings)))
    are_numbers = numbers.notna().all()
    if are_numbers and _stay_as_written(spellings, counts):
        return cells.to_numpy()
    if is_kept and not (are_numbers and numbers.is_unique):
        return cells.to_numpy()

    if are_numbers:
        _note_merged(cells.name, spellings, spellings.groupby(numbers).transform("first"), notes)
        return numbers.to_numpy()[codes]
    classes = _merged_spellings(spellings, counts)
    _note_merged(cells.name, spellings, classes, notes)
    return classes.to_numpy()[codes]


def _note_merged(name: str, spellings: pd.Series, classes: pd.Series, notes: list[str]) -> None:
    pairs = zip(spellings, classes, strict=True)
    merged = [f"{old!r} as {new!r}" for old, new in pairs if old != new]
    if merged:
        way_back = f"{naming('keep', name)} keeps them apart"
        notes.append(f"{name}: read {listed(merged, most=5)}; {way_back}")


def _stay_as_written(numbers: pd.Series, counts: pd.Series) -> bool:
    """Whether numbers are codes like 007, or sections like 1.10, or are in doubt like 1,000."""
    text = numbers.astype("str")
    if text.str.contains(_COMMA_AND_THREE_DIGITS).any():
        return True
    if _are_sections(text[counts >= MIN_CLASS_ROWS]):
        return True
    if not text.str.fullmatch(_ZERO_PADDED).any():
        return False
    return numbers.str.len().nunique() == 1


def _are_sections(numbers: pd.Series) -> bool:
    """Whether one like 1.10 stands beside one like 1.2, so that its zero is not mere padding."""
    with_fractions = numbers[numbers.str.fullmatch(_WITH_A_FRACTION)]
    widths = with_fractions.str.replace(r".*\.", "", regex=True).str.len()
    is_longer = widths > widths.min()
    return bool((is_longer & with_fractions.str.endswith("0")).any())


def _merged_spellings(spellings: pd.Series, counts: pd.Series) -> pd.Series:
    """For each spelling, the first one of its class.

    yes, Yes and YES are one word. But hid and hId, if both are common, were spelled apart on
    purpose.
    """
    words = folded(spellings)
    with_case = spaced_alike(spellings)
    rows_of_word = counts.groupby(words).transform("sum")
    is_common = counts >= np.maximum(MIN_CLASS_ROWS, rows_of_word / _COMMON_ONE_IN)
    is_common_and_odd = is_common & with_case.str.contains(_CAPITAL_WITHIN_A_WORD)

    word_has_several_common = is_common.groupby(words).transform("sum") > 1
    word_has_an_odd_one = is_common_and_odd.groupby(words).transform("any")
    case_counts = word_has_several_common & word_has_an_odd_one
    class_keys = words.mask(case_counts, with_case)
    return spellings.groupby(class_keys).transform("first")
