"""Paths, and writes that a crash, a full disk or a concurrent reader never sees half done."""

import json
import os
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from dropsweep.errors import DropsweepError

# A spreadsheet would run a cell that starts with one of these, so we write an apostrophe first.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")

_STDOUT = 1
_STDERR = 2


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give the block a scratch path, which takes the place of `path` if the block succeeds.

    This is for our own files. It follows no link, as one in a folder that someone else has made
    could lead to any file of the user's.
    """
    # The scratch file lies beside the file, as a rename cannot cross file systems.
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def writing_output(path: Path) -> AbstractContextManager[Path]:
    """Like `replacing`, for an output that the user has named.

    A symbolic link stays, and the file that it leads to is replaced. A stream is only written to.
    """
    if is_stream(path):
        return _sending_to_stream(path)
    return replacing(behind_links(path))


def behind_links(path: Path) -> Path:
    return path.resolve() if path.is_symlink() else path


def is_stream(path: Path) -> bool:
    """Whether the path leads to something that we must neither read nor replace.

    That is a device, a named pipe, or the file to which the shell sends our own output.
    """
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return False
    if stat.S_ISREG(mode):
        return _is_open_as(path, _STDOUT) or _is_open_as(path, _STDERR)
    return not stat.S_ISDIR(mode)


def is_standard_output(path: Path) -> bool:
    """Whether the path leads to where `print` writes, as /dev/stdout does."""
    return _is_open_as(path, _STDOUT)


def _is_open_as(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except OSError:
        # The path does not exist, or the descriptor is closed.
        return False


@contextmanager
def _sending_to_stream(path: Path) -> Iterator[Path]:
    # The scratch file cannot lie beside the stream, whose folder may be /dev.
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder, "scratch")
        yield scratch
        with scratch.open("rb") as content, _open_stream(path) as stream:
            shutil.copyfileobj(content, stream)


def _open_stream(path: Path) -> BinaryIO:
    # If our own output goes to a file, opening that file again would empty it.
    for descriptor, printed in ((_STDOUT, sys.stdout), (_STDERR, sys.stderr)):
        if _is_open_as(path, descriptor):
            printed.flush()
            return os.fdopen(descriptor, "wb", closefd=False)
    return path.open("wb")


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


def users_path(text: str | os.PathLike[str]) -> Path:
    """With `~` expanded. As in a shell, `~name` is an ordinary name if there is no such user."""
    # Path.expanduser would raise there.
    return Path(os.path.expanduser(text))  # noqa: PTH111


def shorter(path: Path | str) -> str:
    """A path as the user would type it from here."""
    here = Path.cwd()
    if Path(path).is_relative_to(here):
        return str(Path(path).relative_to(here))
    return str(path)
