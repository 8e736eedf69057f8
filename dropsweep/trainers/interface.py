"""What the engine needs of a trainer. One serves one condition, and is pickled with each job."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

from dropsweep.config.schema import Config
from dropsweep.core.trial import EpochRecord, TrialResult
from dropsweep.errors import DropsweepError
from dropsweep.storage.folder import Folder
from dropsweep.storage.manifest import DataFacts


class Refusal(DropsweepError):
    """Raised from a trial when every other would end the same way.

    It stops the run, and leaves no row.
    """


def gpu_lost(opened_on: str, trouble: str) -> Refusal:
    """For a trial under `device=auto`, whose run opened on a GPU that no longer works."""
    return Refusal(
        f"This run began on {opened_on}, but now {trouble}\n"
        "It has stopped rather than mix in trials from the CPU. Try again when the GPU works."
    )


@dataclass(frozen=True)
class Request:
    """How to run one trial, beyond its config."""

    folder: Path
    slot: int
    opened_on: str  # the device that `check` found when this command opened the run
    after_epoch: Callable[[EpochRecord], bool]  # true asks for the trial to be pruned
    # To be called now and then if epochs are far apart. It raises to end the trial.
    still_waiting: Callable[[], None]
    scores_holdout: bool = False
    keeps_weights: bool = False
    also_at_best_epoch: bool = False
    # The run's folder, if its trials have to be comparable, as those of our own sweeper do.
    sweep_folder: Folder | None = None

    @property
    def keeps_finished_weights(self) -> bool:
        """Only our own sweeper delivers a model, and it delivers a finished one."""
        return self.keeps_weights and self.sweep_folder is not None


@dataclass(frozen=True)
class Checked:
    """What trying a config has shown."""

    device: str
    most_at_once: int | None = None  # trials that the memory or the GPUs should take together
    code: str | None = None  # a hash of the user's source
    imports: str | None = None  # likewise, with its imports and any nested target's
    is_still_random: bool = False  # in training, with every site at 0


class Trainer(Protocol):
    # False where training is the user's code. We then hold no weights, cannot score an earlier
    # epoch, and cannot know that the seeds and the rates are used.
    owns_loop: ClassVar[bool]

    def settle(self, config: Config) -> Config:
        """Fill in the values that were left to the data."""

    def facts(self, config: Config) -> DataFacts:
        """What the manifest says of the data."""

    def describe(self, config: Config) -> list[str]:
        """The lines that a run starts with."""

    def inputs(self) -> dict[str, Any] | None:
        """What it takes to feed new examples to the weights."""

    def check(self, config: Config, searched: list[str], on_device: bool) -> Checked:
        """Raise if trials could not run, or would mean nothing.

        `searched` are the keys of the searched sites. With `on_device`, this runs where trials do.
        """

    def train(self, config: Config, request: Request) -> TrialResult:
        """An exception, other than a `Refusal`, becomes a failed row."""
