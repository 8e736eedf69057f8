"""Which columns of a table hold numbers, and how those are written.

A column is read under each decimal mark that fits it. Where both fit and give different values, as
for 1,234, the user or the rest of the table has to settle which is meant.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dropsweep.data.wording import naming
from dropsweep.errors import DropsweepError

# With more distinct values than this, numbers look like measurements rather than names.
MAX_DISTINCT_VALUES = 20
MISSING_LABELS = ["n/a", "#n/a", "nan", "null", "?", "\\n"]
# The further ones may be real categories, but they are never numbers.
MISSING_NUMBERS = [
    *MISSING_LABELS,
    "na",
    "n.a.",
    "none",
    "nil",
    "missing",
    "-",
    "--",
    "\N{EN DASH}",
    "\N{EM DASH}",
    ".",
]

# The apostrophe by which a spreadsheet marks text, signs for money and percent, and spaces.
_ORNAMENTS = "^'|[$€£¥%\\s\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
# Accountants write -5 as (5) or as 5-.
_IN_BRACKETS = r"^\((.*)\)$"
_WITH_TRAILING_MINUS = r"^([\d.,]+)-$"
# These set off the thousands whichever the decimal mark is, as in 1'234.
_APOSTROPHES = "'\N{RIGHT SINGLE QUOTATION MARK}"

_MOSTLY = 0.8
_CELLS_TO_TRY_FIRST = 100
_CELLS_TO_SHOW_THE_MARK = 1000

# A column's values under each decimal mark that fits it: "point", "comma" or both.
_Readings = dict[str, pd.Series]


@dataclass(frozen=True)
class _Notation:
    """One way to write numbers."""

    decimal: str
    thousands: str

    @property
    def separator(self) -> str:
        """A regular expression for what may stand between the thousands."""
        return f"[{self.thousands}{_APOSTROPHES}]"

    @property
    def pattern(self) -> str:
        """A regular expression for a number in this notation."""
        in_thousands = rf"[1-9]\d{{0,2}}({self.separator}\d{{3}})+"
        with_whole_part = rf"(\d+|{in_thousands})([{self.decimal}]\d*)?"
        fraction_alone = rf"[{self.decimal}]\d+"
        exponent = r"[eE][+-]?\d+"
        return f"[+-]?({with_whole_part}|{fraction_alone})({exponent})?"

    def parse(self, text: pd.Series) -> pd.Series:
        """Text that matches the pattern, as floats."""
        ungrouped = text.str.replace(self.separator, "", regex=True)
        plain = ungrouped.str.replace(self.decimal, ".")
        return plain.astype("float64[pyarrow]").astype("float64")


_NOTATIONS = {
    "point": _Notation(decimal=".", thousands=","),
    "comma": _Notation(decimal=",", thousands="."),
}


@dataclass(frozen=True)
class NumberStyle:
    """What settles a number like 1,234.

    Attributes:
        stated: The decimal mark that the user named.
        usual: The one that counts if nothing in the table shows which it has.
        doubt_points: Whether 1.234 is in doubt even in a column without a comma.
    """

    stated: str | None
    usual: str | None = None
    doubt_points: bool = False


@dataclass(frozen=True)
class TableNumbers:
    columns: dict[str, pd.Series]  # those that hold numbers, as floats
    decimal: str | None  # the decimal mark, if the table has one


def read_numbers(
    frame: pd.DataFrame, style: NumberStyle, lenient: Collection[str], required: bool = False
) -> TableNumbers:
    """Find the columns that hold numbers, and read them.

    In `lenient` columns, any other text counts as missing. If `required`, no column may be one of
    text.
    """
    readings: dict[str, _Readings] = {}
    for name, cells in frame.items():
        found = _read_column(name, cells, is_lenient=name in lenient, is_required=required)
        if found:
            readings[name] = found

    shown_marks = _shown_marks(readings)
    mark = _choose_mark(style, shown_marks)
    points_are_decimal = not shown_marks and not style.doubt_points
    columns = {}
    for name, found in readings.items():
        values = _choose_reading(found, frame, name, mark, points_are_decimal)
        _require_finite(name, values)
        columns[name] = values
    return TableNumbers(columns, decimal=mark)


def _shown_marks(readings: dict[str, _Readings]) -> set[str]:
    """The decimal marks of the columns that only one of them fits."""
    marks: set[str] = set()
    for found in readings.values():
        if len(found) == 1:
            marks.update(found.keys())
    return marks


def _choose_mark(style: NumberStyle, shown_marks: set[str]) -> str | None:
    if style.stated:
        return style.stated
    if not shown_marks:
        return style.usual
    if len(shown_marks) > 1:
        return None
    (mark,) = shown_marks
    return mark


def _choose_reading(
    found: _Readings, frame: pd.DataFrame, name: str, mark: str | None, points_are_decimal: bool
) -> pd.Series:
    """The values that a column of the frame stands for.

    If `points_are_decimal`, a column without a comma needs no mark to settle it.
    """
    if len(found) == 1:
        (only,) = found.values()
        return only
    as_point = found["point"]
    as_comma = found["comma"]
    if as_point is as_comma or as_point.equals(as_comma):
        return as_point
    if mark:
        return found[mark]
    cells = frame[name]
    if points_are_decimal and not cells.str.contains(",").any():
        return as_point

    row = (as_point - as_comma).abs().idxmax()
    meanings = f"{as_point[row]:g} or {as_comma[row]:g}"
    raise DropsweepError(
        f"Column '{name}', row {row}: '{cells[row]}' could be {meanings}. "
        "Say which with data.decimal=point or data.decimal=comma."
    )


def _require_finite(name: str, values: pd.Series) -> None:
    if np.isinf(values.to_numpy()).any():
        row = np.isinf(values).idxmax()
        raise DropsweepError(f"Column '{name}', row {row}: the value is infinite.")


def _read_column(name: str, cells: pd.Series, is_lenient: bool, is_required: bool) -> _Readings:
    """A column of text has no readings."""
    if cells.dtype != "str":
        return dict.fromkeys(_NOTATIONS, cells.astype("float64"))
    plain = _read_plainly(cells)
    if plain:
        return plain
    return _read_closely(name, cells, is_lenient, is_required)


def _read_plainly(cells: pd.Series) -> _Readings:
    """The quick way, for numbers as programs write them. Empty if it takes a closer look."""
    text = pa.array(cells)
    try:
        # Arrow's cast is quick when it succeeds, but slow to fail, so the first cells go ahead.
        text[:_CELLS_TO_TRY_FIRST].cast(pa.float64())
        floats = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except ValueError:
        return {}
    values = pd.Series(floats, index=cells.index)
    has_points = pc.any(pc.match_substring(text, ".")).as_py()
    if not has_points:
        return dict.fromkeys(_NOTATIONS, values)

    # Only in a column like 1.234 and 12.000 could the points set off thousands. Any other value
    # settles the mark.
    first_cells = text.drop_null()[:_CELLS_TO_SHOW_THE_MARK]
    fits_comma = pc.match_substring_regex(first_cells, f"^{_NOTATIONS['comma'].pattern}$")
    if pc.all(fits_comma).as_py():
        return {}
    return {"point": values}


def _read_closely(name: str, cells: pd.Series, is_lenient: bool, is_required: bool) -> _Readings:
    """The way for numbers as people write them. Each distinct spelling is looked at once."""
    codes, spellings = pd.factorize(cells)
    tidy = _tidy(pd.Series(spellings))  # It is indexed by the spellings' codes.
    rows_of_spelling = np.bincount(codes[codes >= 0], minlength=len(spellings))
    counts = rows_of_spelling[tidy.index]

    fits = {mark: tidy.str.fullmatch(notation.pattern) for mark, notation in _NOTATIONS.items()}
    rows_that_fit = {mark: counts[fit].sum() for mark, fit in fits.items()}
    best_mark = max(fits, key=lambda mark: rows_that_fit[mark])
    best_fit = fits[best_mark]
    if not best_fit.all() and not is_lenient:
        is_number = fits["point"] | fits["comma"]
        if not is_required and not _mostly_numbers(is_number, counts):
            return {}
        is_misfit = codes == best_fit.idxmin()
        raise _not_a_number(name, cells, cells.index[is_misfit.argmax()], is_required)

    readings = {}
    for mark, notation in _NOTATIONS.items():
        if rows_that_fit[mark] == rows_that_fit[best_mark]:
            by_code = notation.parse(tidy[fits[mark]])
            readings[mark] = by_code.reindex(codes).set_axis(cells.index)
    return readings


def _tidy(cells: pd.Series) -> pd.Series:
    """The cells that are not missing, without currency signs and the like."""
    is_missing = cells.isna() | cells.str.lower().isin(MISSING_NUMBERS)
    text = cells[~is_missing]
    text = text.str.replace(_ORNAMENTS, "", regex=True)
    text = text.str.replace("\N{MINUS SIGN}", "-")
    text = text.str.replace(_IN_BRACKETS, r"-\1", regex=True)
    return text.str.replace(_WITH_TRAILING_MINUS, r"-\1", regex=True)


def _mostly_numbers(is_number: pd.Series, counts: np.ndarray) -> bool:
    """Judged by the cells or, since one word like "unknown" may fill many, by the spellings."""
    if is_number.sum() > MAX_DISTINCT_VALUES and is_number.mean() >= _MOSTLY:
        return True
    return bool(counts[is_number].sum() >= _MOSTLY * counts.sum())


def _not_a_number(name: str, cells: pd.Series, row: int | str, is_required: bool) -> DropsweepError:
    if is_required:
        advice = "Mend the cell or empty it"
    else:
        advice = (
            f"Mend the cell, or use {naming('numeric', name)} to count such cells as missing, "
            f"or {naming('categorical', name)}"
        )
    shown = cells[row][:80]
    return DropsweepError(f"Column '{name}' holds numbers, but row {row} has {shown!r}. {advice}.")
