"""Adding a trial to the tables. Any process may; readers see a table before or after, never between."""

import csv
import io
import math
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from dropsweep.files import replacing, write_text
from dropsweep.results.columns import FORMULA_STARTS, HISTORY, HISTORY_FILE, RESULTS_FILE, results_header

Row = dict[str, Any]


def table_lock(folder: Path) -> FileLock:
    return FileLock(folder / ".tables.lock", is_singleton=True)


def record(folder: Path, row: Row, history: Sequence[Row]) -> None:
    """The results row goes last: a trial counts once it is there."""
    keys = {"sweep": row["sweep"], "trial": row["trial"]}
    with table_lock(folder):
        _append(folder / HISTORY_FILE, list(HISTORY), [keys | epoch for epoch in history])
        _append(folder / RESULTS_FILE, results_header(row), [row])


def drop_unfinished_history(folder: Path, trials: set[int]) -> None:
    """Remove the epochs of a trial that was killed between the two writes of `record`."""
    path = folder / HISTORY_FILE
    if path.exists():
        header, rows = _read(path)
        if len(kept := [row for row in rows if row["trial"] in trials]) < len(rows):
            write_text(path, _lines(header, kept, with_header=True))


def _cell(value: Any) -> Any:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, str) and value.startswith(FORMULA_STARTS):
        try:
            float(value)
        except ValueError:
            return "'" + value
    return value


def _lines(header: list[str], rows: Sequence[Row], with_header: bool) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([header] * with_header)
    writer.writerows([_cell(row.get(name)) for name in header] for row in rows)
    return text.getvalue()


def _read(path: Path) -> tuple[list[str], list[Row]]:
    from dropsweep.results.load import read_table  # brings in pandas, which workers rarely need

    frame = read_table(path, keys_as_text=True)
    return list(frame), frame.to_dict("records")


def _takes_appending(path: Path, header: list[str]) -> bool:
    with path.open("rb") as file:
        if file.readline() != _lines(header, [], with_header=True).encode():
            return False
        file.seek(-1, io.SEEK_END)
        return file.read() == b"\n"


def _append(path: Path, header: list[str], rows: Sequence[Row]) -> None:
    if not path.exists():
        write_text(path, _lines(header, rows, with_header=True))
    elif _takes_appending(path, header):
        # Appending in place could leave half a line after kill -9 or on a full disk.
        with replacing(path) as scratch:
            shutil.copy(path, scratch)
            with scratch.open("a", encoding="utf-8", newline="") as file:
                file.write(_lines(header, rows, with_header=False))
    else:  # other columns than ours, or a spreadsheet has saved it
        columns, earlier = _read(path)
        merged = (
            results_header([*header, *columns]) if path.name == RESULTS_FILE else [*dict.fromkeys(header + columns)]
        )
        write_text(path, _lines(merged, [*earlier, *rows], with_header=True))
