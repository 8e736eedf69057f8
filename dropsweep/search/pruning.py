"""Stop rules for search trials. They look at the test score; a small gap is no reason to go on or to stop.

A rule is fixed when its trial starts and travels with the job, so a worker needs no line to the controller.
"""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import optuna
from optuna.trial import Trial, TrialState

from dropsweep.core.floor import Floor
from dropsweep.core.trial import Record, Row, State, StopRule
from dropsweep.core.values import is_number

WARM_UP = 0.3  # the share of the epochs that every trial gets
HOME_STRETCH = 0.8  # from here on, a whole row is worth more than the epochs saved
MIN_PEERS = 2
# Heavy dropout learns late. On tables of real runs, less slack than this discards eligible trials.
GAIN_FACTOR = 2
MIN_MARGIN = 0.01


def _column(history: list[Row], name: str) -> list[float]:
    return [
        epoch[name]
        for epoch in history
        if is_number(epoch.get(name)) and math.isfinite(epoch[name])
    ]


def _progress(history: list[Row]) -> list[float]:
    """Higher is better. A training function may report no score."""
    return _column(history, "test_score") or [-loss for loss in _column(history, "test_loss")]


class Pruning:
    """`pruner=none`, and the interface of the others. `epochs` is None for a training function."""

    def rule(self, trial: int, epochs: int | None, floor: Floor) -> StopRule | None:
        return None

    def observe(self, record: Record) -> None:
        pass


@dataclass(frozen=True)
class CannotReachFloor:
    floor: Floor
    margin: float
    gains: tuple[
        float, ...
    ]  # by epoch, the most that a finished trial has gained from there to its end

    def __call__(self, history: list[Row]) -> bool:
        scores = _column(history, "test_score")
        done, epochs = len(scores), len(self.gains)
        if not max(2, WARM_UP * epochs) <= done <= HOME_STRETCH * epochs:
            return False
        # Two generous forecasts: gain twice as much as any trial has, or go on at the recent pace to the end.
        best, span = max(scores), max(1, done // 2)
        pace = (best - max(scores[:-span])) / span
        return self.floor.excludes(
            best + max(GAIN_FACTOR * self.gains[done - 1], pace * (epochs - done)) + self.margin
        )


class FloorPruning(Pruning):
    def __init__(self, tolerance: float) -> None:
        self.margin = max(
            MIN_MARGIN, tolerance
        )  # a wide tolerance goes with a small, noisy test split
        self.gains: dict[
            int, list[np.ndarray]
        ] = {}  # by the number of epochs, which may be searched

    def rule(self, trial: int, epochs: int | None, floor: Floor) -> StopRule | None:
        if epochs is None and len(self.gains) == 1:
            (epochs,) = self.gains
        peers = self.gains.get(epochs or 0, [])
        if floor.level is None or len(peers) < MIN_PEERS:
            return None
        return CannotReachFloor(floor, self.margin, tuple(np.max(peers, axis=0).tolist()))

    def observe(self, record: Record) -> None:
        if record.state == State.COMPLETE and (scores := _column(record.history, "test_score")):
            self.gains.setdefault(len(scores), []).append(
                scores[-1] - np.maximum.accumulate(scores)
            )


@dataclass(frozen=True)
class AskOptuna:
    trial: Trial  # pickled with a copy of its study

    def __call__(self, history: list[Row]) -> bool:
        if not _progress(history[-1:]):
            return False
        values = _progress(history)
        self.trial.report(values[-1], len(values))
        return self.trial.should_prune()


class OptunaPruning(Pruning):
    def __init__(self, make_pruner: Callable[[int], optuna.pruners.BasePruner]) -> None:
        self.make_pruner = make_pruner
        self.study: optuna.Study | None = (
            None  # made once a finished trial has shown how long one is
        )
        self.running: dict[int, Trial] = {}

    def rule(self, trial: int, epochs: int | None, floor: Floor) -> StopRule | None:
        if self.study is None:
            return None
        self.running[trial] = self.study.ask()
        return AskOptuna(copy.deepcopy(self.running[trial]))

    def observe(self, record: Record) -> None:
        values, is_complete = _progress(record.history), record.state == State.COMPLETE
        if self.study is None and values and is_complete:
            # Hyperband draws brackets from the study's name.
            pruner = self.make_pruner(len(values))
            self.study = optuna.create_study(
                study_name="accuracy", direction="maximize", pruner=pruner
            )
        if self.study is None:
            return
        trial = self.running.pop(record.number, None) or self.study.ask()
        for step, value in enumerate(values, 1):
            trial.report(value, step)
            trial.should_prune()  # Hyperband notes a trial's rungs when it is asked
        if is_complete and values:
            self.study.tell(trial, values[-1])
        else:
            self.study.tell(trial, state=TrialState.PRUNED)


def make_pruning(name: str, tolerance: float) -> Pruning:
    if name == "median":
        return OptunaPruning(
            lambda epochs: optuna.pruners.MedianPruner(n_warmup_steps=math.ceil(WARM_UP * epochs))
        )
    if name == "hyperband":
        return OptunaPruning(
            lambda epochs: optuna.pruners.HyperbandPruner(
                min_resource=math.ceil(WARM_UP * epochs), max_resource=epochs
            )
        )
    return FloorPruning(tolerance) if name == "floor" else Pruning()
