"""The description of one trial. It is small, complete and picklable, so that any worker can run it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dropsweep.config.schema import Config
from dropsweep.data.prepared import PreparedData
from dropsweep.jobs.invocation import rates
from dropsweep.redaction import redact
from dropsweep.results.columns import TRAILING
from dropsweep.results.write import Row

TOKEN_FILE = ".controller"
CONFIG_FILE = "config.yaml"
WEIGHTS_FILE = "weights.pt"
MAX_ERROR_LENGTH = 500

StopRule = Callable[[list[float]], bool]  # sees the test accuracy of each epoch so far


def trial_folder(folder: Path, trial: int) -> Path:
    return folder / "trials" / str(trial)


def reference_seeds(search_seeds: list[int]) -> list[int]:
    """The search's own seeds, topped up to three."""
    return [*search_seeds, *(max(search_seeds) + step for step in range(1, 4 - len(search_seeds)))]


def describe_error(error: BaseException) -> str:
    return redact(" ".join(f"{type(error).__name__}: {error}".split()))[:MAX_ERROR_LENGTH]


@dataclass(frozen=True)
class Job:
    folder: Path
    sweep: str
    trial: int
    phase: str
    config: Config
    data: PreparedData
    labels: dict[str, str]
    command: str
    stop_rule: StopRule | None = None
    token: str | None = None  # the job is wanted for as long as TOKEN_FILE holds this
    keeps_weights: bool = False
    records: bool = True  # false when a finished trial is replayed for its weights

    @property
    def trial_folder(self) -> Path:
        return trial_folder(self.folder, self.trial)

    def is_wanted(self) -> bool:
        try:
            return self.token is None or (self.folder / TOKEN_FILE).read_text() == self.token
        except FileNotFoundError:
            return False

    def row(self, state: str, **measured: Any) -> Row:
        return (
            {"sweep": self.sweep, "trial": self.trial, "phase": self.phase, "state": state}
            | rates(self.config)
            | {"seed": self.config.seed}
            | self.labels
            | dict.fromkeys(TRAILING)
            | {"epochs_run": 0, **measured, "command": self.command}
        )


@dataclass(frozen=True)
class Finished:
    row: Row
    history: list[Row] = field(default_factory=list)
