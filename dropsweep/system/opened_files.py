"""Noting which of the user's files some code opens, through Python's audit events.

Files that compiled code or another process opens raise no event here, and are not seen.
"""

# Paths are plain text here, as a `Path` for each one would slow down code that opens millions.
# ruff: noqa: PTH100, PTH111, PTH113, PTH116, PTH118, PTH122, PTH123

import hashlib
import importlib.util
import os
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from dropsweep.system.libraries import is_in_library

NO_FILE = ""  # the digest of a path that leads to no regular file

# The limit for each suffix keeps a million images from crowding out the one YAML file.
_MOST_READ_OF_A_SUFFIX = 50
_MOST_READ = 500
_MOST_WRITTEN = 1000
# A larger file counts by its size and by samples. Digests are stored, so these must not change.
_LARGEST_READ_WHOLE = 4 * 2**20
_N_SAMPLES = 16
_SAMPLE_BYTES = 64 * 2**10
_DIGEST_LENGTH = 16

# `torch.save` writes from compiled code, so only the time of such a file shows that it was written.
_CHECKPOINT_SUFFIXES = (".pt", ".pth", ".ckpt")
_SYSTEM_FOLDERS = ("/dev", "/proc", "/sys", "/run", "/tmp", "/System", "/Library", "/opt/homebrew")
_PARTS_OF_AN_INSTALLATION = ("bin", "etc", "include", "lib", "lib64", "share", "ssl")
_SCRATCH_VARIABLES = ("TMPDIR", "XDG_CACHE_HOME", "HF_HOME", "TORCH_HOME")


@dataclass
class OpenedFiles:
    """Every path is absolute."""

    # Each file that was opened for reading, with its digest as it was first opened.
    digests: dict[str, str] = field(default_factory=dict)
    # Those of them that had only just been made or changed, by whichever program.
    recent: set[str] = field(default_factory=set)
    # The files that the code itself wrote, renamed or removed.
    written: set[str] = field(default_factory=set)

    def followed_by(self, later: "OpenedFiles") -> "OpenedFiles":
        return OpenedFiles(
            digests=later.digests | self.digests,
            recent=self.recent | (later.recent - self.digests.keys()),
            written=self.written | later.written,
        )


@contextmanager
def noting_files(recent_from: float | None = None) -> Iterator[OpenedFiles]:
    """Note what this process opens within the block.

    A file is recent if it has changed since the time `recent_from`, which by default is now.
    """
    _install_hook()
    recent_from = recent_from or time.time()
    watch = _FileWatch(recent_from)
    _watches.append(watch)
    try:
        yield watch.opened
    finally:
        with suppress(ValueError):  # a fork within the block has no watches
            _watches.remove(watch)
        for path in list(watch.opened.digests):
            if path.endswith(_CHECKPOINT_SUFFIXES) and has_changed_since(path, recent_from):
                watch.opened.written.add(path)


def users_files(paths: Iterable[str]) -> list[str]:
    """Those of the paths that a watch would note: no library's, no cache's, and none hidden."""
    watch = _FileWatch(recent_from=time.time())
    return list(filter(watch.is_users_file, map(os.path.abspath, paths)))


def file_digest(path: str) -> str:
    """A hash of the file's contents, at a cost that does not grow with its size."""
    # Reading a pipe would take its contents from the code that waits for them.
    if not os.path.isfile(path):
        return NO_FILE
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            digest = hashlib.sha256(str(size).encode())
            if size <= _LARGEST_READ_WHOLE:
                digest.update(file.read())
            else:
                for sample in range(_N_SAMPLES):
                    file.seek((size - _SAMPLE_BYTES) * sample // (_N_SAMPLES - 1))
                    digest.update(file.read(_SAMPLE_BYTES))
    except OSError:
        return NO_FILE
    return digest.hexdigest()[:_DIGEST_LENGTH]


class _FileWatch:
    def __init__(self, recent_from: float) -> None:
        self.opened = OpenedFiles()
        self._recent_from = recent_from
        self._n_read: Counter[str] = Counter()  # by suffix
        self._working_folder = Path.cwd()
        self._foreign_folders = _foreign_folders()
        self._is_users_folder = cache(self._judge_folder)

    def note_read(self, name: str) -> None:
        if name.endswith(".pyc"):
            # An import opens the source only if it has not been compiled before.
            name = importlib.util.source_from_cache(name)
        digests = self.opened.digests
        _, suffix = os.path.splitext(name)
        if self._n_read[suffix] >= _MOST_READ_OF_A_SUFFIX or len(digests) >= _MOST_READ:
            return
        path = os.path.abspath(name)
        if path in digests or not self.is_users_file(path):
            return

        self._n_read[suffix] += 1
        digests[path] = NO_FILE  # taking the digest opens the file, and so leads here again
        digests[path] = file_digest(path)
        if has_changed_since(path, self._recent_from):
            self.opened.recent.add(path)

    def note_write(self, name: str) -> None:
        path = os.path.abspath(name)
        has_room = len(self.opened.written) < _MOST_WRITTEN
        if has_room or path in self.opened.digests:
            self.opened.written.add(path)

    def is_users_file(self, path: str) -> bool:
        folder, _, name = path.rpartition(os.sep)
        return self._is_users_folder(folder) and not name.startswith(".")

    def _judge_folder(self, folder: str) -> bool:
        if is_in_library(folder):
            return False
        for place in (Path(folder), *Path(folder).parents):
            # A project may itself lie in a hidden or a temporary folder.
            if self._working_folder.is_relative_to(place):
                return True
            if place.name.startswith(".") or str(place) in self._foreign_folders:
                return False
        return True


def _foreign_folders() -> set[str]:
    """The folders of the system, of Python's installation, of caches and of temporary files."""
    folders = {*_SYSTEM_FOLDERS, os.path.expanduser("~/Library/Caches")}
    for installation in ("/", "/usr", "/usr/local", sys.prefix, sys.base_prefix):
        folders.update(os.path.join(installation, part) for part in _PARTS_OF_AN_INSTALLATION)
    for variable in _SCRATCH_VARIABLES:
        if os.environ.get(variable):
            folders.add(os.path.abspath(os.environ[variable]))
    return folders


def has_changed_since(path: str, moment: float) -> bool:
    """This goes by the change time, as a download or an archive sets the modification time back."""
    try:
        return os.stat(path).st_ctime >= moment
    except OSError:
        return False


_watches: list[_FileWatch] = []


@cache
def _install_hook() -> None:
    """Once for each process, as a hook cannot be removed."""
    sys.addaudithook(_on_event)
    # What a DataLoader's worker notes would never reach us.
    os.register_at_fork(after_in_child=_watches.clear)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    """Python calls this for every audit event, even for `id`, so it has to return quickly."""
    if event not in ("open", "os.rename", "os.remove"):
        return
    for watch in _watches:
        # An error here would be raised in the user's code. A descriptor gives a TypeError.
        with suppress(OSError, TypeError, ValueError):
            _note_event(watch, event, arguments)


def _note_event(watch: _FileWatch, event: str, arguments: tuple[Any, ...]) -> None:
    if event == "os.rename":
        source, destination, *_ = arguments
        watch.note_write(os.fsdecode(source))
        watch.note_write(os.fsdecode(destination))
    elif event == "os.remove":
        path, _folder_descriptor = arguments
        watch.note_write(os.fsdecode(path))
    else:
        path, _mode, flags = arguments
        if flags & (os.O_WRONLY | os.O_RDWR):
            watch.note_write(os.fsdecode(path))
        else:
            watch.note_read(os.fsdecode(path))
