"""A run's folder. Its tables are the source of truth: a trial has happened once it has a row."""

import os
import secrets
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from dropsweep.core.trial import EpochRecord, Record
from dropsweep.errors import DropsweepError
from dropsweep.storage import columns, layout
from dropsweep.storage.manifest import Kind, Manifest, load_manifest
from dropsweep.storage.presence import CommandNote, at_work, remove_dead_notes
from dropsweep.storage.rows import epoch_of_row, record_of_row, row_of_epoch, row_of_record
from dropsweep.storage.table_file import TableFile
from dropsweep.storage.trial_folder import TrialFolder
from dropsweep.system.files import write_bytes, write_text

_KIND_NAMES = {
    Kind.SINGLE: "a single run",
    Kind.SWEEP: "a sweep",
    Kind.STOCK: "a sweep by one of Hydra's stock sweepers",
}


@dataclass(frozen=True)
class Folder:
    path: Path

    def open(self, kind: Kind) -> Manifest | None:
        """Make sure that we can write here and spoil nothing. Returns any earlier manifest."""
        self._require_writable(kind)
        # Listed before the manifest is read: a stock sweeper's first job may be writing both.
        taken = [name for name in layout.OWN_NAMES if (self.path / name).exists()]
        if layout.STUDY_FILE in taken:
            # Optuna only adds to a study, and may just have made this one for a stock sweeper.
            taken.remove(layout.STUDY_FILE)

        manifest = load_manifest(self.path)
        if manifest is None and taken:
            raise DropsweepError(
                f"{self.path} already has a '{taken[0]}', and no {layout.MANIFEST_FILE} to say "
                "whose. Choose another folder."
            )
        if manifest and manifest.kind != kind:
            raise DropsweepError(
                f"{self.path} holds {_KIND_NAMES[manifest.kind]}. "
                f"Choose another folder for {_KIND_NAMES[kind]}."
            )
        return manifest

    def _require_writable(self, kind: Kind) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
        except OSError as error:
            key = "hydra.run.dir" if kind == Kind.SINGLE else "hydra.sweep.dir"
            raise DropsweepError(
                f"Cannot write to {self.path}: {error.strerror}. "
                f"Choose another folder with {key}=..."
            ) from error

    def lock(self, name: str = layout.TABLES_LOCK) -> FileLock:
        """The operating system drops a lock however its process ends, so none is ever stale."""
        return FileLock(self.path / name, is_singleton=True)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keep any second sweep out, and show onlookers that the folder is in use."""
        lock = FileLock(self.path / layout.SWEEP_LOCK)
        try:
            lock.acquire(blocking=False)
        except Timeout as error:
            raise DropsweepError(
                f"Another sweep is running in {self.path}. "
                "Wait for it, or choose another hydra.sweep.dir."
            ) from error
        try:
            with at_work(self.path, CommandNote()):
                yield
        finally:
            # Those of earlier commands, and of the workers that this one has had to kill.
            remove_dead_notes(self.path)
            lock.release()

    def save_origin(self) -> None:
        """Note the working folder, which any relative path in the command starts from."""
        write_bytes(self.path / layout.ORIGIN_FILE, os.fsencode(Path.cwd()))

    def origin(self) -> Path | None:
        """None if it was not noted, or this machine has no such folder."""
        file = self.path / layout.ORIGIN_FILE
        if not file.exists():
            return None
        origin = Path(os.fsdecode(file.read_bytes()))
        # Unlike Path.is_dir, this does not raise within a folder that is closed to us.
        return origin if origin.is_absolute() and os.path.isdir(origin) else None  # noqa: PTH112

    @contextmanager
    def token(self) -> Iterator[str]:
        """Jobs write rows only while the folder holds their command's token.

        That shuts out the jobs that a killed command has left running.
        """
        token = secrets.token_hex(8)
        with self.lock():
            write_text(self.path / layout.TOKEN_FILE, token)
            self._remove_half_written_tables()
        try:
            yield token
        finally:
            (self.path / layout.TOKEN_FILE).unlink(missing_ok=True)

    def _remove_half_written_tables(self) -> None:
        for name in (layout.RESULTS_FILE, layout.HISTORY_FILE):
            for scratch in self.path.glob(f".{name}.*.tmp"):
                scratch.unlink()

    def holds(self, token: str) -> bool:
        try:
            return (self.path / layout.TOKEN_FILE).read_text() == token
        except FileNotFoundError:
            return False

    def trial(self, number: int) -> TrialFolder:
        return TrialFolder(self.path / layout.TRIALS / str(number))

    def next_number(self, records: Sequence[Record]) -> int:
        """No number is given twice, so that no trial is taken for the owner of another's files."""
        used = [record.number for record in records]
        for path in (self.path / layout.TRIALS).glob("*"):
            if path.name.isdecimal():
                used.append(int(path.name))
        return max(used, default=-1) + 1

    def reserve_number(self, lowest: int) -> int:
        """Make the folder of the first trial from `lowest` on that no other process has."""
        number = lowest
        while True:
            try:
                self.trial(number).path.mkdir(parents=True)
            except FileExistsError:
                number += 1
            else:
                return number

    @property
    def _results(self) -> TableFile:
        return TableFile(self.path / layout.RESULTS_FILE, columns.RESULTS, columns.results_header)

    @property
    def _history(self) -> TableFile:
        return TableFile(self.path / layout.HISTORY_FILE, columns.HISTORY, columns.history_header)

    def add(self, records: Sequence[Record]) -> None:
        """The epochs go first, so that a kill never leaves a row without them."""
        epoch_rows = []
        for record in records:
            owner = {columns.SWEEP: record.sweep, columns.TRIAL: record.number}
            epoch_rows += [owner | row_of_epoch(epoch) for epoch in record.curve]
        with self.lock():
            self._history.append(epoch_rows)
            self._results.append([row_of_record(record) for record in records])

    def records(self) -> list[Record]:
        rows = self._results.rows()
        curves: dict[int, list[EpochRecord]] = defaultdict(list)
        for row in sorted(self._history.rows(), key=lambda row: row[columns.EPOCH]):
            curves[row[columns.TRIAL]].append(epoch_of_row(row))
        return [record_of_row(row, curves[row[columns.TRIAL]]) for row in rows]

    def drop_stray_epochs(self, records: Sequence[Record]) -> None:
        """Those of trials that have no row, as after a kill."""
        numbers = {record.number for record in records}
        rows = self._history.rows()
        kept = [row for row in rows if row[columns.TRIAL] in numbers]
        if len(kept) < len(rows):
            self._history.write(kept)

    def add_lacking_keys(self, values: Mapping[str, float]) -> bool:
        """Give every row the values of those keys that have no column. True if there were any."""
        rows = self._results.rows()
        if not rows:
            return False
        cells = {columns.column_of(key): value for key, value in values.items()}
        lacking = {column: cell for column, cell in cells.items() if column not in rows[0]}
        if lacking:
            self._results.write([row | lacking for row in rows])
        return bool(lacking)


def refuse_own_file(path: Path) -> None:
    """For an output that the user names: it must not be, or lie within, what a run keeps."""
    # Path.resolve would raise at a link that leads back to itself.
    path = Path(os.path.realpath(path))
    protected = set(layout.OWN_NAMES) - {layout.REPORT_FILE, layout.FIGURES}
    for place in (path, *path.parents):
        if place.name in protected and _is_run_folder(place.parent):
            raise DropsweepError(
                f"{path} belongs to the run in {place.parent}. Choose another file with -o."
            )


def _is_run_folder(path: Path) -> bool:
    return (path / layout.MANIFEST_FILE).exists() or (path / layout.RESULTS_FILE).exists()
