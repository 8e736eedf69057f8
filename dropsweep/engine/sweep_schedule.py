"""One condition of our sweeper: the reference, the search, then confirmation. All follows from the rows so far."""

import time
from collections.abc import Iterator
from typing import Any

from dropsweep.config.schema import Config
from dropsweep.core.columns import column_of
from dropsweep.core.space import reference_seeds
from dropsweep.core.trial import Phase, Point, Record, Role, State, StopRule, Trial
from dropsweep.core.values import canonical, ran_under
from dropsweep.core.winner import Decision, decide_records
from dropsweep.engine.failures import RepeatWatch
from dropsweep.engine.models import Models
from dropsweep.engine.run import Condition, Run, rule_cells, site_cells
from dropsweep.engine.schedule import CopyRow, Schedule
from dropsweep.engine.search_queue import SearchQueue
from dropsweep.search.designs import reference_settings
from dropsweep.search.interface import Search
from dropsweep.search.pruning import make_pruning
from dropsweep.storage.study import StoredStudy
from dropsweep.system.terminal import show

CONFIRM_SEED_OFFSET = 1000


class SweepSchedule(Schedule):
    def __init__(
        self, run: Run, condition: Condition, search: Search, study: StoredStudy, deadline: float
    ) -> None:
        """No search point is begun after `deadline`, on the monotonic clock."""
        super().__init__(condition, [])
        self.spec, self.space, self.deadline = run.spec, run.spec.space, deadline
        config = condition.config
        is_shared = self.spec.options.storage is not None
        self.queue = SearchQueue(
            self.space, self.spec.n_points, search, study, is_shared, lambda: self.decision
        )
        self.models = Models(run, condition)
        # One seed below the floor does not put the mean of several there.
        averaged = len(self.space.seeds) > 1 and config.pruner.name == "floor"
        self.pruning = make_pruning(
            "none" if averaged else config.pruner.name, config.objective.tolerance or 0.0
        )
        self.repeats = (
            None if condition.trainer.owns_loop else RepeatWatch(list(site_cells(config)))
        )
        first = (max(self.space.seeds) + CONFIRM_SEED_OFFSET) % 2**31
        self.confirm_seeds = list(range(first, first + config.confirm.seeds))
        self.baselines = list(
            map(self.spec.without_dropout, reference_settings(self.space, self.spec.base))
        )
        self.begun: dict[
            Any, bool
        ] = {}  # this command's trials outside the search, and whether each has ended
        self._decision: Decision | None = None

    @property
    def decision(self) -> Decision:
        if self._decision is None:
            self._decision = decide_records(
                self.records, self.condition.values, rule_cells(self.condition.config)
            )
        return self._decision

    def add(self, record: Record) -> None:
        super().add(record)
        self._decision = None
        self.models.add(record)
        if record.phase != Phase.CONFIRM and record.state in (State.COMPLETE, State.PRUNED):
            self.pruning.observe(record)
        if record.phase == Phase.SEARCH:
            self.queue.add(record)
        if self.repeats:
            self.repeats.check(record)

    def refresh(self, copy_row: CopyRow) -> None:
        self.queue.reconcile(copy_row)
        if (
            time.monotonic() > self.deadline
            and self.queue.closed
            and len(self.queue.known) < self.queue.n_points
        ):
            show(
                f"The time is up (timeout.sweep), so the search ends at {len(self.queue.known)} points."
            )
            self.queue.stop_early()

    def next_trial(self) -> Trial | None:
        trial = (
            next(self._references(), None)
            or self.queue.next_trial()
            or next(self._closing_trials(), None)
        )
        if trial and (trial.phase != Phase.SEARCH or trial.replay_of is not None):
            self.begun[_key(trial)] = False
        return trial

    def ended(self, trial: Trial) -> None:
        if _key(trial) in self.begun:
            self.begun[_key(trial)] = True
        unfinished = [
            record for key in self.queue.ours for record in self.queue.records.get(key, {}).values()
        ]
        self.models.discard_weights(self.decision, unfinished, trial.replay_of)

    def trials_left(self) -> int:
        confirming = sum(key[0] == Phase.CONFIRM for key in self.begun)
        if self.queue.is_over:
            return len(list(self._closing_trials()))
        expected = max(0, 3 * len(self.confirm_seeds) - confirming)
        return len(list(self._references())) + self.queue.trials_left() + expected

    def waits_for_others(self) -> bool:
        return not self.queue.is_over

    def stop_rule(self, number: int, config: Config) -> StopRule | None:
        return self.pruning.rule(number, config.epochs, self.decision.floor)

    def keeps_weights(self, trial: Trial) -> bool:
        return (
            trial.phase != Phase.CONFIRM
            or trial.replay_of is not None
            or trial.seed == self.confirm_seeds[0]
        )

    def _is_running(self, phase: Phase) -> bool:
        return any(key[0] == phase and not has_ended for key, has_ended in self.begun.items())

    def _lacking(
        self, phase: Phase, point: Point, seeds: list[int], role: Role | None = None
    ) -> Iterator[Trial]:
        """Runs that failed are tried again by the next command. So are confirmations from before there were roles."""
        done = {
            record.row["seed"]
            for record in self.records
            if record.row["phase"] == phase
            and record.state != State.FAILED
            and (
                phase != Phase.CONFIRM
                or record.row["role"] in (Role.REFERENCE, Role.WINNER, Role.BEST_LOSS)
            )
            and ran_under(record.row, point)
        }
        trials = (Trial(phase, point, seed, role) for seed in seeds if seed not in done)
        return (trial for trial in trials if _key(trial) not in self.begun)

    def _references(self) -> Iterator[Trial]:
        """No dropout under several of the other settings, and then more seeds for the best of them."""
        decision, points = self.decision, self.baselines
        if len(points) > 1 and self.queue.is_over:
            leaders = (decision.winner, decision.best_loss)
            points = points + [
                self.spec.point_in_role(Role.REFERENCE, row) for row in leaders if row is not None
            ]
        screening = [
            trial
            for point in points
            for trial in self._lacking(Phase.REFERENCE, point, self.space.seeds)
        ]
        yield from screening
        best = (
            points[0]
            if decision.reference is None
            else self.spec.point_in_role(Role.REFERENCE, decision.reference)
        )
        extra = reference_seeds(self.space.seeds)[len(self.space.seeds) :]
        is_screening = screening or any(
            key[0] == Phase.REFERENCE and key[2] not in extra and not has_ended
            for key, has_ended in self.begun.items()
        )
        if len(points) == 1 or not is_screening:
            yield from self._lacking(Phase.REFERENCE, best, extra)

    def _closing_trials(self) -> Iterator[Trial]:
        decision = self.decision
        if (
            not self.queue.is_exhausted
            or not decision.has_answer
            or self._is_running(Phase.REFERENCE)
        ):
            return
        roles = {role: row for role, row in decision.roles.items() if role != Role.EARLY_STOP}
        if not self.queue.is_over:
            # The slots that the last search trials leave idle can start on the reference, if it cannot change.
            roles = {
                role: row
                for role, row in roles.items()
                if role == Role.REFERENCE and len(self.baselines) == 1
            }
        if Role.REFERENCE in roles:
            points = {role: self.spec.point_in_role(role, row) for role, row in roles.items()}
            if points.get(Role.WINNER) == points.get(Role.BEST_LOSS):
                points.pop(Role.BEST_LOSS, None)
            trials = [
                self._lacking(Phase.CONFIRM, point, self.confirm_seeds, role)
                for role, point in points.items()
            ]
            yield from sorted(
                (trial for some in trials for trial in some), key=lambda trial: trial.seed
            )
        if self.queue.is_over and not self._is_running(Phase.CONFIRM):
            yield from (
                trial for trial in self.models.replays(decision) if _key(trial) not in self.begun
            )


def _key(trial: Trial) -> Any:
    point = frozenset((column_of(key), canonical(value)) for key, value in trial.point.items())
    return trial.phase, point, trial.seed, trial.replay_of
