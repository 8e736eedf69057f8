"""Stop rules for search trials. All look at test accuracy; a small gap is no reason to go on or to stop.

A rule is fixed when its trial starts and travels with the job, so a worker needs no line to the controller.
"""

import copy
import math
from dataclasses import dataclass

import numpy as np
import optuna
from optuna.trial import Trial, TrialState

from dropsweep.jobs.job import StopRule

WARM_UP = 0.3  # the share of the epochs that every trial gets
HOME_STRETCH = 0.8  # from here on, a whole row is worth more than the epochs saved
MIN_PEERS = 2
# Heavy dropout learns late. On tables of real runs, less slack than this discards eligible trials.
GAIN_FACTOR = 2
MIN_MARGIN = 0.01


class Pruning:
    """`pruner=none`, and the interface of the others."""

    def rule(self, trial: int, epochs: int, floor: float) -> StopRule | None:
        return None

    def observe(self, trial: int, accuracies: list[float], complete: bool) -> None:
        pass


@dataclass(frozen=True)
class CannotReachFloor:
    floor: float
    gains: tuple[float, ...]  # by epoch, the most that a finished trial has gained from there to its end

    def __call__(self, accuracies: list[float]) -> bool:
        done, epochs = len(accuracies), len(self.gains)
        if not max(2, WARM_UP * epochs) <= done <= HOME_STRETCH * epochs:
            return False
        # Two generous forecasts: gain twice as much as any trial has, or go on at the recent pace to the end.
        best, span = max(accuracies), max(1, done // 2)
        pace = (best - max(accuracies[:-span])) / span
        return best + max(GAIN_FACTOR * self.gains[done - 1], pace * (epochs - done)) < self.floor


class FloorPruning(Pruning):
    def __init__(self, tolerance: float) -> None:
        self.margin = max(MIN_MARGIN, tolerance)  # a wide tolerance goes with a small, noisy test split
        self.gains: dict[int, list[np.ndarray]] = {}  # by the number of epochs, which may be searched

    def rule(self, trial: int, epochs: int, floor: float) -> StopRule | None:
        peers = self.gains.get(epochs, [])
        if math.isnan(floor) or len(peers) < MIN_PEERS:
            return None
        return CannotReachFloor(floor - self.margin, tuple(np.max(peers, axis=0).tolist()))

    def observe(self, trial: int, accuracies: list[float], complete: bool) -> None:
        if complete and accuracies:
            self.gains.setdefault(len(accuracies), []).append(accuracies[-1] - np.maximum.accumulate(accuracies))


@dataclass(frozen=True)
class AskOptuna:
    trial: Trial  # pickled with a copy of its study

    def __call__(self, accuracies: list[float]) -> bool:
        self.trial.report(accuracies[-1], len(accuracies))
        return self.trial.should_prune()


class OptunaPruning(Pruning):
    def __init__(self, pruner: optuna.pruners.BasePruner) -> None:
        # Hyperband draws brackets from the study's name.
        self.study = optuna.create_study(study_name="accuracy", direction="maximize", pruner=pruner)
        self.running: dict[int, Trial] = {}

    def rule(self, trial: int, epochs: int, floor: float) -> StopRule:
        self.running[trial] = self.study.ask()
        return AskOptuna(copy.deepcopy(self.running[trial]))

    def observe(self, trial: int, accuracies: list[float], complete: bool) -> None:
        replay = AskOptuna(self.running.pop(trial) if trial in self.running else self.study.ask())
        for epoch in range(1, len(accuracies) + 1):
            replay(accuracies[:epoch])  # Hyperband notes a trial's rungs when it is asked
        if complete and accuracies:
            self.study.tell(replay.trial, accuracies[-1])
        else:
            self.study.tell(replay.trial, state=TrialState.PRUNED)


def make_pruning(name: str, epochs: int, tolerance: float) -> Pruning:
    warm_up = math.ceil(WARM_UP * epochs)
    if name == "median":
        return OptunaPruning(optuna.pruners.MedianPruner(n_warmup_steps=warm_up))
    if name == "hyperband":
        return OptunaPruning(optuna.pruners.HyperbandPruner(min_resource=warm_up, max_resource=epochs))
    return FloorPruning(tolerance) if name == "floor" else Pruning()
