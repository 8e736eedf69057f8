"""Who is at work in a folder, and on what.

Each command and each trial holds a lock of its own, and keeps a note beside it. The operating
system drops the lock however the process ends, so a note counts for just as long as it is true.
No process number or clock decides that, and so it holds after a reboot and on other machines.
"""

import fcntl
import json
import os
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock

from dropsweep.errors import DropsweepError
from dropsweep.storage.layout import PRESENCE_PREFIX

_SECONDS_BETWEEN_NOTES = 1.0


@dataclass(frozen=True)
class CommandNote:
    """A command has the folder, whatever it may be doing."""

    host: str = field(default_factory=socket.gethostname)
    process: int = field(default_factory=os.getpid)


@dataclass(frozen=True)
class Forecast:
    """What is left of a sweep."""

    n_trials: int  # those that are running included
    seconds: float | None  # None until a trial has ended
    most_seconds: float | None  # if confirmation takes every seed that it may


@dataclass(frozen=True)
class SweepNote(Forecast):
    written: float  # as `time.time` gives it


@dataclass(frozen=True)
class TrialNote:
    number: int
    purpose: str  # such as "search" or "confirm"
    values: str  # those that tell it from the other trials, and its seed
    started: float  # as `time.time` gives it
    n_epochs: int | None  # None for a user's own training, whose length we do not know
    epoch: int = 0  # the latest to have ended
    seconds_to_epoch: float = 0.0


Note = CommandNote | SweepNote | TrialNote
_NOTE_TYPES = {kind.__name__: kind for kind in (CommandNote, SweepNote, TrialNote)}


class Presence:
    def __init__(self, note_file: Path) -> None:
        self._note_file = note_file
        self._last_written = time.monotonic()

    def update(self, note: Note) -> None:
        """Like `write`, but it does nothing if the last note is still fresh."""
        if time.monotonic() - self._last_written >= _SECONDS_BETWEEN_NOTES:
            self.write(note)

    def write(self, note: Note) -> None:
        """No note is worth a failed trial. Nor need it outlast a crash, so it is not synced."""
        self._last_written = time.monotonic()
        scratch = self._note_file.with_suffix(".tmp")
        with suppress(OSError):
            scratch.write_text(json.dumps([type(note).__name__, asdict(note)]))
            scratch.replace(self._note_file)


@contextmanager
def at_work(folder: Path, note: Note | None = None) -> Iterator[Presence]:
    """Show the note, or any later one, to readers meanwhile."""
    note_file = folder / f"{PRESENCE_PREFIX}{secrets.token_hex(8)}.json"
    try:
        # Readers find a lock only by its note, so none can get to it first.
        with FileLock(note_file.with_suffix(".lock")):
            presence = Presence(note_file)
            if note:
                presence.write(note)
            yield presence
    finally:
        _remove(note_file)


def notes_in(folder: Path) -> list[Note]:
    """Of the processes that are at work now. This writes nothing, and waits for nothing."""
    notes = []
    for note_file in _note_files(folder):
        # Its work may end at any moment.
        with suppress(FileNotFoundError):
            if _is_held(note_file):
                notes.append(_read(note_file))
    return notes


def remove_dead_notes(folder: Path) -> None:
    """Those that killed processes have left."""
    for note_file in _note_files(folder):
        with suppress(OSError, DropsweepError):
            if not _is_held(note_file):
                _remove(note_file)


def _note_files(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{PRESENCE_PREFIX}*.json"))


def _is_held(note_file: Path) -> bool:
    # FileLock would open the file for writing, and two readers would take each other for its owner.
    with note_file.with_suffix(".lock").open("rb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError as error:
            raise DropsweepError(
                f"Cannot tell what runs in {note_file.parent}, as its file system has no locks "
                f"here ({error.strerror})."
            ) from error
    return False


def _read(note_file: Path) -> Note:
    try:
        kind, fields = json.loads(note_file.read_bytes())
        note: Note = _NOTE_TYPES[kind](**fields)
    except (ValueError, KeyError, TypeError) as error:
        raise DropsweepError(
            f"Something is running in {note_file.parent}, but {note_file.name} cannot be read. "
            "Use the release of dropsweep that started it."
        ) from error
    return note


def _remove(note_file: Path) -> None:
    for suffix in (".json", ".tmp", ".lock"):
        with suppress(OSError):
            note_file.with_suffix(suffix).unlink()
