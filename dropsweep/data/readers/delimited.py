"""CSV and its kin, from bytes to columns of text."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dropsweep.data.readers.header import HEADER_WITHIN, Header, find_first_row, find_header
from dropsweep.errors import DropsweepError


@dataclass(frozen=True)
class Request:
    wanted: list[str]  # columns by which to know the header
    key: str  # who wants them, for messages
    header: bool
    encodings: tuple[str, ...]  # the first that fits is taken
    max_gib: float | None
    every_row: bool = False  # new rows: skip none, and read only the wanted columns


def _lines(utf8: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(utf8), "utf-8-sig", newline="")


def read_delimited(
    utf8: bytes, path: Path, request: Request, notes: list[str]
) -> tuple[pa.Table, str]:
    """The rows under the header, and the delimiter."""
    csv.field_size_limit(2**31 - 1)
    lines = list(islice(_lines(utf8), HEADER_WITHIN))
    if request.header:
        may_be_single = request.every_row and len(request.wanted) == 1
        header = find_header(lines, request.wanted, request.key, path, may_be_single)
    else:
        header = find_first_row(lines, path)
    delimiter, width = header.delimiter, len(header.names)
    ragged: list[pyarrow.csv.InvalidRow] = []
    first_line = header.start + 1

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f'{delimiter} \t"\x1a'):
            ragged.append(row)
        return "skip"

    spaced = delimiter == " " or (
        b'"' in utf8 and re.search(re.escape(delimiter).encode() + b' +"', utf8)
    )
    positions = [str(index) for index in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(_without_spaces(utf8, header) if spaced else utf8),
        pyarrow.csv.ReadOptions(
            skip_rows=header.start, column_names=positions, use_threads=False, block_size=1 << 24
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=width > 1,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
    )
    texts = [*table.columns, pa.array([row.text for row in ragged], pa.string())]
    if b'"' in utf8 and any(
        pc.any(pc.match_substring_regex(cells, "[\r\n]")).as_py() for cells in texts
    ):
        _require_closed_quotes(utf8, path, header)
    if (
        request.header and ragged and ragged[0].number == first_line
    ):  # a header with one name too few
        del ragged[0]
    elif request.header:
        table = table.slice(1)
    for row in ragged:
        if row.actual_columns > 1 or request.every_row:
            raise DropsweepError(
                f"Line {row.number} of {path} has {row.actual_columns} fields, and the table has {width}: "
                f"{row.text[:80]!r}. Complete or remove the row, or quote any value that holds {delimiter!r}."
            )
    if ragged:
        notes.append(
            f"skipped {len(ragged):,} lines without a delimiter, such as {ragged[0].text[:60]!r}"
        )
    return table.rename_columns(header.names), delimiter


def _without_spaces(utf8: bytes, header: Header) -> bytes:
    """Arrow cannot skip the spaces before a value, and so would not see the quote that follows them."""
    lines, rewritten = _lines(utf8), io.StringIO()
    rewritten.writelines(islice(lines, header.start))
    trimmed = (line.strip(" \r\n") + "\n" for line in lines)
    rows = csv.reader(trimmed, delimiter=header.delimiter, skipinitialspace=True)
    csv.writer(rewritten, delimiter=header.delimiter).writerows(rows)
    return rewritten.getvalue().encode()


def _require_closed_quotes(utf8: bytes, path: Path, header: Header) -> None:
    """Arrow takes a stray quote for the start of one long value, which swallows the rows after it."""
    lines = islice(_lines(utf8), header.start, None)
    rows, whole_lines = (
        csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True),
        0,
    )
    try:
        for _ in rows:
            whole_lines = rows.line_num
    except csv.Error as error:
        raise DropsweepError(
            f"Line {header.start + whole_lines + 1} of {path} opens a quote that does not close at the end of its "
            'value. Remove it, or quote the whole value and write "" for a quote within it.'
        ) from error
