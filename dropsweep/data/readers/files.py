"""The text of a file that may be compressed, or a workbook."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from dropsweep.data.memory import check_size
from dropsweep.data.readers.header import HEADER_WITHIN
from dropsweep.data.readers.names import same_name
from dropsweep.data.wording import listed
from dropsweep.errors import DropsweepError

MEMORY_PER_FILE_BYTE = 4


def _open_zip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith(("/", ".DS_Store"))]
        names = [name for name in names if not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise DropsweepError(
                f"{path} must hold one table, but holds: {listed(names)}. Unpack the one you mean."
            )
        return archive.open(names[0])


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": pa.input_stream,
    ".zip": _open_zip,
}


def read_utf8(path: Path, encodings: tuple[str, ...], max_gib: float | None) -> bytes:
    check_size(path.stat().st_size * MEMORY_PER_FILE_BYTE, f"Reading {path}", max_gib)
    if opener := _OPENERS.get(path.suffix.lower()):
        pieces: list[bytes] = []
        with opener(path) as file:
            while piece := file.read(1 << 24):  # in pieces, as a small file may unpack to any size
                pieces.append(piece)
                check_size(
                    sum(map(len, pieces)) * MEMORY_PER_FILE_BYTE,
                    f"Reading the start of {path}",
                    max_gib,
                )
        raw = b"".join(pieces)
    else:
        raw = path.read_bytes()
    for encoding in encodings:
        with suppress(UnicodeError, LookupError):
            if "\0" not in (text := raw.decode(encoding))[:4]:  # as UTF-16 would begin
                return raw if encoding == "utf-8" else text.encode()
    raise DropsweepError(
        f"{path} is not {encodings[-1]} text. Save it as UTF-8, or name its encoding, "
        "as in data.encoding=cp1252 or data.encoding=utf-16."
    )


def read_workbook(path: Path, wanted: list[str], max_gib: float | None, notes: list[str]) -> bytes:
    """The first sheet that names a wanted column, as CSV, so that its header is found as in any other table."""
    with zipfile.ZipFile(path) as archive:
        check_size(
            sum(part.file_size for part in archive.infolist()) * MEMORY_PER_FILE_BYTE,
            str(path),
            max_gib,
        )
    with pd.ExcelFile(path, engine="openpyxl") as book:
        parse = partial(pd.read_excel, book, header=None, dtype=object, na_filter=False)
        sheet, names = book.sheet_names[0], set(map(same_name, wanted))
        if len(book.sheet_names) > 1:
            tops = (
                (name, parse(sheet_name=name, nrows=HEADER_WITHIN).to_numpy(str).flat)
                for name in book.sheet_names
            )
            sheet = next(
                (name for name, top in tops if names.intersection(map(same_name, top))), sheet
            )
            notes.append(
                f"read the sheet '{sheet}' of {listed(book.sheet_names)}; put another first to read that"
            )
        return parse(sheet_name=sheet).to_csv(header=False, index=False).encode()
