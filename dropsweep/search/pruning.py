"""Stop rules for search trials. They look at the test score, and never at the gap.

A rule is fixed when its trial starts, and travels with the job. So a worker needs no line to the
command that started it.
"""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import optuna
from optuna.pruners import BasePruner
from optuna.trial import Trial, TrialState

from dropsweep.core.floor import Floor
from dropsweep.core.measures import TEST_LOSS, TEST_SCORE, Measure
from dropsweep.core.trial import Curve, Record, StopRule

WARM_UP = 0.3  # the share of the epochs that every trial gets
HOME_STRETCH = 0.8  # from here on, a whole row is worth more than the epochs saved
MIN_EPOCHS = 2  # that it takes to see a pace
MIN_PEERS = 2
# Heavy dropout learns late. On tables of real runs, less slack than this discards good trials.
GAIN_FACTOR = 2
MIN_MARGIN = 0.01


def _values_of(measure: Measure, curve: Curve) -> list[float]:
    values = [epoch.metrics[measure] for epoch in curve]
    return [value for value in values if math.isfinite(value)]


def _progress(curve: Curve) -> list[float]:
    """Higher is better. A training function may report no score, and its loss then stands in."""
    scores = _values_of(TEST_SCORE, curve)
    return scores or [-loss for loss in _values_of(TEST_LOSS, curve)]


class Pruning:
    """`pruner=none`, and the interface of the others."""

    def rule(self, trial_number: int, epochs: int | None, floor: Floor) -> StopRule | None:
        """The rule for a trial that is about to start. `epochs` is None for a training function."""
        return None

    def observe(self, record: Record) -> None:
        """Learn from a trial that completed or was pruned."""


@dataclass(frozen=True)
class CannotReachFloor:
    floor: Floor
    margin: float
    # For each epoch, the most that a finished trial has gained from there to its end.
    gains: tuple[float, ...]

    def __call__(self, curve: Curve) -> bool:
        scores = _values_of(TEST_SCORE, curve)
        n_done = len(scores)
        n_epochs = len(self.gains)
        if n_done < max(MIN_EPOCHS, WARM_UP * n_epochs) or n_done > HOME_STRETCH * n_epochs:
            return False

        # Two generous forecasts: it gains twice as much as any trial has, or keeps its recent pace.
        best = max(scores)
        gain_like_peers = GAIN_FACTOR * self.gains[n_done - 1]
        n_recent = max(1, n_done // 2)
        pace = (best - max(scores[:-n_recent])) / n_recent
        gain_at_own_pace = pace * (n_epochs - n_done)
        return self.floor.excludes(best + max(gain_like_peers, gain_at_own_pace) + self.margin)


class FloorPruning(Pruning):
    def __init__(self, tolerance: float) -> None:
        # A wide tolerance goes with a small, noisy test split.
        self._margin = max(MIN_MARGIN, tolerance)
        # Each finished trial's gains, by its number of epochs, which may be searched.
        self._gains: dict[int, list[np.ndarray]] = {}

    def rule(self, trial_number: int, epochs: int | None, floor: Floor) -> StopRule | None:
        peers = self._peers(epochs)
        if floor.level is None or len(peers) < MIN_PEERS:
            return None
        largest_gains = np.max(peers, axis=0)
        return CannotReachFloor(floor, self._margin, tuple(largest_gains.tolist()))

    def _peers(self, epochs: int | None) -> list[np.ndarray]:
        if epochs is not None:
            return self._gains.get(epochs, [])
        # A function does not say how long it trains, so all its trials must have been alike.
        if len(self._gains) == 1:
            (peers,) = self._gains.values()
            return peers
        return []

    def observe(self, record: Record) -> None:
        scores = _values_of(TEST_SCORE, record.curve)
        if record.is_complete and scores:
            gains = scores[-1] - np.maximum.accumulate(scores)
            self._gains.setdefault(len(scores), []).append(gains)


@dataclass(frozen=True)
class AskOptuna:
    trial: Trial  # pickled with a copy of its study

    def __call__(self, curve: Curve) -> bool:
        if not _progress(curve[-1:]):
            return False
        values = _progress(curve)
        self.trial.report(values[-1], step=len(values))
        return self.trial.should_prune()


class OptunaPruning(Pruning):
    def __init__(self, make_pruner: Callable[[int], BasePruner]) -> None:
        """`make_pruner` is given the number of epochs."""
        self._make_pruner = make_pruner
        self._study: optuna.Study | None = None  # made once a trial has shown how long one is
        self._running: dict[int, Trial] = {}

    def rule(self, trial_number: int, epochs: int | None, floor: Floor) -> StopRule | None:
        if self._study is None:
            return None
        self._running[trial_number] = self._study.ask()
        return AskOptuna(copy.deepcopy(self._running[trial_number]))

    def observe(self, record: Record) -> None:
        values = _progress(record.curve)
        has_final_value = record.is_complete and bool(values)
        if self._study is None:
            if not has_final_value:
                return
            self._study = optuna.create_study(
                study_name="accuracy",  # fixed, as Hyperband draws its brackets from the name
                direction="maximize",
                pruner=self._make_pruner(len(values)),
            )

        trial = self._running.pop(record.number, None) or self._study.ask()
        for step, value in enumerate(values, start=1):
            trial.report(value, step)
            trial.should_prune()  # Hyperband notes a trial's rungs when it is asked
        if has_final_value:
            self._study.tell(trial, values[-1])
        else:
            self._study.tell(trial, state=TrialState.PRUNED)


def _median_pruner(epochs: int) -> BasePruner:
    return optuna.pruners.MedianPruner(n_warmup_steps=math.ceil(WARM_UP * epochs))


def _hyperband_pruner(epochs: int) -> BasePruner:
    warm_up = math.ceil(WARM_UP * epochs)
    return optuna.pruners.HyperbandPruner(min_resource=warm_up, max_resource=epochs)


def make_pruning(name: str, tolerance: float, n_seeds: int = 1) -> Pruning:
    if name == "median":
        return OptunaPruning(_median_pruner)
    if name == "hyperband":
        return OptunaPruning(_hyperband_pruner)
    # One seed below the floor does not put the mean of several there.
    if name == "floor" and n_seeds == 1:
        return FloorPruning(tolerance)
    return Pruning()
