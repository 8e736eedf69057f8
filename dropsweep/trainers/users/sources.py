"""sources.json: the files that a user's own training has read, which must stay as they were."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from dropsweep.errors import DropsweepError
from dropsweep.storage import layout
from dropsweep.storage.folder import Folder
from dropsweep.system.files import read_json, shorter, write_json
from dropsweep.system.opened_files import NO_FILE, OpenedFiles, file_digest
from dropsweep.trainers.interface import Refusal

_MOST_ENTRIES = 1000

# Each file's digest, by its absolute path. None is for a file that the sweep's own trials write.
_Entries = dict[str, str | None]


@dataclass(frozen=True)
class SourceFiles:
    """Keeps the sources.json of a sweep, from its command and from any of its workers."""

    # Where the function's file is, or the command runs. It shows where a moved project has gone.
    home: Path = field(default_factory=Path.cwd)
    # The command imports the file first. To a worker, a cache that this made is just an old file.
    made_on_import: frozenset[str] = frozenset()

    def require_unchanged(self, folder: Folder) -> None:
        """Refuse to resume a sweep whose trials would now read something else."""
        for path, digest in self._load(folder).items():
            if digest is not None and path not in self.made_on_import:
                _require_same(path, digest, file_digest(path), folder)

    def add(self, opened: OpenedFiles, folder: Folder) -> None:
        """Take in a trial's files. Raises a `Refusal` if earlier trials read other contents."""
        try:
            with folder.lock():
                entries = self._load(folder)
                merged = self._merged(entries, opened, folder)
                if merged != entries:
                    content = {"home": str(self.home), "files": merged}
                    write_json(folder.path / layout.SOURCES_FILE, content)
        except OSError as error:
            raise Refusal(f"Cannot keep {folder.path / layout.SOURCES_FILE}: {error}") from error

    def _merged(self, entries: _Entries, opened: OpenedFiles, folder: Folder) -> _Entries:
        merged = dict(entries)
        written = opened.written | self.made_on_import
        for path in written & entries.keys():
            merged[path] = None

        for path, digest in opened.digests.items():
            if path in merged:
                _require_same(path, merged[path], digest, folder)
            elif len(merged) < _MOST_ENTRIES and self._is_worth_an_entry(path, folder):
                # A file that has appeared or changed since the sweep began, before any trial is
                # known to have read it, is taken for the work of another trial.
                is_own = path in written or path in opened.recent or digest == NO_FILE
                merged[path] = None if is_own else digest
        return merged

    def _is_worth_an_entry(self, path: str, folder: Folder) -> bool:
        """Not if it belongs to the run, or if it is gone, as a temporary file is."""
        run = folder.path.resolve()
        own_folders = [run]
        if self.home.resolve().is_relative_to(run):
            # The run shares its folder with the user's project.
            own_folders = [run / layout.TRIALS, run / layout.GIVEN]
        file = Path(os.path.realpath(path))
        if any(file.is_relative_to(own) for own in own_folders):
            return False
        return file_digest(path) != NO_FILE

    def _load(self, folder: Folder) -> _Entries:
        file = folder.path / layout.SOURCES_FILE
        if not file.exists():
            return {}
        try:
            stored = read_json(file)
            entries = stored["files"].items()
            return {self._now_at(path, stored["home"]): digest for path, digest in entries}
        except (DropsweepError, KeyError, TypeError, ValueError, AttributeError) as error:
            raise Refusal(f"{file} is damaged. Restore it from a copy, or delete it.") from error

    def _now_at(self, path: str, earlier_home: str) -> str:
        """A file has either moved with the project, or stayed where it was."""
        if earlier_home == str(self.home):
            return path
        moved = os.path.normpath(self.home / os.path.relpath(path, earlier_home))
        return path if file_digest(moved) == NO_FILE else moved


def _require_same(path: str, stored: str | None, found: str, folder: Folder) -> None:
    if stored is None or found == stored:
        return
    change = "is gone" if found == NO_FILE else "has changed"
    record = shorter(folder.path / layout.SOURCES_FILE)
    raise Refusal(
        f"{shorter(path)} {change} since this sweep's trials read it, so new trials could not be "
        "compared with them.\nRestore the file, or choose another hydra.sweep.dir. If the change "
        f"does not affect training, remove its entry from {record}."
    )
