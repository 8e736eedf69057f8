"""A folder as an onlooker finds it: who is at work there, and how far they have come."""

from dataclasses import dataclass
from pathlib import Path

from dropsweep.core.trial import Phase, Record
from dropsweep.errors import DropsweepError
from dropsweep.storage import layout
from dropsweep.storage.folder import Folder
from dropsweep.storage.manifest import Kind, Manifest, load_manifest, records_its_end
from dropsweep.storage.presence import CommandNote, SweepNote, TrialNote, notes_in
from dropsweep.storage.reading import load_results, records_of_frame
from dropsweep.system.files import shorter


@dataclass(frozen=True)
class Snapshot:
    folder: Folder
    command: CommandNote | None
    sweep: SweepNote | None  # None until our sweeper is ready to train
    training: list[TrialNote]  # in order of number
    manifest: Manifest | None
    records: list[Record]  # without their curves

    @property
    def is_running(self) -> bool:
        """Trials alone do not keep our own sweep going."""
        if self.command:
            return True
        is_our_sweep = self.manifest is not None and self.manifest.kind == Kind.SWEEP
        return bool(self.training) and not is_our_sweep

    @property
    def has_finished(self) -> bool:
        """Whether the latest command ran to its end."""
        if self.manifest is None or not self.records:
            return False
        if self.manifest.kind == Kind.SINGLE:
            latest_begun = self.folder.next_number(self.records) - 1
            return self.records[-1].number == latest_begun
        if self.manifest.kind == Kind.STOCK:
            return self._has_saved_answer
        if records_its_end(self.folder.path):
            return self.manifest.unfinished_since is None
        return self._has_saved_answer and self.count(Phase.SEARCH) >= self.n_planned

    @property
    def n_planned(self) -> int:
        """The search trials of the finished sweep; 0 if that is not known."""
        if self.manifest is None or self.manifest.kind != Kind.SWEEP:
            return 0
        return self.manifest.planned_trials

    def count(self, phase: Phase) -> int:
        """Of the trainings that have ended. Some rows of confirmation have none of their own."""
        trials = [record.trial for record in self.records if record.phase == phase]
        references = [record.trial for record in self.records if record.phase == Phase.REFERENCE]
        shared = {reference.confirmation for reference in references}
        trials = [trial for trial in trials if trial not in shared]
        return sum(not trial.stops_early for trial in trials)

    @property
    def _has_saved_answer(self) -> bool:
        names = (layout.VERDICT_FILE, layout.OPTIMUM_FILE)
        return any((self.folder.path / name).exists() for name in names)


def snapshot_of(path: Path) -> Snapshot:
    if not path.is_dir():
        raise DropsweepError(f"There is no folder {shorter(path)}.")
    # The notes come first: a command that ends meanwhile has saved all that it had by then.
    notes = notes_in(path)
    commands = (note for note in notes if isinstance(note, CommandNote))
    sweeps = (note for note in notes if isinstance(note, SweepNote))
    training = [note for note in notes if isinstance(note, TrialNote)]

    manifest = load_manifest(path)
    table = path / layout.RESULTS_FILE
    records = records_of_frame(load_results(table)) if table.exists() else []
    return Snapshot(
        folder=Folder(path),
        command=next(commands, None),
        sweep=next(sweeps, None),
        training=sorted(training, key=lambda note: note.number),
        manifest=manifest,
        records=records,
    )
