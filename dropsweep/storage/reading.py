"""Finding the tables of sweeps, and loading them as frames or as records."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from dropsweep.core.trial import Record
from dropsweep.errors import DropsweepError
from dropsweep.storage import columns
from dropsweep.storage.layout import HISTORY_FILE, RESULTS_FILE
from dropsweep.storage.migrations import current_frame
from dropsweep.storage.parsing import read_table
from dropsweep.storage.rows import record_of_row
from dropsweep.system.files import users_path

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def load_results(paths: Paths) -> pd.DataFrame:
    """A row for each trial, from sweep folders, results.csv files, globs, or a list of these.

    Example:
        >>> results = dropsweep.load_results("outputs/*")
        >>> results.query("phase == 'search'").groupby("sweep")["gap"].min()
    """
    results = _joined(find_tables(paths), columns.RESULTS, order=[columns.SWEEP, columns.TRIAL])
    header = [name for name in columns.results_header(results) if name in results]
    return results[header]


def load_history(paths: Paths) -> pd.DataFrame:
    """A row for each trial and epoch. It joins `load_results` of the same paths.

    Example:
        >>> results = dropsweep.load_results("outputs/mine")
        >>> history = dropsweep.load_history("outputs/mine")
        >>> history.merge(results[["sweep", "trial", "dropout1"]], on=["sweep", "trial"])
    """
    tables = [_history_beside(table) for table in find_tables(paths)]
    order = [columns.SWEEP, columns.TRIAL, columns.EPOCH]
    return _joined(tables, columns.HISTORY, order)


def records_of_frame(results: pd.DataFrame) -> list[Record]:
    """The trials of a results frame, whichever release wrote it and however it was read."""
    results = current_frame(results)
    required = (columns.SWEEP, columns.TRIAL, columns.PHASE, columns.STATE, columns.SEED)
    for name in required:
        if name not in results or results[name].isna().any():
            raise DropsweepError(f"The frame must have a '{name}' in every row.")
    # This is quicker than the frame's own `to_dict`.
    filled = results.dropna(axis="columns", how="all")
    names = list(filled.columns)
    by_column = [cells.tolist() for _, cells in filled.items()]
    rows = (dict(zip(names, cells, strict=True)) for cells in zip(*by_column, strict=True))
    return [record_of_row(row) for row in rows]


def find_tables(paths: Paths) -> list[Path]:
    """The tables that the paths name. A folder of sweeps stands for all of them."""
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    found: dict[Path, Path] = {}
    for pattern in paths:
        tables = _tables_matching(users_path(pattern))
        if not tables:
            raise DropsweepError(
                f"No {RESULTS_FILE} at {pattern}. A sweep writes it when its first trial ends."
            )
        found.update({table.resolve(): table for table in tables})
    if not found:
        raise DropsweepError("No paths were given.")
    return list(found.values())


def _tables_matching(pattern: Path) -> list[Path]:
    if pattern.is_file():
        return [pattern]
    if pattern.exists():
        return _tables_in(pattern)
    tables = []
    # Path.glob takes no absolute pattern.
    for name in sorted(glob.glob(str(pattern), recursive=True)):  # noqa: PTH207
        match = Path(name)
        if not match.is_file():
            tables += _tables_in(match)
        elif match.suffix == ".csv":
            tables.append(match)
    return tables


def _tables_in(folder: Path) -> list[Path]:
    if (folder / RESULTS_FILE).exists():
        return [folder / RESULTS_FILE]
    return sorted(folder.glob(f"*/{RESULTS_FILE}"))


def _history_beside(table: Path) -> Path:
    if table.name.startswith("history"):
        return table
    return table.with_name(HISTORY_FILE)


def _joined(tables: list[Path], schema: dict[str, str], order: list[str]) -> pd.DataFrame:
    frames = []
    taken_names: set[str] = set()
    for table in tables:
        frame = read_table(table, schema)
        if taken_names & set(frame[columns.SWEEP]):
            # Two folders of one name are still two sweeps.
            frame[columns.SWEEP] += f" ({table.parent})"
        taken_names.update(frame[columns.SWEEP])
        frames.append(frame.sort_values(order, kind="stable"))
    return pd.concat(frames, ignore_index=True)
