"""A table in any accepted form as a frame of cells, less the clutter of a spreadsheet's export."""

import csv
import lzma
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from dropsweep.data.memory import check_size
from dropsweep.data.readers.delimited import RawTable, TableRequest, read_delimited
from dropsweep.data.readers.files import read_utf8
from dropsweep.data.readers.frames import as_arrow
from dropsweep.data.readers.names import same_name
from dropsweep.data.readers.text import as_categories
from dropsweep.data.readers.workbook import read_workbook, require_calculated
from dropsweep.data.wording import listed
from dropsweep.errors import DropsweepError

# What the libraries raise for a damaged, locked or foreign file.
_UNREADABLE = (
    pa.ArrowException,
    csv.Error,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    OSError,
    EOFError,
    RuntimeError,
    KeyError,  # from openpyxl
    SyntaxError,  # from openpyxl
)
_MEMORY_PER_PARQUET_CELL = 20  # bytes
_WORKBOOK_DELIMITER = "cells"
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


@dataclass
class Table:
    """A table whose cells are tidied, but not yet taken for numbers or categories.

    Attributes:
        cells: Indexed by the row's number under the header, from 1. Text is stripped, and empty
            text is NaN.
        notes: How the table was read, for the user.
        delimiter: That of a text file, or "cells" for a workbook. Other tables have none.
        categorical: The columns whose type says that they hold categories, even if of numbers.
    """

    cells: pd.DataFrame
    notes: list[str]
    delimiter: str | None = None
    categorical: list[str] = field(default_factory=list)


def read_table(path: Path, request: TableRequest) -> Table:
    """Read a text file, which may be compressed, or a workbook, or a Parquet file."""
    notes: list[str] = []
    try:
        raw = _read_raw(path, request, notes)
    except _UNREADABLE as error:
        raise DropsweepError(f"Cannot read {path} as a table: {error}") from error

    only = request.wanted if request.every_row and request.header else None
    table = _with_seconds(raw.table) if request.in_seconds else raw.table
    cells = _cells(table, only, what=str(path), notes=notes)
    durations = [column.name for column in raw.table.schema if pa.types.is_duration(column.type)]
    if durations and not request.every_row:
        notes.append(f"durations, read as seconds: {listed(durations)}")
    if raw.delimiter == _WORKBOOK_DELIMITER:
        require_calculated(cells, request.ignored, path)
    if raw.delimiter and request.header and len(cells.columns) > 1:
        cells = _without_repeated_headers(cells)

    is_empty = cells.isna().all(axis=1)
    if is_empty.any():
        if request.every_row:
            notes.append(
                f"{is_empty.sum():,} rows have no value that the model uses, the first at row "
                f"{is_empty.idxmax()}"
            )
        else:
            cells = cells[~is_empty]
    if not len(cells):
        raise DropsweepError(f"{path} has no rows under its header.")
    return Table(cells, notes, raw.delimiter, categorical=_typed_as_categories(raw.table))


def table_of(frame: pd.DataFrame, only: list[str] | None, in_seconds: bool) -> Table:
    """A DataFrame's cells, as if it had been saved and read.

    `only` may name the columns that are wanted. `in_seconds` is as in a `TableRequest`.
    """
    if only:
        in_the_index = [name for name in frame.index.names if name in only and name not in frame]
        if in_the_index:
            frame = frame.reset_index(in_the_index)
    arrays = [as_arrow(column) for _, column in frame.items()]
    names = [str(name) for name in frame.columns]
    table = pa.table(arrays, names=names)
    if in_seconds:
        table = _with_seconds(table)
    notes: list[str] = []
    cells = _cells(table, only, what="The table", notes=notes)
    return Table(cells, notes)


def typed_columns(cells: pd.DataFrame, numbers: dict[str, pd.Series]) -> pd.DataFrame:
    """Each column as floats if `numbers` has it, and otherwise as categories."""
    columns = {}
    for name in cells:
        columns[name] = numbers[name] if name in numbers else as_categories(cells[name])
    return pd.DataFrame(columns, copy=False)


