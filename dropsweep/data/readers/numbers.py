"""Which columns of a table hold numbers, and how those are written.

A column is read under each decimal mark that fits it. Where both fit and give different values, as
for 1,234, the user or the rest of the table has to settle which is meant. A percentage is read as a
fraction, and a time of day or a duration as seconds.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dropsweep.data.readers.clock import CLOCK, as_seconds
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

_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_ORNAMENTS = rf"[$€£¥%\s{_SPACES}]*"
# Ornaments stand around a number and its signs, never among its digits. A spreadsheet marks text
# by an apostrophe in front.
_BEFORE_THE_DIGITS = f"^'?{_ORNAMENTS}([(+-]?){_ORNAMENTS}"
_AFTER_THE_DIGITS = f"{_ORNAMENTS}([)-]?){_ORNAMENTS}$"
# Accountants write -5 as (5) or as 5-.
_IN_BRACKETS = r"^\((.*)\)$"
_WITH_TRAILING_MINUS = r"^(\d.*|[.,]\d+)-$"
# These set off the thousands whichever the decimal mark is, as in 1'234 and 1 234.
_NEUTRAL_SEPARATORS = "'\N{RIGHT SINGLE QUOTATION MARK}" + _SPACES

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
        return f"[{self.thousands}{_NEUTRAL_SEPARATORS}]"

    @property
    def pattern(self) -> str:
        """A regular expression for a number in this notation."""
        # One number keeps to one kind of separator, so the comma of 1 234,567 is decimal.
        own_groups = rf"([{self.thousands}]\d{{3}})+"
        neutral_groups = rf"([{_NEUTRAL_SEPARATORS}]\d{{3}})+"
        in_thousands = rf"[1-9]\d{{0,2}}({own_groups}|{neutral_groups})"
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
    """What settles a number like 1,234 or 90%.

    Attributes:
        stated: The decimal mark that the user named.
        usual: The one that counts if nothing in the table shows which it has.
        doubt_points: Whether 1.234 is in doubt even in a column without a comma.
        as_fractions: Whether 90% is 0.9, or else 90.
    """

    stated: str | None
    usual: str | None = None
    doubt_points: bool = False
    as_fractions: bool = True


@dataclass(frozen=True)
class TableNumbers:
    columns: dict[str, pd.Series]  # those that hold numbers, as floats
    decimal: str | None  # the decimal mark, if the table has one
    notes: list[str]  # which columns are in other units than they are written in


@dataclass(frozen=True)
class _Column:
    name: str
    cells: pd.Series
    is_lenient: bool  # other text than numbers counts as missing
    is_required: bool  # it may not be a column of text


@dataclass(frozen=True)
class _Spellings:
    """The distinct cells of a column of text, so that each is looked at once."""

    text: pd.Series  # those that are not missing, indexed by their codes
    counts: np.ndarray  # how many rows have each of those
    codes: np.ndarray  # each row's
    rows: pd.Index

    @classmethod
    def of(cls, cells: pd.Series) -> Self:
        codes, distinct = pd.factorize(cells)
        text = pd.Series(distinct)
        text = text[~text.str.lower().isin(MISSING_NUMBERS)]
        counts = np.bincount(codes[codes >= 0], minlength=len(distinct))
        return cls(text, counts[text.index], codes, cells.index)

    def count(self, chosen: pd.Series) -> int:
        """The number of rows with the chosen spellings."""
        return int(self.counts[chosen].sum())

    def first_row(self, chosen: pd.Series) -> int | str:
        has_the_first = self.codes == chosen.idxmax()
        return self.rows[has_the_first.argmax()]

    def by_row(self, values: pd.Series) -> pd.Series:
        """From values by code. A row whose spelling has none is missing."""
        return values.reindex(self.codes).set_axis(self.rows)


def read_numbers(
    frame: pd.DataFrame, style: NumberStyle, lenient: Collection[str], required: bool = False
) -> TableNumbers:
    """Find the columns that hold numbers, and read them.

    In `lenient` columns, any other text counts as missing. If `required`, no column may be one of
    text.
    """
    readings: dict[str, _Readings] = {}
    notes: list[str] = []
    for name, cells in frame.items():
        column = _Column(name, cells, is_lenient=name in lenient, is_required=required)
        found = _read_column(column, style, notes)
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
    return TableNumbers(columns, decimal=mark, notes=notes)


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


def _read_column(column: _Column, style: NumberStyle, notes: list[str]) -> _Readings:
    """A column of text has no readings."""
    cells = column.cells
    if cells.dtype != "str":
        return dict.fromkeys(_NOTATIONS, cells.astype("float64"))
    plain = _read_plainly(cells)
    if plain:
        return plain

    spellings = _Spellings.of(cells)
    seconds = _read_clock(column, spellings)
    if seconds is not None:
        notes.append(f"{column.name}: times like {spellings.text.iloc[0]} are read as seconds")
        return dict.fromkeys(_NOTATIONS, seconds)
    return _read_closely(column, spellings, style.as_fractions, notes)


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


def _read_clock(column: _Column, spellings: _Spellings) -> pd.Series | None:
    """The seconds of a column of times. None for any other column."""
    text = spellings.text.str.lower()
    is_time = text.str.fullmatch(CLOCK)
    if not is_time.any():
        return None
    if not is_time.all():
        # A few values like 1:10, 1:20 and 1:100 are names, however many rows have the first two.
        may_be_text = not column.is_lenient and not column.is_required
        may_be_names = may_be_text and is_time.sum() <= MAX_DISTINCT_VALUES
        if may_be_names or not _mostly_numbers(is_time, spellings):
            return None
        if not column.is_lenient:
            raise _not_a_number(column, spellings.first_row(~is_time), holds="times")
    return spellings.by_row(as_seconds(text[is_time], column.name))


def _read_closely(
    column: _Column, spellings: _Spellings, as_fractions: bool, notes: list[str]
) -> _Readings:
    """The way for numbers as people write them."""
    tidy = _tidy(spellings.text)
    fits = {mark: tidy.str.fullmatch(notation.pattern) for mark, notation in _NOTATIONS.items()}
    rows_that_fit = {mark: spellings.count(fit) for mark, fit in fits.items()}
    best_mark = max(fits, key=lambda mark: rows_that_fit[mark])
    best_fit = fits[best_mark]
    if not best_fit.all() and not column.is_lenient:
        is_number = fits["point"] | fits["comma"]
        if not column.is_required and not _mostly_numbers(is_number, spellings):
            return {}
        raise _not_a_number(column, spellings.first_row(~best_fit), holds="numbers")

    is_percentage = best_fit & spellings.text.str.contains("%", regex=False)
    is_rescaled = as_fractions and is_percentage.any()
    if is_rescaled:
        bare = _NOTATIONS[best_mark].parse(tidy[best_fit & ~is_percentage])
        _require_fractions(column, spellings, bare)
        notes.append(f"{column.name}: percentages are read as fractions, so 90% is 0.9")

    readings = {}
    for mark, notation in _NOTATIONS.items():
        if rows_that_fit[mark] == rows_that_fit[best_mark]:
            values = notation.parse(tidy[fits[mark]])
            if is_rescaled:
                values = values.mask(is_percentage, values / 100)
            readings[mark] = spellings.by_row(values)
    return readings


def _tidy(text: pd.Series) -> pd.Series:
    """The text without currency signs and the like, and with any minus sign in front."""
    text = text.str.replace("\N{MINUS SIGN}", "-")
    text = text.str.replace(_BEFORE_THE_DIGITS, r"\1", regex=True)
    text = text.str.replace(_AFTER_THE_DIGITS, r"\1", regex=True)
    text = text.str.replace(_IN_BRACKETS, r"-\1", regex=True)
    return text.str.replace(_WITH_TRAILING_MINUS, r"-\1", regex=True)


def _require_fractions(column: _Column, spellings: _Spellings, bare: pd.Series) -> None:
    """Among percentages, a `bare` number like 0.85 is a fraction, but 85 may have lost its sign."""
    is_in_doubt = bare.abs() > 1
    if is_in_doubt.any():
        row = spellings.first_row(is_in_doubt)
        raise DropsweepError(
            f"Column '{column.name}' holds percentages, but row {row} has {column.cells[row]!r}. "
            "Write all of them with a % sign, or none."
        )


def _mostly_numbers(is_number: pd.Series, spellings: _Spellings) -> bool:
    """Judged by the cells or, since one word like "unknown" may fill many, by the spellings."""
    if is_number.sum() > MAX_DISTINCT_VALUES and is_number.mean() >= _MOSTLY:
        return True
    return bool(spellings.count(is_number) >= _MOSTLY * spellings.counts.sum())


def _not_a_number(column: _Column, row: int | str, holds: str) -> DropsweepError:
    name = column.name
    if column.is_required:
        advice = "Mend the cell or empty it"
    else:
        advice = (
            f"Mend the cell, or use {naming('numeric', name)} to count such cells as missing, "
            f"or {naming('categorical', name)}"
        )
    shown = column.cells[row][:80]
    return DropsweepError(f"Column '{name}' holds {holds}, but row {row} has {shown!r}. {advice}.")
