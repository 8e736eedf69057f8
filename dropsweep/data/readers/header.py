"""Where a text table starts, what divides its fields, and what its columns are called."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from dropsweep.data.readers.names import find_columns, same_name
from dropsweep.errors import DropsweepError

HEADER_WITHIN = 50  # lines
_DELIMITERS = ",;\t|"
_NUMBER = re.compile(r"\s*[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s*")
# More numbers than this do not rise from left to right by chance.
_MAX_RISING_BY_CHANCE = 5


@dataclass(frozen=True)
class Header:
    """A line that is, or might be, the header of a table."""

    start: int  # the number of lines above it
    delimiter: str
    names: list[str]
    has_row_names: bool = False  # whether the first of `names` was added for them

    @property
    def width(self) -> int:
        return len(self.names)


def find_first_row(lines: list[str], path: Path) -> Header:
    """For a file without a header, the first line of the commonest layout.

    Its columns are called 0, 1, and so on.
    """
    candidates = _divided_lines(lines)
    if not candidates:
        candidates = [header for header in _candidates(lines, ",") if header.names]
    if not candidates:
        raise DropsweepError(f"{path} has no rows.")
    layouts = Counter((header.delimiter, header.width) for header in candidates)

    def likelihood(header: Header) -> tuple[int, bool]:
        n_lines_alike = layouts[header.delimiter, header.width]
        # Decimal commas can divide every line evenly too, so the comma gives way in a tie.
        return n_lines_alike, header.delimiter != ","

    first = max(candidates, key=likelihood)
    return replace(first, names=[str(index) for index in range(first.width)])


def find_header(
    lines: list[str], wanted: list[str], key: str, path: Path, may_be_single: bool
) -> Header:
    """The first line that names the most of the wanted columns. A title may precede it.

    `key` says who wants them, for messages. If `may_be_single`, one column makes a table.
    """
    candidates = _divided_lines(lines)
    if may_be_single:
        candidates += _candidates(lines, ",")
    if not candidates:
        raise DropsweepError(
            f"{path} has no header of two or more columns divided by commas, semicolons or tabs."
        )
    wanted_names = set(map(same_name, wanted))

    def count_wanted(header: Header) -> int:
        return len(wanted_names.intersection(map(same_name, header.names)))

    header = max(candidates, key=count_wanted)
    names_a_wanted_column = count_wanted(header) > 0
    if not names_a_wanted_column:
        header = max(candidates, key=lambda candidate: candidate.width)

    rows = _rows_below(header, lines)
    if _is_data(header, rows, wanted_names):
        raise _no_header(header, key, path)
    if not names_a_wanted_column:
        # This raises the error that says which column is missing, and what there is instead.
        find_columns(wanted, header.names, key, path)
    return _with_unnamed_column(header, rows)


def _divided_lines(lines: list[str]) -> list[Header]:
    """Each way in which a line falls into two or more fields.

    Spaces divide the fields only in a file that has no other delimiter on most lines.
    """
    divided = list(filter(_has_several_names, _candidates(lines, _DELIMITERS)))
    n_divided_lines = len({header.start for header in divided})
    n_filled_lines = _count_filled(lines)
    if 2 * n_divided_lines < n_filled_lines:
        trimmed = [line.strip() + "\n" for line in lines]
        divided += filter(_has_several_names, _candidates(trimmed, " "))
    return divided


def _candidates(lines: list[str], delimiters: str) -> list[Header]:
    """Each line, as each delimiter would divide it."""
    candidates = []
    for start in range(len(lines)):
        for delimiter in delimiters:
            # The reader is given the later lines too, as a quoted name may run on into them.
            rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
            candidates.append(Header(start, delimiter, names=next(rows, [])))
    return candidates


def _count_filled(texts: list[str]) -> int:
    return sum(1 for text in texts if text.strip())


def _has_several_names(header: Header) -> bool:
    return _count_filled(header.names) > 1


def _rows_below(header: Header, lines: list[str]) -> list[list[str]]:
    """The rows of several fields under a header, less any that repeat it."""
    lines = lines[header.start :]
    if header.delimiter == " ":
        lines = [line.strip(" ") for line in lines]
    rows = list(csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True))
    return [row for row in rows[1:] if len(row) > 1 and row != header.names]


def _with_unnamed_column(header: Header, rows: list[list[str]]) -> Header:
    """The header, with an empty name added if the rows show that it is one short."""
    if not rows:
        return header
    # The last row may have been cut off, as only the first lines of the file are looked at.
    whole_rows = rows[:-1] if len(rows) > 1 else rows
    if any(len(row) != header.width + 1 for row in whole_rows):
        return header

    each_ends_in_a_delimiter = not any(row[-1].strip() for row in rows)
    if each_ends_in_a_delimiter:
        return replace(header, names=[*header.names, ""])
    # R writes no name above its row names, which all differ.
    first_fields = {row[0] for row in rows}
    if len(first_fields) == len(rows):
        return replace(header, names=["", *header.names], has_row_names=True)
    return header


def _is_data(header: Header, rows: list[list[str]], wanted_names: set[str]) -> bool:
    """Whether a would-be header is just another row."""
    rows = [row for row in rows if len(row) == header.width]
    if not rows or _are_numbered_in_order(header.names):
        return False

    n_recurring = 0
    for index, name in enumerate(header.names):
        if _recurs(name, index, rows):
            n_recurring += 1
        elif same_name(name) in wanted_names and not _NUMBER.fullmatch(name):
            return False
    if 2 * n_recurring > header.width:
        return True

    its_numbers = _mark_numbers(header.names)
    if not any(its_numbers):
        return False
    return any(_mark_numbers(row) == its_numbers for row in rows)


def _are_numbered_in_order(names: list[str]) -> bool:
    """Columns may well be called 0, 1, 2, or by years."""
    numbers = [float(name.replace(",", ".")) for name in names if _NUMBER.fullmatch(name)]
    steps = {after - before for before, after in pairwise(numbers)}
    if steps == {1}:
        return True
    return len(numbers) > _MAX_RISING_BY_CHANCE and min(steps) > 0


def _recurs(name: str, index: int, rows: list[list[str]]) -> bool:
    """Whether a would-be name is also a value in its own column."""
    if not name.strip():
        return False
    return any(row[index] == name for row in rows)


def _mark_numbers(fields: list[str]) -> list[bool]:
    return [bool(_NUMBER.fullmatch(field)) for field in fields]


def _no_header(first_row: Header, key: str, path: Path) -> DropsweepError:
    shown = ", ".join(first_row.names[:5])[:80]
    advice = "Add one"
    if key == "data.target":
        advice = (
            "If it has none, add data.header=false and give data.target as a column number: "
            "from 0, or -1 for the last"
        )
    return DropsweepError(
        f"{path} seems to have no header: line {first_row.start + 1} holds values, not names "
        f"({shown}). {advice}."
    )
