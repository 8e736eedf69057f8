"""Two settings' runs on the same seeds and examples, and the changes between them."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from dropsweep.core import measures
from dropsweep.core.measures import Measure
from dropsweep.core.trial import Examples, Record
from dropsweep.verdict.gain import Gain
from dropsweep.verdict.intervals import Change, Runs, log_loss_change, loss_change, score_change


class Aspect(StrEnum):
    """What two settings are compared in: on the holdout if they have one, else on the test split.

    The gap is that split's loss less the train loss.
    """

    GAP = "gap"
    LOSS = "loss"
    SCORE = "score"

    @property
    def holdout_measure(self) -> Measure:
        return measures.HOLDOUT_SCORE if self == Aspect.SCORE else measures.HOLDOUT_LOSS

    @property
    def test_measure(self) -> Measure:
        return measures.TEST_SCORE if self == Aspect.SCORE else measures.TEST_LOSS


@dataclass(frozen=True)
class PairedRuns:
    """One setting's runs, and then the candidate's on the same seeds."""

    records: list[Record]
    examples: list[Examples]  # of each record
    is_finished: bool = False  # whether it is their finished models that are compared

    @property
    def classes(self) -> np.ndarray | None:
        return self.examples[0].classes

    @property
    def n_folds(self) -> int:
        """0 unless the runs were cross-validated."""
        return self.examples[0].folds

    @property
    def is_ragged(self) -> bool:
        """Whether the runs were scored on different numbers of examples."""
        lengths = {len(examples.loss) for examples in self.examples if examples.loss is not None}
        return len(lengths) > 1

    def is_on_holdout(self, aspect: Aspect) -> bool:
        return all(record.metrics.has(aspect.holdout_measure) for record in self.records)

    def change_in(self, aspect: Aspect) -> Change | None:
        """None if some run has no value for it."""
        runs = self.runs_in(aspect)
        if not np.isfinite(runs.by_seed).all():
            return None
        groups = self.examples[0].groups
        if aspect == Aspect.SCORE:
            change = score_change(*_halves(runs), groups)
        else:
            change = loss_change(*_halves(runs), groups, cross_entropy=self.classes is not None)
        return change.out_of_fold(self.n_folds)

    def gain_in(self, aspect: Aspect) -> Gain | None:
        change = self.change_in(aspect)
        if change is None:
            return None
        if aspect == Aspect.SCORE:
            return Gain.in_score(change)
        log_change = log_loss_change(
            *_halves(self.runs_in(aspect)),
            self.examples[0].groups,
            cross_entropy=self.classes is not None,
        )
        if log_change is None:
            return Gain.in_loss(change)
        return Gain.of_log_loss(log_change.out_of_fold(self.n_folds))

    def runs_in(self, aspect: Aspect) -> Runs:
        return Runs(self._by_run(aspect), self._by_example(aspect))

    def _by_run(self, aspect: Aspect) -> np.ndarray:
        measure = aspect.holdout_measure if self.is_on_holdout(aspect) else aspect.test_measure
        values = np.array([run.metrics[measure.when(self.is_finished)] for run in self.records])
        if aspect == Aspect.GAP:
            return values - [record.metrics.train_loss for record in self.records]
        return values

    def _by_example(self, aspect: Aspect) -> np.ndarray | None:
        has_holdout = {record.metrics.has(aspect.holdout_measure) for record in self.records}
        if len(has_holdout) > 1:
            # Some runs have stored the holdout's examples, and others the test split's.
            return None
        return _stacked([self._array_in(examples, aspect) for examples in self.examples])

    def _array_in(self, examples: Examples, aspect: Aspect) -> np.ndarray | None:
        if aspect == Aspect.SCORE:
            return examples.finished_score if self.is_finished else examples.score
        return examples.finished_loss if self.is_finished else examples.loss


def _halves(runs: Runs) -> tuple[Runs, Runs]:
    n_seeds = len(runs.by_seed) // 2
    if runs.by_example is None:
        return Runs(runs.by_seed[:n_seeds]), Runs(runs.by_seed[n_seeds:])
    first = Runs(runs.by_seed[:n_seeds], runs.by_example[:n_seeds])
    second = Runs(runs.by_seed[n_seeds:], runs.by_example[n_seeds:])
    return first, second


def _stacked(arrays: list[np.ndarray | None]) -> np.ndarray | None:
    """None unless every trial has a finite value for each of the same examples."""
    stored = [array for array in arrays if array is not None]
    if len(stored) < len(arrays):
        return None
    if len({array.shape for array in stored}) > 1:
        return None
    stacked = np.array(stored, dtype=np.float64).reshape(len(stored), -1)
    if stacked.size == 0 or not np.isfinite(stacked).all():
        return None
    return stacked
