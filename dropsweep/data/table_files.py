"""CSV, TSV and Parquet files as frames of cells, with the clutter of a spreadsheet's export removed."""

import csv
import sys
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet

from dropsweep.config.data_schema import TableConfig
from dropsweep.data.decoded import check_size
from dropsweep.errors import DropsweepError

HEADER_WITHIN = 50  # lines
MEMORY_PER_FILE_BYTE = 4


def same_name(name: str) -> str:
    return " ".join(name.split()).casefold()


def read_cells(path: Path, config: TableConfig, notes: list[str]) -> pd.DataFrame:
    """The file's rows, indexed by their number under the header. Text is stripped, and empty text is NaN."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise DropsweepError(f"{path} is a workbook. Save the sheet as CSV.")
    check_size(path.stat().st_size * MEMORY_PER_FILE_BYTE, f"Reading {path}", config)
    try:
        table = (
            _read_parquet(path, config)
            if path.suffix.lower() in (".parquet", ".pq")
            else _read_text(path, config, notes)
        )
    except (pa.ArrowException, csv.Error, UnicodeError, LookupError) as error:
        if isinstance(error, UnicodeError | LookupError) or "UTF8" in str(error):
            raise DropsweepError(
                f"{path} is not {config.encoding} text. Save it as UTF-8, or name its encoding, "
                "as in data.encoding=cp1252 or data.encoding=utf-16."
            ) from error
        raise DropsweepError(f"Cannot read {path}: {error}") from error

    columns: dict[str, pd.Series] = {}
    for position, (name, values) in enumerate(zip(table.column_names, table.columns, strict=True), 1):
        if pa.types.is_nested(values.type):
            raise DropsweepError(f"Column '{name}' of {path} holds lists or records. Flatten it or remove it.")
        if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
            cells = values.to_pandas()
        else:
            cells = values.cast(pa.string()).to_pandas().str.strip()
            cells = cells.mask(cells == "")
        label = " ".join(name.split()) or f"column {position}"
        if cells.notna().any():
            if label in columns:
                raise DropsweepError(f"{path} has two columns named '{label}'. Rename one.")
            columns[label] = cells
        elif name.strip():
            notes.append(f"{label}: left out, as it is empty")
    frame = pd.DataFrame(columns)
    frame.index += 1
    repeats_header = (frame == frame.columns).all(axis=1)
    frame = frame[frame.notna().any(axis=1) & ~repeats_header]
    if frame.empty:
        raise DropsweepError(f"{path} has no rows under its header.")
    return frame


def find_column(name: str, columns: list[str], key: str, path: Path | str) -> str:
    if name in columns:
        return name
    known = {same_name(column): column for column in columns}
    if same_name(name) not in known:
        close = get_close_matches(same_name(name), known, n=1)
        advice = f"Did you mean '{known[close[0]]}'?" if close else f"Its columns: {', '.join(columns[:30])[:600]}."
        raise DropsweepError(f"{key}: {path} has no column '{name}', or it is empty. {advice}")
    return known[same_name(name)]


def _read_parquet(path: Path, config: TableConfig) -> pa.Table:
    file = pyarrow.parquet.ParquetFile(path)
    check_size(file.metadata.num_rows * file.metadata.num_columns * 20, f"Reading {path}", config)
    return file.read()


def _find_header(path: Path, config: TableConfig) -> tuple[int, str, list[str]]:
    """The first line that names the target is the header, and shows the delimiter. A title may precede it."""
    with path.open(encoding=config.encoding) as file:
        lines = [line.lstrip("\ufeff") for line in islice(file, HEADER_WITHIN)]
    candidates = [
        (start, delimiter, next(csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True), []))
        for start in range(len(lines))
        for delimiter in ",;\t|"
    ]
    candidates = [entry for entry in candidates if sum(bool(name.strip()) for name in entry[2]) > 1]
    if not candidates:
        raise DropsweepError(f"{path} has no header of two or more columns divided by commas, semicolons or tabs.")
    for start, delimiter, names in candidates:
        if same_name(config.target) in map(same_name, names):
            return start, delimiter, names
    widest = max(candidates, key=lambda entry: len(entry[2]))
    find_column(config.target, widest[2], "data.target", path)
    return widest


def _read_text(path: Path, config: TableConfig, notes: list[str]) -> pa.Table:
    start, delimiter, names = _find_header(path, config)
    ragged: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f'{delimiter} \t"\x1a'):
            ragged.append(row)
        return "skip"

    positions = [str(index) for index in range(len(names))]
    table = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(
            skip_rows=start, column_names=positions, encoding=config.encoding, use_threads=False, block_size=1 << 24
        ),
        pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=set_aside),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
    )
    texts = [*table.columns, pa.array([row.text for row in ragged], pa.string())]
    if any(pyarrow.compute.match_substring_regex(cells, "[\r\n]").to_numpy(False).any() for cells in texts):
        _require_closed_quotes(path, config, start, delimiter)
    for row in ragged:
        if row.actual_columns > 1:
            raise DropsweepError(
                f"Line {row.number} of {path} has {row.actual_columns} fields, and the header has {len(names)}: "
                f"{row.text[:80]!r}. Complete the row, or quote any value that holds {delimiter!r}."
            )
    if ragged:
        notes.append(f"skipped {len(ragged):,} lines without a delimiter, such as {ragged[0].text[:60]!r}")
    return table.slice(1).rename_columns(names)


def _require_closed_quotes(path: Path, config: TableConfig, start: int, delimiter: str) -> None:
    """Arrow takes a stray quote for the start of one long value, which swallows the rows after it."""
    csv.field_size_limit(sys.maxsize)
    with path.open(encoding=config.encoding, newline="") as file:
        rows, whole_lines = csv.reader(islice(file, start, None), delimiter=delimiter, strict=True), 0
        try:
            for _ in rows:
                whole_lines = rows.line_num
        except csv.Error as error:
            raise DropsweepError(
                f"Line {start + whole_lines + 1} of {path} opens a quote that does not close at the end of its value. "
                'Remove it, or quote the whole value and write "" for a quote within it.'
            ) from error
