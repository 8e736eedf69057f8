"""A run that is ready to train: a sweep, a single run, or one job of a stock sweeper."""

from dataclasses import dataclass

from dropsweep.config.spec import SweepSpec
from dropsweep.engine.setup import Setup
from dropsweep.storage.folder import Folder
from dropsweep.storage.identity import Identity
from dropsweep.storage.manifest import Manifest


@dataclass(frozen=True)
class Run:
    spec: SweepSpec
    folder: Folder
    setups: list[Setup]  # one for each condition
    manifest: Manifest
    identity: Identity
    most_at_once: int | None  # trials that the memory or the GPUs should take together
