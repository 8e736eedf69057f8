"""What the runs on fresh seeds say about each candidate, beside the reference."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from dropsweep.core import measures
from dropsweep.core.decision import Decision
from dropsweep.core.measures import Measure
from dropsweep.core.trial import Examples, Phase, Record, Role, State
from dropsweep.verdict.intervals import Change, Runs, loss_change, score_change

ExamplesOf = Callable[[int], Examples]  # by a trial's number

_MIN_SEEDS = 2  # one seed says nothing of how much seeds differ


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
class Comparison:
    """One candidate against the reference, on the seeds on which both completed."""

    roles: tuple[Role, ...]  # one set of runs may serve two
    changes: dict[Aspect, Change]  # in what the trials have measured, which includes the loss
    on_holdout: set[Aspect]  # the others are of the test split
    classes: np.ndarray | None  # of the examples
    broken_seeds: int  # on which either side diverged or failed
    diverged: bool  # the candidate itself, on some seed

    @property
    def role(self) -> Role:
        """The one that it is known by."""
        return self.roles[0]

    @property
    def n_rare_examples(self) -> int | None:
        """How many lie outside the commonest class. None if the examples have no classes."""
        if self.classes is None:
            return None
        _, class_sizes = np.unique(self.classes, return_counts=True)
        return len(self.classes) - int(class_sizes.max())


def compare(decision: Decision, examples_of: ExamplesOf) -> list[Comparison]:
    """The candidates that completed beside the reference on two or more seeds."""
    if decision.reference is None:
        return []
    examples_of = functools.cache(examples_of)
    reference = decision.confirmations(Role.REFERENCE)
    comparisons = []
    for roles in _roles_by_candidate(decision):
        candidate = decision.confirmations(roles[0])
        comparison = _compare(roles, reference, candidate, examples_of)
        if comparison:
            comparisons.append(comparison)
    return comparisons


def _roles_by_candidate(decision: Decision) -> list[tuple[Role, ...]]:
    """Roles that the same trials serve are one candidate."""
    by_trials: dict[tuple[int, ...], list[Role]] = {}
    for role in decision.roles:
        if role != Role.REFERENCE:
            numbers = tuple(record.number for record in decision.confirmations(role))
            by_trials.setdefault(numbers, []).append(role)
    return [tuple(roles) for roles in by_trials.values()]


def _compare(
    roles: tuple[Role, ...],
    reference: list[Record],
    candidate: list[Record],
    examples_of: ExamplesOf,
) -> Comparison | None:
    """Each side has one record a seed, in order of seed."""
    tried_seeds = {run.seed for run in reference} & {run.seed for run in candidate}
    broken_seeds = {run.seed for run in reference + candidate if not run.is_complete}
    seeds = tried_seeds - broken_seeds
    if len(seeds) < _MIN_SEEDS:
        return None

    records = [run for run in reference + candidate if run.seed in seeds]
    paired = _PairedRuns(records, [examples_of(run.number) for run in records])
    changes = {}
    for aspect in Aspect:
        change = paired.change_in(aspect)
        if change:
            changes[aspect] = change
    if Aspect.LOSS not in changes:
        return None

    on_holdout = {aspect for aspect in changes if paired.is_on_holdout(aspect)}
    diverged = any(run.state == State.DIVERGED for run in candidate)
    return Comparison(
        roles=roles,
        changes=changes,
        on_holdout=on_holdout,
        classes=paired.classes,
        broken_seeds=len(tried_seeds & broken_seeds),
        diverged=diverged,
    )


@dataclass(frozen=True)
class _PairedRuns:
    """The reference's runs, and then the candidate's on the same seeds."""

    records: list[Record]
    examples: list[Examples]  # of each record

    @property
    def classes(self) -> np.ndarray | None:
        return self.examples[0].classes

    def is_on_holdout(self, aspect: Aspect) -> bool:
        return all(record.metrics.has(aspect.holdout_measure) for record in self.records)

    def change_in(self, aspect: Aspect) -> Change | None:
        """None if some run has no value for it."""
        by_run = self._by_run(aspect)
        if not np.isfinite(by_run).all():
            return None

        n_seeds = len(self.records) // 2
        by_example = self._by_example(aspect)
        if by_example is None:
            reference = Runs(by_run[:n_seeds])
            candidate = Runs(by_run[n_seeds:])
        else:
            reference = Runs(by_run[:n_seeds], by_example[:n_seeds])
            candidate = Runs(by_run[n_seeds:], by_example[n_seeds:])

        groups = self.examples[0].groups
        if aspect == Aspect.SCORE:
            return score_change(reference, candidate, groups)
        return loss_change(reference, candidate, groups, cross_entropy=self.classes is not None)

    def _by_run(self, aspect: Aspect) -> np.ndarray:
        measure = aspect.holdout_measure if self.is_on_holdout(aspect) else aspect.test_measure
        values = np.array([record.metrics[measure] for record in self.records])
        if aspect == Aspect.GAP:
            return values - [record.metrics.train_loss for record in self.records]
        return values

    def _by_example(self, aspect: Aspect) -> np.ndarray | None:
        has_holdout = {record.metrics.has(aspect.holdout_measure) for record in self.records}
        if len(has_holdout) > 1:
            # Some runs have stored the holdout's examples, and others the test split's.
            return None
        if aspect == Aspect.SCORE:
            return _stacked([examples.score for examples in self.examples])
        return _stacked([examples.loss for examples in self.examples])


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


def holdout_looks(decision: Decision) -> int:
    """How many rounds of search were each followed by new candidates on the holdout."""
    n_searched = 0
    looked_after = set()
    for record in sorted(decision.records, key=lambda record: record.number):
        if record.phase == Phase.SEARCH:
            n_searched += 1
        elif _is_look_at_holdout(record, decision):
            looked_after.add(n_searched)
    return len(looked_after)


def _is_look_at_holdout(record: Record, decision: Decision) -> bool:
    if record.phase != Phase.CONFIRM or not record.metrics.has(measures.HOLDOUT_LOSS):
        return False
    return record.setting.has_dropout(decision.sites)