def _read_raw(path: Path, request: TableRequest, notes: list[str]) -> RawTable:
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods"):
        raise DropsweepError(
            f"{path} is a kind of workbook that dropsweep cannot read. Save it as .xlsx or CSV."
        )
    if suffix in (".parquet", ".pq"):
        return RawTable(_read_parquet(path, request), delimiter=None)
    if suffix in (".xlsx", ".xlsm"):
        wanted = request.wanted if request.header else []
        sheet = read_workbook(path, wanted, request.max_gib, notes)
        as_csv = read_delimited(sheet, path, request, notes)
        return RawTable(as_csv.table, delimiter=_WORKBOOK_DELIMITER)
    utf8 = read_utf8(path, request.encodings, request.max_gib)
    return read_delimited(utf8, path, request, notes)


def _read_parquet(path: Path, request: TableRequest) -> pa.Table:
    file = pyarrow.parquet.ParquetFile(path)
    n_cells = file.metadata.num_rows * file.metadata.num_columns
    check_size(n_cells * _MEMORY_PER_PARQUET_CELL, f"Reading {path}", request.max_gib)
    table = file.read()
    if request.header:
        return table
    positions = [str(index) for index in range(table.num_columns)]
    return table.rename_columns(positions)


def _typed_as_categories(table: pa.Table) -> list[str]:
    """Parquet gives back a `category` of numbers as numbers. Only pandas' own entry tells."""
    described = (table.schema.pandas_metadata or {}).get("columns", [])
    names = [entry["field_name"] for entry in described if entry["pandas_type"] == "categorical"]
    return [_tidy_name(name) for name in names if name in table.column_names]


def _with_seconds(table: pa.Table) -> pa.Table:
    """A duration's type counts anything from seconds to nanoseconds, as its library saw fit."""
    for index, column in enumerate(table.schema):
        if pa.types.is_duration(column.type):
            ticks = table.column(index).cast(pa.int64()).cast(pa.float64(), safe=False)
            seconds = pc.divide(ticks, _TICKS_PER_SECOND[column.type.unit])
            table = table.set_column(index, column.name, seconds)
    return table


def _tidy_name(written: str) -> str:
    return " ".join(written.split())


def _cells(table: pa.Table, only: list[str] | None, what: str, notes: list[str]) -> pd.DataFrame:
    columns = _tidy_columns(table, only, what, notes)
    row_numbers = pd.RangeIndex(1, len(table) + 1)
    if not columns:
        return pd.DataFrame(index=row_numbers)
    cells = pa.table(columns).to_pandas(split_blocks=True)
    return cells.set_axis(row_numbers)


def _tidy_columns(
    table: pa.Table, only: list[str] | None, what: str, notes: list[str]
) -> dict[str, pa.ChunkedArray]:
    """The usable columns by their tidied names. One without a name is called by its position."""
    wanted = set(map(same_name, only or ()))
    columns: dict[str, pa.ChunkedArray] = {}
    for index, written_name in enumerate(table.column_names):
        name = _tidy_name(written_name)
        is_named = bool(name)
        if not is_named:
            name = f"column {index + 1}"
        if only and same_name(name) not in wanted:
            continue

        values = _tidy_values(table.column(index))
        if values is None:
            notes.append(f"{name}: left out, as it holds bytes, lists or records")
        elif _has_a_value(values):
            if name in columns and _has_a_value(columns[name]):
                raise DropsweepError(f"{what} has two columns named '{name}'. Rename one.")
            columns[name] = values
        elif is_named or only:
            # An empty column gives way to a namesake that has values.
            columns.setdefault(name, values)
    return columns


def _tidy_values(values: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Numbers as they are, and anything else as stripped text. None if it cannot be text."""
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return values
    try:
        text = pc.utf8_trim_whitespace(values.cast(pa.large_string()))
    except pa.ArrowException:
        return None
    is_empty = pc.equal(text, "")
    if pc.any(is_empty).as_py():
        return pc.if_else(is_empty, None, text)
    return text


def _has_a_value(values: pa.ChunkedArray) -> bool:
    return values.null_count < len(values)


def _without_repeated_headers(cells: pd.DataFrame) -> pd.DataFrame:
    """A file that was joined from several has the header of each among its rows."""
    is_header = np.ones(len(cells), bool)
    for name, column in cells.items():
        matches = column == name
        if name.startswith("column "):  # The header had no name for it.
            matches |= column.isna()
        is_header &= matches.to_numpy()
        if not is_header.any():
            return cells
    return cells[~is_header]
