"""A table in any accepted form as a frame of cells, with the clutter of a spreadsheet's export removed."""

import csv
import lzma
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from dropsweep.data.memory import check_size
from dropsweep.data.readers.delimited import Request, read_delimited
from dropsweep.data.readers.files import read_utf8, read_workbook
from dropsweep.data.readers.names import same_name
from dropsweep.errors import DropsweepError

# What the libraries raise for a damaged, locked or foreign file. openpyxl's are KeyError and SyntaxError.
_UNREADABLE = (
    *(pa.ArrowException, csv.Error, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(OSError, EOFError, KeyError, SyntaxError, RuntimeError),
)


@dataclass
class Table:
    cells: (
        pd.DataFrame
    )  # indexed by the row's number under the header. Text is stripped, and empty text is NaN
    notes: list[str]
    delimiter: str | None = None  # of a text file


def read_table(path: Path, request: Request) -> Table:
    notes: list[str] = []
    suffix, delimiter = path.suffix.lower(), None
    if suffix in (".xls", ".ods"):
        raise DropsweepError(
            f"{path} is a kind of workbook that dropsweep cannot read. Save it as .xlsx or CSV."
        )
    try:
        if suffix in (".parquet", ".pq"):
            file = pyarrow.parquet.ParquetFile(path)
            check_size(
                file.metadata.num_rows * file.metadata.num_columns * 20,
                f"Reading {path}",
                request.max_gib,
            )
            table = file.read()
            table = (
                table
                if request.header
                else table.rename_columns(list(map(str, range(table.num_columns))))
            )
        elif suffix in (".xlsx", ".xlsm"):
            sheet = read_workbook(
                path, request.wanted if request.header else [], request.max_gib, notes
            )
            table, delimiter = read_delimited(sheet, path, request, notes)[0], "cells"
        else:
            table, delimiter = read_delimited(
                read_utf8(path, request.encodings, request.max_gib), path, request, notes
            )
    except _UNREADABLE as error:
        raise DropsweepError(f"Cannot read {path} as a table: {error}") from error

    only = request.wanted if request.every_row and request.header else None
    cells = _cells(table, only, str(path), notes)
    if delimiter and request.header and cells.shape[1] > 1:
        cells = _without_repeated_headers(cells)
    if (empty := cells.isna().all(axis=1)).any():
        if request.every_row:
            notes.append(
                f"{empty.sum():,} rows have no value that the model uses, the first at row {empty.idxmax()}"
            )
        else:
            cells = cells[~empty]
    if not len(cells):
        raise DropsweepError(f"{path} has no rows under its header.")
    return Table(cells, notes, delimiter)


def table_of(frame: pd.DataFrame, only: list[str] | None) -> Table:
    """A DataFrame's cells, as if it had been saved and read."""
    if only and (
        levels := [name for name in frame.index.names if name in only and name not in frame]
    ):
        frame = frame.reset_index(levels)
    arrays = []
    for _, column in frame.items():
        try:
            arrays.append(pa.array(column, from_pandas=True))
        except (pa.ArrowException, OverflowError):  # objects of several types
            arrays.append(pa.array(column.astype("str")))
    notes: list[str] = []
    return Table(
        _cells(pa.table(arrays, names=list(map(str, frame.columns))), only, "The table", notes),
        notes,
    )


def _cells(table: pa.Table, only: list[str] | None, what: str, notes: list[str]) -> pd.DataFrame:
    wanted = set(map(same_name, only or ()))
    columns: dict[str, pa.ChunkedArray] = {}
    for position, (name, values) in enumerate(
        zip(table.column_names, table.columns, strict=True), 1
    ):
        label = " ".join(name.split()) or f"column {position}"
        if only and same_name(label) not in wanted:
            continue
        if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
            try:
                values = pc.utf8_trim_whitespace(values.cast(pa.large_string()))
            except pa.ArrowException:
                notes.append(f"{label}: left out, as it holds bytes, lists or records")
                continue
            if pc.any(empty := pc.equal(values, "")).as_py():
                values = pc.if_else(empty, None, values)
        if values.null_count < len(values):
            if label in columns and columns[label].null_count < len(values):
                raise DropsweepError(f"{what} has two columns named '{label}'. Rename one.")
            columns[label] = values
        elif name.strip() or only:
            columns.setdefault(label, values)
    cells = (
        pa.table(columns).to_pandas(split_blocks=True)
        if columns
        else pd.DataFrame(index=range(len(table)))
    )
    return cells.set_axis(pd.RangeIndex(1, len(table) + 1))


def _without_repeated_headers(cells: pd.DataFrame) -> pd.DataFrame:
    repeats = np.ones(len(cells), bool)
    for name, column in cells.items():
        repeats &= ((column == name) | (column.isna() & name.startswith("column "))).to_numpy()
        if not repeats.any():
            return cells
    return cells[~repeats]
