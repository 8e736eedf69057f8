"""Adding rows to a table. Readers see it before or after, never between."""

import csv
import io
import math
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from dropsweep.core.columns import HISTORY, results_header
from dropsweep.core.trial import Row
from dropsweep.storage.layout import RESULTS_FILE
from dropsweep.system.files import inert, replacing, write_text


def append(path: Path, rows: Sequence[Row]) -> None:
    header = _header(path, rows)
    if not path.exists():
        write_text(path, _lines(header, rows, with_header=True))
    elif set(stored := _stored_header(path)) >= set(header):
        # Appending in place could leave half a line after kill -9 or on a full disk.
        with replacing(path) as scratch:
            shutil.copy(path, scratch)
            with scratch.open("a", encoding="utf-8", newline="") as file:
                file.write(_lines(stored, rows, with_header=False))
    else:  # it lacks a column, or a spreadsheet has saved it
        rewrite(path, lambda earlier: [*earlier, *rows])


def rewrite(path: Path, change: Callable[[list[Row]], list[Row]]) -> None:
    from dropsweep.storage.reading import read_table  # brings in pandas, which workers rarely need

    rows = change(read_table(path, keys_as_text=True).to_dict("records"))
    write_text(path, _lines(_header(path, rows), rows, with_header=True))


def _header(path: Path, rows: Sequence[Row]) -> list[str]:
    names = dict.fromkeys(name for row in rows for name in row)
    return results_header(names) if path.name == RESULTS_FILE else list(HISTORY | names)


def _cell(value: Any) -> Any:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return inert(value) if isinstance(value, str) else value


def _lines(header: list[str], rows: Sequence[Row], with_header: bool) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([header] * with_header)
    writer.writerows([_cell(row.get(name)) for name in header] for row in rows)
    return text.getvalue()


def _stored_header(path: Path) -> list[str]:
    """Empty unless the file is still as we write it."""
    with path.open("rb") as file:
        line = file.readline()
        if not line.startswith(b"sweep,trial,") or line.endswith(b"\r\n"):
            return []
        file.seek(-1, io.SEEK_END)
        return next(csv.reader([line.decode(errors="replace")])) if file.read() == b"\n" else []
