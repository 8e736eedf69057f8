"""A trial is one training. It is asked for as a `Trial`, ends as a `TrialResult` and is stored as a `Record`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np

Point = dict[str, Any]  # values by config key, spelled as in an override
Row = dict[str, Any]  # cells by column
StopRule = Callable[[list[Row]], bool]  # sees the epochs so far, and says whether to prune


class Phase(StrEnum):
    SINGLE = "single"
    REFERENCE = "reference"
    SEARCH = "search"
    CONFIRM = "confirm"


class State(StrEnum):
    COMPLETE = "complete"
    PRUNED = "pruned"
    DIVERGED = "diverged"
    FAILED = "failed"


class Role(StrEnum):
    """Why a setting is confirmed."""

    REFERENCE = "reference"
    WINNER = "winner"
    BEST_LOSS = "best_loss"
    EARLY_STOP = "early_stop"


@dataclass(frozen=True)
class Trial:
    phase: Phase
    point: Point
    seed: int
    role: Role | None = None
    replay_of: int | None = None  # the finished trial whose weights are wanted again


@dataclass(frozen=True)
class Examples:
    """A model's results with a value an example, in an order that all trials share. Each averages to its cell."""

    loss: np.ndarray | None = None
    score: np.ndarray | None = None
    groups: np.ndarray | None = None  # examples with the same number are not independent
    classes: np.ndarray | None = None


@dataclass
class TrialResult:
    state: State
    metrics: dict[str, float] = field(default_factory=dict)  # by column
    error: str | None = None
    traceback: str | None = None
    examples: Examples | None = None  # of the holdout or, if there is none, of the test split
    weights: bytes | None = None
    inputs: dict[str, Any] | None = None  # what it takes to feed new examples to those weights
    at_best_epoch: "TrialResult | None" = (
        None  # the same training, scored where its test loss was lowest
    )


@dataclass(frozen=True)
class Record:
    """A row of results.csv, with its rows of history.csv."""

    row: Row
    history: list[Row] = field(default_factory=list)
    early_stop: "Record | None" = None  # a second row that the same training gave

    @property
    def with_twin(self) -> list["Record"]:
        return [self, self.early_stop] if self.early_stop else [self]

    @property
    def number(self) -> int:
        return self.row["trial"]

    @property
    def phase(self) -> Phase:
        return Phase(self.row["phase"])

    @property
    def state(self) -> State:
        return State(self.row["state"])
