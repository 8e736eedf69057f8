"""What a trainer does alike for a function and for a command."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

from dropsweep.config.schema import Config
from dropsweep.core.rule import DEFAULT_TOLERANCE
from dropsweep.errors import DropsweepError
from dropsweep.storage.layout import MANIFEST_FILE
from dropsweep.storage.manifest import DataFacts
from dropsweep.trainers.interface import Request
from dropsweep.trainers.users.sources import SourceFiles


@dataclass(frozen=True)
class UsersTrainer:
    """Part of a `Trainer` for a training that brings its own data, model and loop."""

    sources: SourceFiles = field(default_factory=SourceFiles)
    owns_loop: ClassVar[bool] = False

    def settle(self, config: Config) -> Config:
        if config.objective.score not in ("auto", None):
            raise DropsweepError(
                "objective.score does not apply to a training function or a command: "
                "its score is its test_score."
            )
        tolerance = config.objective.tolerance
        if tolerance is None:
            tolerance = DEFAULT_TOLERANCE
        objective = replace(config.objective, score=None, tolerance=tolerance)
        return replace(config, epochs=None, objective=objective)

    def facts(self, config: Config) -> DataFacts:
        return DataFacts()

    def inputs(self) -> None:
        return None


def sweep_start(request: Request) -> float | None:
    """Each command saves the manifest just before its first trial."""
    if request.sweep_folder is None:
        return None
    manifest = request.sweep_folder.path / MANIFEST_FILE
    return manifest.stat().st_mtime
