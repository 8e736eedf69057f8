"""A run's folder. Its tables are the one source of truth: a trial has happened once its row is there."""

import io
import secrets
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock, Timeout

from dropsweep.core.trial import Examples, Record, Row, TrialResult
from dropsweep.errors import DropsweepError
from dropsweep.storage import layout, writing
from dropsweep.storage.manifest import Kind, Manifest, load_manifest
from dropsweep.system.files import write_bytes, write_json, write_text
from dropsweep.system.redaction import redact

_TOKEN_FILE = ".controller"
_KINDS = {
    Kind.SINGLE: "a single run",
    Kind.SWEEP: "a sweep",
    Kind.STOCK: "a sweep by one of Hydra's stock sweepers",
}


@dataclass(frozen=True)
class Folder:
    path: Path

    def trial(self, number: int) -> Path:
        return self.path / layout.TRIALS / str(number)

    def weights(self, number: int) -> Path:
        return self.trial(number) / layout.WEIGHTS_FILE

    def open(self, kind: Kind) -> Manifest | None:
        """Make sure that we can write to the folder and spoil nothing in it. Returns any earlier manifest."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
        except OSError as error:
            raise DropsweepError(
                f"Cannot write to {self.path}: {error.strerror}. Choose another folder with "
                f"hydra.{'run' if kind == Kind.SINGLE else 'sweep'}.dir=..."
            ) from error
        # A study is never overwritten: Optuna adds to it, and may have made it a moment ago for a stock sweeper.
        taken = [
            name
            for name in layout.OWN_NAMES
            if name != layout.STUDY_FILE and (self.path / name).exists()
        ]
        manifest = load_manifest(self.path)
        if manifest is None and taken:
            raise DropsweepError(
                f"{self.path} already has a '{taken[0]}', and no sweep.json to say whose. Choose another folder."
            )
        if manifest and manifest.kind != kind:
            raise DropsweepError(
                f"{self.path} holds {_KINDS[manifest.kind]}. Choose another folder for {_KINDS[kind]}."
            )
        return manifest

    def lock(self, name: str = "tables") -> FileLock:
        """The operating system drops a lock however its process ends, so none is ever stale."""
        return FileLock(self.path / f".{name}.lock", is_singleton=True)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        lock = FileLock(self.path / ".sweep.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout as error:
            raise DropsweepError(
                f"Another sweep is running in {self.path}. Wait for it, or choose another hydra.sweep.dir."
            ) from error
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def token(self) -> Iterator[str]:
        """Jobs record only while the folder holds their controller's token, which shuts out a dead one's strays."""
        token = secrets.token_hex(8)
        with self.lock():
            write_text(self.path / _TOKEN_FILE, token)
            for name in (layout.RESULTS_FILE, layout.HISTORY_FILE):
                for scratch in self.path.glob(f".{name}.*.tmp"):
                    scratch.unlink()
        try:
            yield token
        finally:
            (self.path / _TOKEN_FILE).unlink(missing_ok=True)

    def holds(self, token: str) -> bool:
        try:
            return (self.path / _TOKEN_FILE).read_text() == token
        except FileNotFoundError:
            return False

    def next_number(self, records: list[Record]) -> int:
        """No number is given twice, so that no trial can be taken for the owner of another's files."""
        names = (path.name for path in (self.path / layout.TRIALS).glob("*"))
        return 1 + max(
            [-1, *(record.number for record in records), *map(int, filter(str.isdecimal, names))]
        )

    def claim(self, number: int) -> int:
        """Make the folder of the first trial from `number` on that no other process has."""
        while True:
            try:
                self.trial(number).mkdir(parents=True)
            except FileExistsError:
                number += 1
            else:
                return number

    def add(self, record: Record) -> None:
        records = record.with_twin
        epochs = [
            {"sweep": each.row["sweep"], "trial": each.number} | row
            for each in records
            for row in each.history
        ]
        with self.lock():
            writing.append(self.path / layout.HISTORY_FILE, epochs)
            writing.append(self.path / layout.RESULTS_FILE, [each.row for each in records])

    def _rows(self, name: str) -> list[Row]:
        from dropsweep.storage.reading import (
            read_table,  # brings in pandas, which workers do without
        )

        path = self.path / name
        return read_table(path, keys_as_text=True).to_dict("records") if path.exists() else []

    def records(self) -> list[Record]:
        rows, epochs = self._rows(layout.RESULTS_FILE), defaultdict(list)
        for epoch in sorted(self._rows(layout.HISTORY_FILE), key=lambda epoch: epoch["epoch"]):
            del epoch["sweep"]
            epochs[epoch.pop("trial")].append(epoch)
        return [Record(row, epochs[row["trial"]]) for row in rows]

    def mend(self, records: list[Record], cells: Row) -> list[Record]:
        """Give old rows the `cells` of columns that their table lacks, and drop epochs whose trial has no row."""
        numbers = {record.number for record in records}
        if any(epoch["trial"] not in numbers for epoch in self._rows(layout.HISTORY_FILE)):
            writing.rewrite(
                self.path / layout.HISTORY_FILE,
                lambda rows: [r for r in rows if r["trial"] in numbers],
            )
        if lacking := {
            name: cell for name, cell in cells.items() if records and name not in records[0].row
        }:
            writing.rewrite(
                self.path / layout.RESULTS_FILE, lambda rows: [row | lacking for row in rows]
            )
        return [Record(record.row | lacking, record.history) for record in records]

    def start_trial(self, number: int, config: str) -> None:
        self.trial(number).mkdir(parents=True, exist_ok=True)
        write_text(self.trial(number) / layout.CONFIG_FILE, config)

    def has_started(self, number: int) -> bool:
        return (self.trial(number) / layout.CONFIG_FILE).exists()

    def save_files(self, number: int, result: TrialResult) -> None:
        """What a trial leaves beside its row."""
        home = self.trial(number)
        if result.traceback:
            write_text(home / layout.TRACEBACK_FILE, redact(result.traceback))
        if result.examples:
            packed = io.BytesIO()
            np.savez(
                packed,
                **{
                    name: array
                    for name, array in vars(result.examples).items()
                    if array is not None
                },
            )
            write_bytes(home / layout.EXAMPLES_FILE, packed.getvalue())
        if result.weights:
            write_json(home / layout.INPUTS_FILE, result.inputs)
            write_bytes(home / layout.WEIGHTS_FILE, result.weights)

    def discard_weights(self, number: int) -> None:
        for name in (layout.WEIGHTS_FILE, layout.INPUTS_FILE):
            (self.trial(number) / name).unlink(missing_ok=True)

    def traceback(self, number: int) -> str:
        path = self.trial(number) / layout.TRACEBACK_FILE
        return path.read_text(encoding="utf-8") if path.exists() else ""

    def examples(self, number: int) -> Examples:
        """Empty if the trial stored none, or only the tables were copied."""
        path = self.trial(number) / layout.EXAMPLES_FILE
        if not path.exists():
            return Examples()
        try:
            with np.load(path, allow_pickle=False) as stored:
                return Examples(**stored)
        except (ValueError, TypeError, EOFError, BadZipFile) as error:
            raise DropsweepError(
                f"{path} is damaged. Restore it from a copy, or delete it."
            ) from error


def refuse_own_file(path: Path) -> None:
    """For an output that the user names: it must not be, or lie within, what a run keeps in its folder."""
    path = path.resolve()
    for place in (path, *path.parents):
        is_run = any(
            (place.parent / name).exists() for name in (layout.MANIFEST_FILE, layout.RESULTS_FILE)
        )
        if (
            is_run
            and place.name in layout.OWN_NAMES
            and place.name not in (layout.REPORT_FILE, layout.FIGURES)
        ):
            raise DropsweepError(
                f"{path} belongs to the run in {place.parent}. Choose another file with -o."
            )
