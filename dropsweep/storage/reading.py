"""The tables as tidy frames, also after a trip through a spreadsheet."""

import glob
import io
import os
import re
import warnings
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from dropsweep.core import columns
from dropsweep.core.trial import Phase, State
from dropsweep.errors import DropsweepError
from dropsweep.storage.layout import HISTORY_FILE, RESULTS_FILE
from dropsweep.storage.manifest import load_manifest
from dropsweep.storage.migrations import current_cells, is_format_1
from dropsweep.system.files import FORMULA_STARTS

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_GUARD = "^'(?=[" + re.escape("".join(FORMULA_STARTS)) + "])"
_ALLOWED: dict[str, list[str]] = {"phase": list(Phase), "state": list(State)}


def load_results(paths: Paths) -> pd.DataFrame:
    """A row a trial, from sweep folders, results.csv files, globs of either, or a list of any of these."""
    return _load(paths, history=False)


def load_history(paths: Paths) -> pd.DataFrame:
    """A row a trial and epoch. It joins `load_results` of the same paths on `sweep` and `trial`."""
    return _load(paths, history=True)


def find_tables(paths: Paths) -> list[Path]:
    """The tables that the paths name. A folder of sweeps stands for all of them."""
    found: dict[Path, Path] = {}
    for pattern in [paths] if isinstance(paths, str | os.PathLike) else paths:
        given = Path(pattern).expanduser()
        matches = (
            [given]
            if given.exists()
            else [Path(name) for name in sorted(glob.glob(str(given), recursive=True))]
        )  # noqa: PTH207
        tables = [table for match in matches for table in _tables_at(match, named=match == given)]
        if not tables:
            raise DropsweepError(
                f"No {RESULTS_FILE} at {pattern}. A sweep writes it when its first trial ends."
            )
        found |= {table.resolve(): table for table in tables}
    if not found:
        raise DropsweepError("No paths were given.")
    return list(found.values())


def _tables_at(path: Path, named: bool) -> list[Path]:
    if path.is_file():
        return [path] if named or path.suffix == ".csv" else []
    return (
        [path / RESULTS_FILE]
        if (path / RESULTS_FILE).exists()
        else sorted(path.glob(f"*/{RESULTS_FILE}"))
    )


def _load(paths: Paths, history: bool) -> pd.DataFrame:
    frames = []
    names: set[str] = set()
    for table in find_tables(paths):
        if history and not table.name.startswith("history"):
            table = table.with_name(HISTORY_FILE)
        frame = read_table(table, history=history)
        if names & set(frame["sweep"]):  # two folders of one name are still two sweeps
            frame["sweep"] = frame["sweep"] + f" ({table.parent})"
        names |= set(frame["sweep"])
        frames.append(frame.sort_values(["sweep", "trial", *["epoch"] * history], kind="stable"))
    joined = pd.concat(frames, ignore_index=True)
    return (
        joined
        if history
        else joined[[name for name in columns.results_header(joined) if name in joined]]
    )


def read_table(path: Path, history: bool | None = None, keys_as_text: bool = False) -> pd.DataFrame:
    """One table, in the file's order. With `keys_as_text`, config keys keep their spelling."""
    schema = (
        columns.HISTORY
        if history or (history is None and path.name == HISTORY_FILE)
        else columns.RESULTS
    )
    frame = _read_cells(path)
    if is_format_1(frame):
        manifest = load_manifest(path.parent)
        frame = current_cells(
            frame, *(manifest.objective, manifest.tolerance) if manifest else ()
        ).astype("str")
    if missing := [name for name in schema if name not in frame and name not in columns.OPTIONAL]:
        raise DropsweepError(
            f"{path} is not one of dropsweep's tables: it lacks the column '{missing[0]}'."
        )
    for name, cells in frame.items():
        kind = schema.get(name)
        if kind in ("int64", "float64"):
            numbers = _numbers(cells)
            wrong = numbers.isna() & cells.notna() if kind == "float64" else numbers % 1 != 0
            _refuse(path, cells, wrong, "a number" if kind == "float64" else "a whole number")
            frame[name] = numbers.astype(kind)
        else:
            text = cells.str.replace(_GUARD, "", regex=True)
            if name in _ALLOWED:
                text = text.str.lower()
                _refuse(
                    path, cells, ~text.isin(_ALLOWED[name]), f"one of {', '.join(_ALLOWED[name])}"
                )
            frame[name] = text if kind or keys_as_text else _typed(text)
    _refuse(path, frame["sweep"], frame["sweep"].isna(), "the sweep's name")
    return frame.reset_index(drop=True)


def _read_cells(path: Path) -> pd.DataFrame:
    try:
        text = path.read_text(encoding="utf-8-sig")
        header = re.search(r'(?m)^.*\btrial"? *([,;\t]).*$', text)
        if header is None:
            raise DropsweepError(
                f"{path} is not one of dropsweep's tables: it lacks the column 'trial'."
            )
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            frame = pd.read_csv(
                io.StringIO(text[header.start() :]), sep=header[1], dtype="str", keep_default_na=False,
                index_col=False, skipinitialspace=True, skip_blank_lines=False,
            )  # fmt: skip
    except UnicodeDecodeError as error:
        raise DropsweepError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except (OSError, ValueError, pd.errors.ParserWarning) as error:
        raise DropsweepError(f"Cannot read {path}: {str(error).strip()}") from error
    frame = (
        frame.rename(columns=str.strip)
        .apply(lambda cells: cells.str.strip())
        .replace("", None)
        .astype("str")
    )
    frame.index += text.count("\n", 0, header.start()) + 2  # line numbers, for messages
    return frame.loc[frame.notna().any(axis=1), ~frame.columns.str.startswith("Unnamed: ")].copy()


def _numbers(cells: pd.Series) -> pd.Series:
    """Floats, NaN where a cell is no number. We write no thousands separators, so a comma is a decimal mark."""
    plain = cells.str.replace(",", ".")
    readable = plain.str.fullmatch(r"[+-]?(inf|(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)")
    return plain.where(readable).astype("float64[pyarrow]").astype("float64")


def _typed(text: pd.Series) -> pd.Series:
    numbers = _numbers(text)
    if numbers.notna().equals(text.notna()):
        return numbers.astype("int64") if text.str.fullmatch(r"-?\d+").all() else numbers
    return text.str.lower() == "true" if text.str.lower().isin(["true", "false"]).all() else text


def _refuse(path: Path, cells: pd.Series, wrong: pd.Series, expected: str) -> None:
    if wrong.any():
        line = wrong.idxmax()
        found = "empty" if pd.isna(cells[line]) else f"'{cells[line]}'"
        raise DropsweepError(
            f"{path}, line {line}: '{cells.name}' should be {expected}, but is {found}."
        )
