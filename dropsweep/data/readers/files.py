"""The text of a file that may be compressed."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from dropsweep.data.memory import check_size
from dropsweep.data.wording import listed
from dropsweep.errors import DropsweepError

MEMORY_PER_FILE_BYTE = 4
_PIECE_BYTES = 2**24


def _is_clutter(name: str) -> bool:
    """Whether an entry of a zip file is a folder, or something that macOS added."""
    return name.endswith(("/", ".DS_Store")) or name.startswith("__MACOSX")


def _open_zip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not _is_clutter(name)]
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
    """A file's text as UTF-8. It is taken to be in the first of the encodings that fits."""
    raw = _read_unpacked(path, max_gib)
    for encoding in encodings:
        with suppress(UnicodeError, LookupError):
            text = raw.decode(encoding)
            # UTF-16 can pass for another encoding, but then there are zeros at its start.
            if "\0" not in text[:4]:
                return raw if encoding == "utf-8" else text.encode()
    raise DropsweepError(
        f"{path} is not {encodings[-1]} text. Save it as UTF-8, or name its encoding, "
        "as in data.encoding=cp1252 or data.encoding=utf-16."
    )


def _read_unpacked(path: Path, max_gib: float | None) -> bytes:
    check_size(path.stat().st_size * MEMORY_PER_FILE_BYTE, f"Reading {path}", max_gib)
    opener = _OPENERS.get(path.suffix.lower())
    if opener is None:
        return path.read_bytes()

    # A small file may unpack to any size, so the size is checked after each piece.
    pieces = []
    n_bytes = 0
    with opener(path) as file:
        while piece := file.read(_PIECE_BYTES):
            pieces.append(piece)
            n_bytes += len(piece)
            check_size(n_bytes * MEMORY_PER_FILE_BYTE, f"Reading the start of {path}", max_gib)
    return b"".join(pieces)
