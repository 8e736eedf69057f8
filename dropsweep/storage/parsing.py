"""Reading one table into a typed frame, also after a trip through a spreadsheet."""

import io
import re
import warnings
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dropsweep.core.trial import Phase, State
from dropsweep.errors import DropsweepError
from dropsweep.storage import columns
from dropsweep.storage.migrations import current_frame
from dropsweep.system.files import FORMULA_STARTS

# The first line that has the column "trial". What follows that name is the separator.
_HEADER = re.compile(rf'(?m)^.*\b{columns.TRIAL}"? *(?P<separator>[,;\t]).*$')
# The apostrophe that keeps a spreadsheet from running a cell.
_GUARD = "^'(?=[" + re.escape("".join(FORMULA_STARTS)) + "])"
_NUMBER = r"^[+-]?(inf|(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)$"
_WHOLE_NUMBER = r"-?[0-9]+"
_ALLOWED: dict[str, list[str]] = {columns.PHASE: list(Phase), columns.STATE: list(State)}


def read_table(path: Path, schema: dict[str, str], keys_as_text: bool = False) -> pd.DataFrame:
    """One table, in the file's order. With `keys_as_text`, config keys keep their spelling."""
    frame = current_frame(_read_cells(path), path.parent).astype("str")
    for name in schema:
        if name not in frame and name not in columns.OPTIONAL:
            raise _not_our_table(path, name)

    typed = {}
    for name, cells in frame.items():
        kind = schema.get(name)
        if kind in (columns.WHOLE, columns.NUMBER):
            typed[name] = _checked_numbers(path, cells, kind)
        elif kind == columns.TEXT or keys_as_text:
            typed[name] = _checked_text(path, cells)
        else:
            typed[name] = _with_own_type(_checked_text(path, cells))

    sweeps = typed[columns.SWEEP]
    _refuse_wrong_cells(path, sweeps, is_wrong=sweeps.isna(), expected="the sweep's name")
    return pd.DataFrame(typed).reset_index(drop=True)


def _not_our_table(path: Path, column: str) -> DropsweepError:
    return DropsweepError(
        f"{path} is not one of dropsweep's tables: it lacks the column '{column}'."
    )


def _read_cells(path: Path) -> pd.DataFrame:
    """Every cell as text, indexed by its line in the file."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        header = _HEADER.search(text)
        if header is None:
            raise _not_our_table(path, columns.TRIAL)
        frame = _parse(text[header.start() :], header["separator"])
    except UnicodeDecodeError as error:
        raise DropsweepError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except (OSError, ValueError, pd.errors.ParserWarning) as error:
        raise DropsweepError(f"Cannot read {path}: {str(error).strip()}") from error

    frame = frame.rename(columns=str.strip)
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()]
        raise DropsweepError(f"{path} has two columns called '{repeated[0]}'. Remove one.")
    frame = frame.apply(_trimmed).astype("str")
    header_line = text.count("\n", 0, header.start()) + 1
    frame.index += header_line + 1
    is_filled = frame.notna().any(axis=1)
    is_named = ~frame.columns.str.startswith("Unnamed: ")
    return frame.loc[is_filled, is_named].copy()


def _parse(text: str, separator: str) -> pd.DataFrame:
    # pandas only warns of a row with too many cells, and then drops them.
    with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
        return pd.read_csv(
            io.StringIO(text),
            sep=separator,
            dtype="str",
            keep_default_na=False,
            index_col=False,
            skipinitialspace=True,
            skip_blank_lines=False,
        )


def _trimmed(cells: pd.Series) -> pd.Series:
    """Without the spaces around each cell, and missing where nothing else is left."""
    text = pc.utf8_trim_whitespace(_as_arrow(cells))
    filled = pc.if_else(pc.equal(text, ""), None, text)
    return pd.Series(filled, index=cells.index, dtype="str")


def _as_arrow(cells: pd.Series) -> pa.Array:
    """On a table of ours, pandas' own steps around each call to Arrow outlast the call itself."""
    return pa.array(cells.array, type=pa.large_string())


def _numbers(cells: pd.Series) -> pd.Series:
    """Floats, and NaN where a cell is no number."""
    # We write no thousands separators, so a comma is a decimal mark.
    plain = pc.replace_substring(_as_arrow(cells), ",", ".")
    readable = pc.if_else(pc.match_substring_regex(plain, _NUMBER), plain, None)
    numbers = readable.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return pd.Series(numbers, index=cells.index, name=cells.name)


def _checked_numbers(path: Path, cells: pd.Series, kind: str) -> pd.Series:
    numbers = _numbers(cells)
    if kind == columns.WHOLE:
        _refuse_wrong_cells(path, cells, is_wrong=numbers % 1 != 0, expected="a whole number")
    else:
        is_unreadable = numbers.isna() & cells.notna()
        _refuse_wrong_cells(path, cells, is_wrong=is_unreadable, expected="a number")
    return numbers.astype(kind)


def _checked_text(path: Path, cells: pd.Series) -> pd.Series:
    text = cells.str.replace(_GUARD, "", regex=True)
    allowed = _ALLOWED.get(cells.name)
    if allowed:
        text = text.str.lower()
        expected = f"one of {', '.join(allowed)}"
        _refuse_wrong_cells(path, cells, is_wrong=~text.isin(allowed), expected=expected)
    return text


def _with_own_type(text: pd.Series) -> pd.Series:
    """A config key's column as whole numbers, numbers or truth values, if all its cells are."""
    if text.str.fullmatch(_WHOLE_NUMBER).all():
        return _numbers(text).astype(columns.WHOLE)
    numbers = _numbers(text)
    if numbers.notna().equals(text.notna()):
        return numbers
    words = text.str.lower()
    if words.isin(["true", "false"]).all():
        return words == "true"
    return text


def _refuse_wrong_cells(path: Path, cells: pd.Series, is_wrong: pd.Series, expected: str) -> None:
    if not is_wrong.any():
        return
    line = is_wrong.idxmax()
    found = "empty" if pd.isna(cells[line]) else f"'{cells[line]}'"
    raise DropsweepError(
        f"{path}, line {line}: '{cells.name}' should be {expected}, but is {found}."
    )
