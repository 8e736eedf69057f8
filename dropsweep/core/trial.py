"""A trial is one training.

It is asked for as a `Trial`, ends as a `TrialResult` and is stored as a `Record`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dropsweep.core.measures import FINISHED_TEST_LOSS, TEST_LOSS, TEST_SCORE, Metrics
from dropsweep.core.setting import Setting


class Phase(StrEnum):
    SINGLE = "single"
    REFERENCE = "reference"
    REPEAT = "repeat"  # the reference's first run again, to see whether its seed fixes the result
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
    CURRENT = "current"
    WINNER = "winner"
    BEST_LOSS = "best_loss"
    EARLY_STOP = "early_stop"


class TrialKey(NamedTuple):
    """Trials with equal keys do the same work, so a sweep needs only one of them."""

    phase: Phase
    setting: Setting
    seed: int
    stops_early: bool
    replay_of: int | None


@dataclass(frozen=True)
class Trial:
    phase: Phase
    setting: Setting
    seed: int
    role: Role | None = None
    # A replay trains this finished trial again, for files that are gone. It gets no new row.
    replay_of: int | None = None
    # Whether the same training is also scored at its best epoch, for the row of `early_stop`.
    also_stops_early: bool = False
    # Whether this run of the reference is also its confirmation on that seed.
    also_confirms: bool = False

    @property
    def confirmation(self) -> "Trial":
        """The same training, as the reference's on a fresh seed."""
        return Trial(Phase.CONFIRM, self.setting, self.seed, Role.REFERENCE)

    @property
    def early_stop(self) -> "Trial":
        """That confirmation, scored at its best epoch."""
        return replace(self.confirmation, role=Role.EARLY_STOP)

    @property
    def rows(self) -> list["Trial"]:
        """This trial, and then the others that get a row from its training."""
        rows = [self]
        if self.also_confirms:
            rows.append(self.confirmation)
        if self.also_stops_early:
            rows.append(self.early_stop)
        return rows

    @property
    def scores_holdout(self) -> bool:
        return self.also_confirms or self.phase in (Phase.SINGLE, Phase.CONFIRM)

    @property
    def stops_early(self) -> bool:
        return self.role == Role.EARLY_STOP

    @property
    def is_replay(self) -> bool:
        return self.replay_of is not None

    @property
    def is_reference(self) -> bool:
        """Whether every site is off, in the search or in confirmation."""
        if self.phase in (Phase.REFERENCE, Phase.REPEAT):
            return True
        return self.role in (Role.REFERENCE, Role.EARLY_STOP)

    @property
    def key(self) -> TrialKey:
        """It leaves out the role, as one training serves a setting that has two."""
        return TrialKey(self.phase, self.setting, self.seed, self.stops_early, self.replay_of)


@dataclass(frozen=True)
class EpochRecord:
    """A row of history.csv. For a training function, an epoch is any step that it reports."""

    number: int
    metrics: Metrics


Curve = Sequence[EpochRecord]
StopRule = Callable[[Curve], bool]  # sees the epochs so far, and says whether to prune


@dataclass(frozen=True)
class Examples:
    """A model's results with a value for each example, in an order that all trials share.

    The means of `loss` and `score` are the trial's metrics.
    """

    loss: np.ndarray | None = None
    score: np.ndarray | None = None
    groups: np.ndarray | None = None  # examples with the same number are not independent
    classes: np.ndarray | None = None
    finished_loss: np.ndarray | None = None
    finished_score: np.ndarray | None = None
    guess_loss: np.ndarray | None = None  # of the best answer that is the same for every example
    n_folds: np.ndarray | None = None  # one number, if each example was scored out of its fold

    @property
    def folds(self) -> int:
        """0 for the examples of one split."""
        return 0 if self.n_folds is None else int(self.n_folds)


@dataclass(frozen=True)
class Finish:
    """What turns a training into a finished model. Both are chosen on the test split."""

    epoch: int
    temperature: float | None  # None for regression


@dataclass(frozen=True)
class Weights:
    packed: bytes
    inputs: dict[str, Any]  # what it takes to feed new examples to them


@dataclass(frozen=True)
class TrialResult:
    state: State
    metrics: Metrics = field(default_factory=Metrics)
    best_epoch: int | None = None  # the epoch that was scored, if the best one was asked for
    error: str | None = None
    traceback: str | None = None
    examples: Examples | None = None  # of the holdout or, if there is none, of the test split
    finish: Finish | None = None
    weights: Weights | None = None
    finished_weights: Weights | None = None
    # The same training, scored where its test loss was lowest.
    at_best_epoch: "TrialResult | None" = None

    def before_confirmation(self) -> "TrialResult":
        """What a search may know of it: nothing of the holdout, and none of the model's files."""
        metrics = self.metrics.without_holdout()
        return replace(self, metrics=metrics, examples=None, weights=None, finished_weights=None)


@dataclass(frozen=True)
class Record:
    """A row of results.csv, with its rows of history.csv."""

    sweep: str
    number: int
    phase: Phase
    state: State
    seed: int
    # By config key: the sites, the swept and overridden keys, and the winner rule's.
    # A record that is read from a table also has any column here that has no field of its own.
    values: Mapping[str, Any]
    role: Role | None = None
    metrics: Metrics = field(default_factory=Metrics)
    epochs_run: int = 0
    best_epoch: int | None = None
    finish: Finish | None = None
    seconds: float | None = None
    error: str | None = None
    command: str | None = None  # of the single run that trains it again
    curve: Curve = ()

    @cached_property
    def setting(self) -> Setting:
        return Setting.among(self.values)

    @cached_property
    def trial(self) -> Trial:
        """What was asked for."""
        return Trial(self.phase, self.setting, self.seed, self.role)

    @property
    def is_complete(self) -> bool:
        return self.state == State.COMPLETE

    @property
    def is_broken(self) -> bool:
        return self.state in (State.DIVERGED, State.FAILED)

    @property
    def is_finished(self) -> bool:
        """Whether it has the numbers of a finished model. A user's own training never does."""
        return self.metrics.has(FINISHED_TEST_LOSS)


def have_only_scores(records: Sequence[Record]) -> bool:
    """Whether the trials have no loss to be judged by, as with a command that gives one number."""
    complete = [record.metrics for record in records if record.is_complete]
    if any(metrics.has(TEST_LOSS) for metrics in complete):
        return False
    return any(metrics.has(TEST_SCORE) for metrics in complete)
