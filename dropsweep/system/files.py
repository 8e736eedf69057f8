"""Paths, and writes that a crash, a full disk or a concurrent reader never sees half done."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dropsweep.errors import DropsweepError

# A spreadsheet would run a cell that starts with one of these, so we write an apostrophe first.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block succeeds."""
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise DropsweepError(f"{path} is damaged ({error}). Restore it from a copy.") from error


def inert(text: str) -> str:
    """Text as a cell that no spreadsheet runs. A number such as -1 stays as it is."""
    try:
        float(text)
    except ValueError:
        if text.startswith(FORMULA_STARTS):
            return "'" + text
    return text


def shorter(path: Path | str) -> str:
    """A path as the user would type it from here."""
    here = Path.cwd()
    if Path(path).is_relative_to(here):
        return str(Path(path).relative_to(here))
    return str(path)
