"""Which columns of a table hold numbers, and how those are written."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dropsweep.data.wording import naming
from dropsweep.errors import DropsweepError

MAX_DISTINCT_VALUES = 20  # past this, numbers look like measurements rather than names
MISSING_LABELS = ["n/a", "#n/a", "nan", "null", "?", "\\n"]
# These may be real categories, but never numbers.
MISSING_NUMBERS = [
    *MISSING_LABELS,
    "na",
    "n.a.",
    "none",
    "nil",
    "missing",
    "-",
    "--",
    "\u2013",
    "\u2014",
    ".",
]
_ORNAMENTS = "^'|[$€£¥%\\s\u00a0\u202f]"
_MOSTLY = 0.8


def _pattern(decimal: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}'\u2019]\d{{3}})+)".replace(r"\u2019", "\u2019")
    return rf"[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?"


_STYLES = {"point": (".", ","), "comma": (",", ".")}


def _tidy(cells: pd.Series) -> pd.Series:
    """The cells that are not missing, without currency signs and the like."""
    cells = cells[cells.notna() & ~cells.str.lower().isin(MISSING_NUMBERS)]
    cells = cells.str.replace(_ORNAMENTS, "", regex=True).str.replace("\u2212", "-")
    return cells.str.replace(r"^\((.*)\)$", r"-\1", regex=True).str.replace(
        r"^([\d.,]+)-$", r"-\1", regex=True
    )


@dataclass(frozen=True)
class NumberStyle:
    """What settles a number like 1,234."""

    stated: str | None  # by the user
    usual: str | None = None  # counts if nothing in the table shows the decimal mark
    doubt_points: bool = False  # whether 1.234 is in doubt even in a column without a comma


def _plain(cells: pd.Series) -> dict[str, pd.Series]:
    """The quick way, for a column of numbers as programs write them. Empty if it takes a closer look."""
    text = pa.array(cells)
    try:
        # Arrow's cast is quick when it succeeds, but slow to fail, so the first cells go ahead.
        text[:100].cast(pa.float64())
        values = pd.Series(text.cast(pa.float64()).to_numpy(zero_copy_only=False), cells.index)
    except ValueError:
        return {}
    if not pc.any(pc.match_substring(text, ".")).as_py():
        return dict.fromkeys(_STYLES, values)
    # Only a column like 1.234 and 12.000 could be thousands; anything else settles the style.
    may_be_thousands = pc.all(
        pc.match_substring_regex(text.drop_null()[:1000], f"^{_pattern(',', '.')}$")
    ).as_py()
    return {} if may_be_thousands else {"point": values}


def read_numbers(
    frame: pd.DataFrame, style: NumberStyle, lenient: Collection[str], required: bool = False
) -> tuple[dict[str, pd.Series], str | None]:
    """The numeric columns as floats, and the decimal mark if the table has one.

    In `lenient` columns, any other text counts as missing. If `required`, no column may be one of text.
    """
    readings: dict[str, dict[str, pd.Series]] = {}
    for name, cells in frame.items():
        if cells.dtype != "str":
            readings[name] = dict.fromkeys(_STYLES, cells.astype("float64"))
        elif found := _plain(cells) or _readings(name, cells, name in lenient, required):
            readings[name] = found

    shown = {next(iter(found)) for found in readings.values() if len(found) == 1}
    mark = style.stated or (None if len(shown) > 1 else next(iter(shown), style.usual))
    numbers = {}
    for name, found in readings.items():
        first, *others = found.values()
        if all(first is other or first.equals(other) for other in others):
            numbers[name] = first
        elif mark:
            numbers[name] = found[mark]
        elif not shown and not style.doubt_points and not frame[name].str.contains(",").any():
            numbers[name] = found["point"]
        else:
            row = (found["point"] - found["comma"]).abs().idxmax()
            raise DropsweepError(
                f"Column '{name}', row {row}: '{frame[name][row]}' could be {found['point'][row]:g} or "
                f"{found['comma'][row]:g}. Say which with data.decimal=point or data.decimal=comma."
            )
        if np.isinf(numbers[name].to_numpy()).any():
            raise DropsweepError(
                f"Column '{name}', row {np.isinf(numbers[name]).idxmax()}: the value is infinite."
            )
    return numbers, mark


def _mostly_numbers(is_number: pd.Series, counts: np.ndarray) -> bool:
    """By cells or, since one word like "unknown" may fill many cells, by distinct values."""
    by_values = is_number.sum() > MAX_DISTINCT_VALUES and is_number.mean() >= _MOSTLY
    return bool(by_values or counts[is_number].sum() >= _MOSTLY * counts.sum())


def _readings(name: str, cells: pd.Series, lenient: bool, required: bool) -> dict[str, pd.Series]:
    """The column's values under each decimal style that fits it. Empty for a column of text."""
    codes, spellings = pd.factorize(cells)
    tidy = _tidy(pd.Series(spellings))
    counts = np.bincount(codes[codes >= 0], minlength=len(spellings))[tidy.index]
    fits = {style: tidy.str.fullmatch(_pattern(*marks)) for style, marks in _STYLES.items()}
    best = max(fits.values(), key=lambda fit: counts[fit].sum())
    if not best.all() and not lenient:
        if not required and not _mostly_numbers(fits["point"] | fits["comma"], counts):
            return {}
        row = cells.index[(codes == best.idxmin()).argmax()]
        ways = f", or use {naming('numeric', name)} to count such cells as missing, or {naming('categorical', name)}"
        raise DropsweepError(
            f"Column '{name}' holds numbers, but row {row} has {cells[row][:80]!r}. "
            f"Mend the cell{' or empty it' if required else ways}."
        )
    readings = {}
    for style, (decimal, thousands) in _STYLES.items():
        if counts[fits[style]].sum() == counts[best].sum():
            plain = (
                tidy[fits[style]]
                .str.replace(f"[{thousands}'\u2019]", "", regex=True)
                .str.replace(decimal, ".")
            )
            readings[style] = (
                plain.astype("float64[pyarrow]")
                .astype("float64")
                .reindex(codes)
                .set_axis(cells.index)
            )
    return readings
