"""What the runs on fresh seeds say about each role, beside the reference or beside another role."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dropsweep.core import measures
from dropsweep.core.decision import Decision
from dropsweep.core.trial import Examples, Phase, Record, Role
from dropsweep.verdict.averages import mean_over
from dropsweep.verdict.gain import Gain
from dropsweep.verdict.intervals import Change, Runs, loss_change
from dropsweep.verdict.paired_runs import Aspect, PairedRuns

_MIN_SEEDS = 2  # one seed says nothing of how much seeds differ


@dataclass(frozen=True)
class Comparison:
    """One candidate against another role, on the seeds on which both completed."""

    roles: tuple[Role, ...]  # one set of runs may serve several
    runs: PairedRuns  # as they were trained

    @property
    def role(self) -> Role:
        """The one that it is known by."""
        return self.roles[0]

    @cached_property
    def judged(self) -> PairedRuns:
        """The same runs as finished models, if they all have one."""
        is_finished = all(record.is_finished for record in self.runs.records)
        return replace(self.runs, is_finished=is_finished)

    @cached_property
    def changes(self) -> dict[Aspect, Change]:
        """Of the models as they were trained, in what the trials have measured."""
        changes = {aspect: self.runs.change_in(aspect) for aspect in Aspect}
        return {aspect: change for aspect, change in changes.items() if change}

    @property
    def on_holdout(self) -> set[Aspect]:
        """The others are of the test split."""
        return {aspect for aspect in self.changes if self.runs.is_on_holdout(aspect)}

    @property
    def n_rare_examples(self) -> int | None:
        """How many lie outside the commonest class. None if the examples have no classes."""
        classes = self.runs.classes
        if classes is None:
            return None
        _, class_sizes = np.unique(classes, return_counts=True)
        return len(classes) - int(class_sizes.max())


@dataclass(frozen=True)
class Confirmation:
    """A decision's runs on fresh seeds, with their results by example."""

    decision: Decision
    examples: Mapping[int, Examples]  # by a trial's number; a trial may have none

    @property
    def main_aspect(self) -> Aspect:
        """What every complete run has measured."""
        return Aspect.SCORE if self.decision.has_only_scores else Aspect.LOSS

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return self.against(Role.REFERENCE)

    def against(self, base: Role) -> list[Comparison]:
        """The other settings that completed beside that role on two or more seeds."""
        if base not in self.decision.roles:
            return []
        comparisons = []
        for roles in self.roles_by_runs:
            runs = None if base in roles else self._paired(base, roles[0])
            if runs and np.isfinite(runs.runs_in(self.main_aspect).by_seed).all():
                comparisons.append(Comparison(roles, runs))
        return comparisons

    @cached_property
    def roles_by_runs(self) -> list[tuple[Role, ...]]:
        """Roles that the same trials serve belong together."""
        grouped: dict[object, list[Role]] = {}
        for role, summary in self.decision.roles.items():
            stops_early = role == Role.EARLY_STOP
            grouped.setdefault((summary.setting, stops_early), []).append(role)
        return [tuple(roles) for roles in grouped.values()]

    def level_of(self, role: Role, aspect: Aspect) -> float:
        """Its mean over the seeds on which it completed, as a finished model if it has one."""
        runs = list(self._complete_by_seed(role).values())
        if not runs:
            return math.nan
        measure = aspect.test_measure
        if all(run.metrics.has(aspect.holdout_measure) for run in runs):
            measure = aspect.holdout_measure
        return mean_over(runs, measure.when(all(run.is_finished for run in runs)))

    def gain_over_guessing(self, role: Role) -> Gain | None:
        """Of the very model that it delivers, over the best constant answer. None if not stored."""
        examples = self._examples_of(self.decision.model_record(role))
        if examples.guess_loss is None or examples.finished_loss is None:
            return None
        # As a share of a loss near 0, one surprising example would outweigh any evidence.
        change = loss_change(
            Runs.of_one(examples.guess_loss),
            Runs.of_one(examples.finished_loss),
            examples.groups,
            cross_entropy=examples.classes is not None,
        )
        return Gain.in_loss(change.out_of_fold(examples.folds))

    def _paired(self, base: Role, candidate: Role) -> PairedRuns | None:
        base_runs = self._complete_by_seed(base)
        candidate_runs = self._complete_by_seed(candidate)
        seeds = sorted(base_runs.keys() & candidate_runs.keys())
        if len(seeds) < _MIN_SEEDS:
            return None
        records = [base_runs[seed] for seed in seeds]
        records += [candidate_runs[seed] for seed in seeds]
        return PairedRuns(records, [self._examples_of(record) for record in records])

    def _complete_by_seed(self, role: Role) -> dict[int, Record]:
        return {run.seed: run for run in self.decision.confirmations(role) if run.is_complete}

    def _examples_of(self, record: Record) -> Examples:
        return self.examples.get(record.number, Examples())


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
