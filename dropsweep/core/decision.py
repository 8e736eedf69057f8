"""What the winner rule has put forward for one condition, and the rows that speak for each."""

from dataclasses import dataclass, replace
from functools import cached_property

from dropsweep.core.floor import Floor
from dropsweep.core.measures import GAP, TEST_SCORE, Measure
from dropsweep.core.objectives import Objective
from dropsweep.core.rule import WinnerRule
from dropsweep.core.setting import Condition, Setting
from dropsweep.core.sites import Site
from dropsweep.core.summary import Summary
from dropsweep.core.trial import Phase, Record, Role, State, have_only_scores


@dataclass(frozen=True)
class Decision:
    """Made by `winner.decide`."""

    rule: WinnerRule  # with an objective that the trials can be judged by
    condition: Condition  # only the data.* keys that vary within the sweep
    records: list[Record]
    keys: list[str]  # of the settings
    sites: list[Site]  # searched or not, each with the range of its tried rates
    floor: Floor
    reference: Summary | None  # every site at 0, with the best of the other keys that were tried so
    searched: list[Summary]  # the search's settings that completed on every seed
    candidates: list[Summary]  # those of them that may win
    winner: Summary | None  # None if no candidate beats the reference
    best_loss: Summary | None  # the lowest judged loss with dropout, safely above the floor
    current: Summary | None  # the config's own setting, if it is known and was trained
    is_finished: bool  # whether the reference and the search have finished models to compare

    @property
    def objective(self) -> Objective:
        return self.rule.objective

    def judged(self, measure: Measure) -> Measure:
        """The measure by which models are compared: that of finished ones, if there are any."""
        return measure.when(self.is_finished)

    @property
    def quality(self) -> Measure:
        """The judged measure that says how good a model is."""
        return self.judged(self.objective.quality)

    @property
    def site_keys(self) -> list[str]:
        return [site.key for site in self.sites]

    @property
    def answer(self) -> Summary | None:
        """The winner, or the reference if the answer is "no dropout"."""
        return self.winner or self.reference

    @property
    def answer_role(self) -> Role:
        return Role.WINNER if self.winner else Role.REFERENCE

    @property
    def has_answer(self) -> bool:
        """A reference wins against trials that completed or were pruned, not ones that broke."""
        if self.answer is None:
            return False
        if self.searched:
            return True
        return any(record.state == State.PRUNED for record in self.records_in(Phase.SEARCH))

    @property
    def reference_gap(self) -> float | None:
        if self.reference is None or not self.reference.metrics.has(GAP):
            return None
        return self.reference.metrics.gap

    @cached_property
    def has_only_scores(self) -> bool:
        return have_only_scores(self.records)

    @property
    def seeds_are_alike(self) -> bool:
        """Whether the reference has run on several seeds, and always with the same result."""
        runs = self.reference.records if self.reference else []
        results = [replace(run.metrics, own={}) for run in runs]
        return len(results) > 1 and all(result == results[0] for result in results)

    @cached_property
    def roles(self) -> dict[Role, Summary]:
        """The setting in each role. One setting may have two."""
        roles = {
            Role.REFERENCE: self.reference,
            Role.CURRENT: self.current,
            Role.WINNER: self.winner,
            Role.BEST_LOSS: self.best_loss,
        }
        if any(record.role == Role.EARLY_STOP for record in self.records):
            roles[Role.EARLY_STOP] = self.reference
        return {role: summary for role, summary in roles.items() if summary is not None}

    @cached_property
    def front(self) -> list[Summary]:
        """The searched settings that no other beats in both gap and score, smallest gap first."""
        scored = [summary for summary in self.searched if summary.metrics.has(TEST_SCORE)]
        scored.sort(key=lambda summary: (summary.cost(GAP), summary.cost(TEST_SCORE)))
        front: list[Summary] = []
        for summary in scored:
            if not front or summary.metrics.test_score > front[-1].metrics.test_score:
                front.append(summary)
        return front

    def clears_floor(self, summary: Summary) -> bool:
        return not self.floor.excludes(summary.metrics.test_score)

    def has(self, measure: Measure) -> bool:
        """Whether any trial measured it. A training function need give only a test loss."""
        return any(record.metrics.has(measure) for record in self.records)

    def records_in(self, phase: Phase) -> list[Record]:
        return [record for record in self.records if record.phase == phase]

    def records_of(self, setting: Setting, phase: Phase) -> list[Record]:
        return [record for record in self.records_in(phase) if record.setting == setting]

    def confirmations(self, role: Role) -> list[Record]:
        """A role's latest trial on each seed, in order of seed.

        If its setting has a second role, the records may name that one.
        """
        setting = self.roles[role].setting
        records = [run for run in self._counted_confirmations if run.setting == setting]
        stops_early = role == Role.EARLY_STOP
        return _latest_by_seed([run for run in records if run.trial.stops_early == stops_early])

    @cached_property
    def _counted_confirmations(self) -> list[Record]:
        """Finished models take the place of all that were confirmed before format 3."""
        records = self.records_in(Phase.CONFIRM)
        if not any(record.is_finished for record in records):
            return records
        return [record for record in records if record.is_finished or not record.is_complete]

    def has_dropout(self, role: Role) -> bool:
        return self.roles[role].setting.has_dropout(self.sites)

    def runs_of(self, role: Role) -> list[Record]:
        """Its setting's latest trial on each seed, in every phase."""
        setting = self.roles[role].setting
        screened = _latest_by_seed(self.records_of(setting, Phase.REFERENCE))
        searched = _latest_by_seed(self.records_of(setting, Phase.SEARCH))
        return [*screened, *searched, *self.confirmations(role)]

    def broken_runs(self, role: Role) -> list[Record]:
        """Those of its runs that diverged or failed. They count against its setting."""
        return [run for run in self.runs_of(role) if run.is_broken]

    def model_record(self, role: Role) -> Record:
        """The trial whose weights stand for a role: its first confirmation, never its luckiest."""
        for record in self.confirmations(role):
            if record.is_complete:
                return record
        return self.roles[role].first


def _latest_by_seed(records: list[Record]) -> list[Record]:
    """In order of seed."""
    in_order = sorted(records, key=lambda record: record.number)
    latest = {record.seed: record for record in in_order}
    return [latest[seed] for seed in sorted(latest)]
