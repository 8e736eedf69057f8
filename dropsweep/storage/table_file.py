"""A table on disk. A reader sees it before a change or after it, never in between."""

import csv
import io
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dropsweep.storage import columns
from dropsweep.storage.rows import Row, is_empty
from dropsweep.system.files import inert, replacing, write_text

_OUR_HEADER_START = f"{columns.SWEEP},{columns.TRIAL},".encode()


@dataclass(frozen=True)
class TableFile:
    path: Path
    schema: dict[str, str]
    arrange: Callable[[Iterable[str]], list[str]]  # from the rows' columns to the table's header

    def rows(self) -> list[Row]:
        if not self.path.exists():
            return []
        # This brings in pandas, which workers rarely need.
        from dropsweep.storage.parsing import read_table

        return read_table(self.path, self.schema, keys_as_text=True).to_dict("records")

    def write(self, rows: Sequence[Row]) -> None:
        header = self._header_for(rows)
        lines = [header, *(_cells(row, header) for row in rows)]
        write_text(self.path, _as_csv(lines))

    def append(self, rows: Sequence[Row]) -> None:
        stored_header = self._stored_header()
        if not set(self._header_for(rows)) <= set(stored_header):
            # It is new, or lacks a column, or a spreadsheet has saved it.
            self.write([*self.rows(), *rows])
            return
        # Appending in place could leave half a line after kill -9 or on a full disk.
        with replacing(self.path) as scratch:
            shutil.copy(self.path, scratch)
            with scratch.open("a", encoding="utf-8", newline="") as file:
                file.write(_as_csv(_cells(row, stored_header) for row in rows))

    def _header_for(self, rows: Sequence[Row]) -> list[str]:
        names: dict[str, None] = {}
        for row in rows:
            names.update(dict.fromkeys(row))
        return self.arrange(names)

    def _stored_header(self) -> list[str]:
        """Empty unless the file is there, and still as we write it."""
        if not self.path.exists():
            return []
        with self.path.open("rb") as file:
            first_line = file.readline()
            if not first_line.startswith(_OUR_HEADER_START) or first_line.endswith(b"\r\n"):
                return []
            file.seek(-1, io.SEEK_END)
            if file.read() != b"\n":
                return []
        return next(csv.reader([first_line.decode(errors="replace")]))


def _cells(row: Row, header: list[str]) -> list[Any]:
    return [_cell(name, row.get(name)) for name in header]


def _cell(name: str, value: Any) -> Any:
    if is_empty(value):
        return ""
    if name in columns.WHOLE_OR_EMPTY:
        return int(value)
    return inert(value) if isinstance(value, str) else value


def _as_csv(lines: Iterable[list[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(lines)
    return text.getvalue()
