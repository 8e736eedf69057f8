"""CSV and its kin, from bytes to columns of text."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dropsweep.data.readers.header import HEADER_WITHIN, Header, find_first_row, find_header
from dropsweep.errors import DropsweepError

_MAX_FIELD_LENGTH = 2**31 - 1  # the most that the csv module takes on every platform
_BLOCK_BYTES = 2**24
# A line of nothing but these and delimiters is empty. The last is DOS's mark for a file's end.
_FILLER = ' \t"\x1a'


@dataclass(frozen=True)
class TableRequest:
    """What is wanted from a table's file, and what is known about it.

    Attributes:
        wanted: The columns by which to know the header.
        key: Who wants them, for messages.
        header: Whether the table has a header.
        encodings: Those that it may be in. The first that fits is taken.
        max_gib: The most memory that reading it may take.
        every_row: Skip no row, and read only the wanted columns. This is for new rows, each of
            which needs its prediction.
        ignored: The columns whose values will not be used.
        in_seconds: Whether a typed duration counts seconds, or else the units of its type.
    """

    wanted: list[str]
    key: str
    header: bool
    encodings: tuple[str, ...]
    max_gib: float | None
    every_row: bool = False
    ignored: Collection[str] = ()
    in_seconds: bool = True


class RawTable(NamedTuple):
    """The rows under a file's header, before any cell is tidied."""

    table: pa.Table
    delimiter: str | None


class _ParsedLines(NamedTuple):
    table: pa.Table  # the lines that have as many fields as the header, and the header itself
    ragged: list[pyarrow.csv.InvalidRow]  # the others, unless they are empty


def read_delimited(utf8: bytes, path: Path, request: TableRequest, notes: list[str]) -> RawTable:
    """Find the header in a file's text, and read the rows under it."""
    csv.field_size_limit(_MAX_FIELD_LENGTH)
    header = _find_start(utf8, path, request)
    table, ragged = _parse(utf8, header)
    if b'"' in utf8 and _has_line_breaks(table, ragged):
        _require_closed_quotes(utf8, path, header)

    if request.header:
        # A header with one name too few was set aside as ragged. Any other is the first row.
        header_line = header.start + 1
        if ragged and ragged[0].number == header_line:
            ragged = ragged[1:]
        else:
            table = table.slice(1)

    if header.has_row_names and request.every_row:
        _accept_row_names(table.column(0), header, path, notes)
    for row in ragged:
        # A line without a delimiter is a remark, such as a footer. Among new rows, though,
        # it may be a row that needs its prediction.
        if row.actual_columns > 1 or request.every_row:
            raise _wrong_width(row, header, path)
    if ragged:
        example = ragged[0].text[:60]
        notes.append(f"skipped {len(ragged):,} lines without a delimiter, such as {example!r}")
    return RawTable(table.rename_columns(header.names), header.delimiter)


def _lines(utf8: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(utf8), "utf-8-sig", newline="")


def _find_start(utf8: bytes, path: Path, request: TableRequest) -> Header:
    lines = list(islice(_lines(utf8), HEADER_WITHIN))
    if not request.header:
        return find_first_row(lines, path)
    may_be_single = request.every_row and len(request.wanted) == 1
    return find_header(lines, request.wanted, request.key, path, may_be_single=may_be_single)


def _parse(utf8: bytes, header: Header) -> _ParsedLines:
    """Every line from the header on, as text."""
    ragged: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(header.delimiter + _FILLER):
            ragged.append(row)
        return "skip"

    # The real names may repeat, so the columns go by their positions for now.
    positions = [str(index) for index in range(header.width)]
    read_options = pyarrow.csv.ReadOptions(
        skip_rows=header.start, column_names=positions, use_threads=False, block_size=_BLOCK_BYTES
    )
    parse_options = pyarrow.csv.ParseOptions(
        delimiter=header.delimiter,
        newlines_in_values=True,
        # In a table of one column, an empty line is a row with a missing value.
        ignore_empty_lines=header.width > 1,
        invalid_row_handler=set_aside,
    )
    all_text = dict.fromkeys(positions, pa.string())
    convert_options = pyarrow.csv.ConvertOptions(column_types=all_text)

    if _has_spaces_before_values(utf8, header.delimiter):
        utf8 = _without_spaces(utf8, header)
    source = pa.BufferReader(utf8)
    table = pyarrow.csv.read_csv(source, read_options, parse_options, convert_options)
    return _ParsedLines(table, ragged)


def _has_spaces_before_values(utf8: bytes, delimiter: str) -> bool:
    """Whether there may be any that matter. Others are stripped from the cells later."""
    if delimiter == " ":
        return True
    if b'"' not in utf8:
        return False
    spaces_before_a_quote = re.escape(delimiter).encode() + b' +"'
    return re.search(spaces_before_a_quote, utf8) is not None


def _without_spaces(utf8: bytes, header: Header) -> bytes:
    """Arrow cannot skip the spaces before a value, and so would not see a quote after them."""
    lines = _lines(utf8)
    rewritten = io.StringIO()
    rewritten.writelines(islice(lines, header.start))
    trimmed = (line.strip(" \r\n") + "\n" for line in lines)
    rows = csv.reader(trimmed, delimiter=header.delimiter, skipinitialspace=True)
    csv.writer(rewritten, delimiter=header.delimiter).writerows(rows)
    return rewritten.getvalue().encode()


def _has_line_breaks(table: pa.Table, ragged: list[pyarrow.csv.InvalidRow]) -> bool:
    """Whether any value runs over several lines."""
    ragged_texts = pa.array([row.text for row in ragged], pa.string())
    for texts in [*table.columns, ragged_texts]:
        has_a_break = pc.match_substring_regex(texts, "[\r\n]")
        if pc.any(has_a_break).as_py():
            return True
    return False


def _require_closed_quotes(utf8: bytes, path: Path, header: Header) -> None:
    """Arrow takes a stray quote for the start of one long value, which swallows later rows."""
    lines = islice(_lines(utf8), header.start, None)
    rows = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    n_sound_lines = 0
    try:
        for _ in rows:
            n_sound_lines = rows.line_num
    except csv.Error as error:
        line = header.start + n_sound_lines + 1
        raise DropsweepError(
            f"Line {line} of {path} opens a quote that does not close at the end of its value. "
            'Remove it, or quote the whole value and write "" for a quote within it.'
        ) from error


def _accept_row_names(names: pa.ChunkedArray, header: Header, path: Path, notes: list[str]) -> None:
    """A surplus cell at the end of each row would look the same, and shift every column."""
    mismatch = f"The rows of {path} have {header.width} fields, and its header {header.width - 1}"
    has_fraction = pc.match_substring_regex(names, r"^\s*[+-]?\d*[.,]\d+\s*$")
    if pc.any(has_fraction).as_py():
        raise DropsweepError(f"{mismatch}. Name the surplus column in the header, or remove it.")
    notes.append(f"{mismatch}, so the first is taken for the row's name, as R writes it")


def _wrong_width(row: pyarrow.csv.InvalidRow, header: Header, path: Path) -> DropsweepError:
    mismatch = f"{row.actual_columns} fields, and the table has {header.width}"
    shown = row.text[:80]
    advice = f"Complete or remove the row, or quote any value that holds {header.delimiter!r}"
    return DropsweepError(f"Line {row.number} of {path} has {mismatch}: {shown!r}. {advice}.")
