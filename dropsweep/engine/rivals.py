"""Having the rivals scored on a worker while the trials run, and noting that in the manifest."""

from concurrent.futures import Future
from dataclasses import replace
from functools import partial

from dropsweep.core.rivals import Rivals
from dropsweep.engine.run import Run
from dropsweep.executors.interface import Executor, WorkerLost
from dropsweep.storage.manifest import Manifest, load_manifest
from dropsweep.system.terminal import show
from dropsweep.trainers.builtin.trainer import BuiltinTrainer


def with_earlier_rivals(manifest: Manifest, earlier: Manifest | None) -> Manifest:
    """They are part of a resumed sweep's answer, which stands until it has a new one."""
    if earlier is None:
        return manifest
    data = []
    for facts in manifest.data:
        same = (old for old in earlier.data if replace(old, rivals=facts.rivals) == facts)
        data.append(next(same, facts))
    return replace(manifest, data=data)


def has_all_rivals(run: Run) -> bool:
    manifest = load_manifest(run.folder.path)
    return manifest is not None and all(facts.rivals.models for facts in manifest.data)


class PendingRivals:
    def __init__(self) -> None:
        self._by_condition: dict[int, Future[Rivals]] = {}
        self._scored: dict[int, Rivals] = {}

    def start(self, run: Run, executor: Executor, seed: int) -> None:
        """`seed` is that of the model to use, so that they get the same folds."""
        for index, setup in enumerate(run.setups):
            trainer = setup.trainer
            if isinstance(trainer, BuiltinTrainer) and trainer.has_rivals:
                call = partial(trainer.rivals, setup.config, seed)
                self._by_condition[index] = executor.submit(call, slot=index % executor.slots)

    def wait(self) -> None:
        """An answer stands without them, so it is not lost with them."""
        for index, future in self._by_condition.items():
            try:
                self._scored[index] = future.result()
            except WorkerLost as lost:
                show(f"There is no linear model or boosting to compare with, as {lost}.")

    def note_in(self, manifest: Manifest) -> None:
        for index, rivals in self._scored.items():
            manifest.data[index].rivals = rivals
