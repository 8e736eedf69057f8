"""Where a text table starts, what divides its fields, and what its columns are called."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from dropsweep.data.readers.names import find_columns, same_name
from dropsweep.errors import DropsweepError

HEADER_WITHIN = 50  # lines
_NUMBER = re.compile(r"\s*[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s*")


@dataclass
class Header:
    start: int  # the number of lines above it
    delimiter: str
    names: list[str]


def _rows(lines: list[str], delimiter: str) -> list[list[str]]:
    lines = [line.strip(" ") for line in lines] if delimiter == " " else lines
    return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))


def _candidates(lines: list[str], delimiters: str) -> list[Header]:
    """Each line, as each delimiter would divide it. A quoted name may run on into the next lines."""
    return [
        Header(
            start,
            delimiter,
            next(csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True), []),
        )
        for start in range(len(lines))
        for delimiter in delimiters
    ]


def _are_several(header: Header) -> bool:
    return sum(bool(name.strip()) for name in header.names) > 1


def _divided(lines: list[str]) -> list[Header]:
    """Spaces divide the fields only in a file that has no other delimiter on most lines."""
    found = list(filter(_are_several, _candidates(lines, ",;\t|")))
    if 2 * len({header.start for header in found}) < sum(bool(line.strip()) for line in lines):
        found += filter(_are_several, _candidates([line.strip() + "\n" for line in lines], " "))
    return found


def find_first_row(lines: list[str], path: Path) -> Header:
    """For a file without a header: the first line of the commonest layout. Its columns are called 0, 1, ..."""
    found = _divided(lines) or [header for header in _candidates(lines, ",") if header.names]
    if not found:
        raise DropsweepError(f"{path} has no rows.")
    layouts = Counter((header.delimiter, len(header.names)) for header in found)
    # Decimal commas can divide every line evenly too, so the comma gives way in a tie.
    first = max(
        found,
        key=lambda header: (layouts[header.delimiter, len(header.names)], header.delimiter != ","),
    )
    return Header(first.start, first.delimiter, [str(index) for index in range(len(first.names))])


def find_header(
    lines: list[str], wanted: list[str], key: str, path: Path, may_be_single: bool
) -> Header:
    """The first line that names the most of the wanted columns. A title may precede it."""
    found = _divided(lines) + (_candidates(lines, ",") if may_be_single else [])
    if not found:
        raise DropsweepError(
            f"{path} has no header of two or more columns divided by commas, semicolons or tabs."
        )
    names = set(map(same_name, wanted))
    matches = [len(names.intersection(map(same_name, header.names))) for header in found]
    header = (
        found[matches.index(max(matches))]
        if any(matches)
        else max(found, key=lambda header: len(header.names))
    )
    below = [
        row
        for row in _rows(lines[header.start :], header.delimiter)[1:]
        if len(row) > 1 and row != header.names
    ]
    if _is_data(header.names, [row for row in below if len(row) == len(header.names)], names):
        way = "If it has none, add data.header=false and give data.target as a column number: from 0, or -1 for the last"
        raise DropsweepError(
            f"{path} seems to have no header: line {header.start + 1} holds values, not names "
            f"({', '.join(header.names[:5])[:80]}). {way if key == 'data.target' else 'Add one'}."
        )
    if not any(matches):
        find_columns(wanted, header.names, key, path)
    if below and all(len(row) == len(header.names) + 1 for row in below[:-1] or below):
        if not any(row[-1].strip() for row in below):  # each row ends in a delimiter
            header.names.append("")
        elif len({row[0] for row in below}) == len(below):  # R writes no name above its row names
            header.names.insert(0, "")
    return header


def _is_data(names: list[str], rows: list[list[str]], wanted: set[str]) -> bool:
    """Whether a would-be header is just another row. Columns may well be called 0, 1, 2, or by years."""
    if not rows:
        return False
    recurs = [
        any(row[index] == name for row in rows) and bool(name.strip())
        for index, name in enumerate(names)
    ]
    is_number = [bool(_NUMBER.fullmatch(name)) for name in names]
    numbers = [
        float(name.replace(",", "."))
        for name, numeric in zip(names, is_number, strict=True)
        if numeric
    ]
    steps = {after - before for before, after in pairwise(numbers)}
    if steps == {1} or (len(numbers) > 5 and min(steps) > 0):
        return False
    like_a_row = any(is_number) and any(
        [bool(_NUMBER.fullmatch(cell)) for cell in row] == is_number for row in rows
    )
    named = any(
        same_name(name) in wanted and not (recurs[at] or is_number[at])
        for at, name in enumerate(names)
    )
    return not named and (like_a_row or 2 * sum(recurs) > len(names))
