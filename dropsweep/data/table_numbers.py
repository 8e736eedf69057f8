"""Which columns of a table hold numbers, and how those are written."""

import numpy as np
import pandas as pd

from dropsweep.data.decoded import MAX_DISTINCT_VALUES
from dropsweep.errors import DropsweepError

MISSING_LABELS = ["n/a", "#n/a", "nan", "null", "?", "\\n"]
# These may be real categories, but never numbers.
MISSING_NUMBERS = [*MISSING_LABELS, "na", "n.a.", "none", "nil", "missing", "-", "--", "\u2013", "\u2014", "."]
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
    return cells.str.replace(r"^\((.*)\)$", r"-\1", regex=True)


def _plain(cells: pd.Series) -> pd.Series | None:
    try:
        # Arrow's cast is quick when it succeeds, but slow to fail, so the first cells go ahead.
        cells.head(100).astype("float64[pyarrow]")
        return cells.astype("float64[pyarrow]").astype("float64")
    except ValueError:
        return None


def read_numbers(frame: pd.DataFrame, decimal: str | None, forced: list[str]) -> dict[str, pd.Series]:
    """The frame's numeric columns as floats. In `forced` columns, any other text counts as missing."""
    numbers: dict[str, pd.Series] = {}
    readings: dict[str, dict[str, pd.Series]] = {}
    for name, cells in frame.items():
        if cells.dtype != "str":
            numbers[name] = cells.astype("float64")
        elif decimal != "comma" and (plain := _plain(cells)) is not None:
            readings[name] = {"point": plain}
            # Only a column like 1.234 and 12.000 could be thousands; anything else settles the style.
            if cells.dropna().head(1000).str.fullmatch(_pattern(",", ".")).all() and (plain % 1).any():
                readings[name] = _readings(name, cells, name in forced) or readings[name]
            elif not (plain % 1).any() and not cells.str.contains(".", regex=False).any():
                numbers[name] = readings.pop(name)["point"]
        elif found := _readings(name, cells, name in forced):
            readings[name] = found

    settled = {decimal} if decimal else {next(iter(found)) for found in readings.values() if len(found) == 1}
    for name, found in readings.items():
        first, *others = found.values()
        if all(first.equals(other) for other in others):
            numbers[name] = first
        elif len(settled) == 1:
            numbers[name] = found[next(iter(settled))]
        elif not settled and not frame[name].str.contains(",").any():
            numbers[name] = found["point"]
        else:
            row = (found["point"] - found["comma"]).abs().idxmax()
            raise DropsweepError(
                f"Column '{name}', row {row}: '{frame[name][row]}' could be {found['point'][row]:g} or "
                f"{found['comma'][row]:g}. Say which with data.decimal=point or data.decimal=comma."
            )
    for name, values in numbers.items():
        if np.isinf(values).any():
            raise DropsweepError(f"Column '{name}', row {np.isinf(values).idxmax()}: the value is infinite.")
    return numbers


def _mostly_numbers(cells: pd.Series, is_number: pd.Series) -> bool:
    """By cells or, since one word like "unknown" may fill many cells, by distinct values."""
    distinct = cells[is_number].nunique()
    return bool(
        is_number.mean() >= _MOSTLY or (distinct > MAX_DISTINCT_VALUES and distinct >= _MOSTLY * cells.nunique())
    )


def _readings(name: str, cells: pd.Series, forced: bool) -> dict[str, pd.Series]:
    """The column's values under each decimal style that fits it. Empty for a column of text."""
    tidy = _tidy(cells)
    fits = {style: tidy.str.fullmatch(_pattern(*marks)) for style, marks in _STYLES.items()}
    best = max(fit.sum() for fit in fits.values())
    if best < len(tidy) and not forced:
        if not _mostly_numbers(tidy, fits["point"] | fits["comma"]):
            return {}
        row = max(fits.values(), key=lambda fit: fit.sum()).idxmin()
        raise DropsweepError(
            f"Column '{name}' holds numbers, but row {row} has '{cells[row]}'. Mend the cell, or use "
            f"\"data.numeric=['{name}']\" to count such cells as missing, or \"data.categorical=['{name}']\"."
        )
    return {
        style: tidy[fits[style]]
        .str.replace(f"[{thousands}'\u2019]", "", regex=True)
        .str.replace(decimal, ".")
        .astype("float64[pyarrow]")
        .astype("float64")
        .reindex(cells.index)
        for style, (decimal, thousands) in _STYLES.items()
        if fits[style].sum() == best
    }
