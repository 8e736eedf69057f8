"""The search points of one condition: which are claimed, which have ended, and which seeds are still to run."""

import math
from collections import deque
from collections.abc import Callable

from dropsweep.core.space import Key, Space
from dropsweep.core.trial import Phase, Point, Record, State, Trial
from dropsweep.core.winner import Decision
from dropsweep.engine.schedule import CopyRow
from dropsweep.search.interface import Outcome, Search
from dropsweep.search.rounds import Rounds
from dropsweep.storage.study import Claim, StoredStudy


class SearchQueue:
    def __init__(
        self, space: Space, n_points: int, search: Search, study: StoredStudy, is_shared: bool,
        decision: Callable[[], Decision],
    ) -> None:  # fmt: skip
        self.space, self.n_points, self.search, self.study = space, n_points, search, study
        self.is_shared, self.decision, self.is_reconciled = is_shared, decision, False
        self.records: dict[Key, dict[int, Record]] = {}  # by point and seed
        self.known: set[Key] = set()  # every point in the study
        self.ours: dict[
            Key, int
        ] = {}  # the running points that are ours to finish, with their numbers in the study
        self.closed: set[Key] = set()
        self.waiting: deque[Trial] = deque()
        self.rounds = Rounds(n_points)

    @property
    def is_exhausted(self) -> bool:
        return not self.waiting and len(self.known) >= self.n_points

    @property
    def is_over(self) -> bool:
        return self.is_exhausted and self.known <= self.closed

    def trials_left(self) -> int:
        return len(self.waiting) + max(0, self.n_points - len(self.known)) * len(self.space.seeds)

    def stop_early(self) -> None:
        self.n_points = 0

    def add(self, record: Record) -> None:
        point = self.space.point_of(record.row)
        self.records.setdefault(self.space.key(point), {})[record.row["seed"]] = record
        self._close_if_done(point)

    def next_trial(self) -> Trial | None:
        while not self.waiting and len(self.known) < self.n_points:
            if self.search.learns and self.rounds.must_wait(len(self.ours)):
                return None
            point = self.search.propose(self.decision(), self.known)
            number = self.study.open(point)
            if self.is_shared and self._lost_race(point, number):
                self.study.withdraw(number)
                self.search.observe(self.decision(), point, Outcome(State.FAILED, {}))
                return None
            self._take(point, number)
        return self.waiting.popleft() if self.waiting else None

    def _lost_race(self, point: Point, number: int) -> bool:
        earlier = {
            self.space.key(claim.point) for claim in self.study.claims() if claim.number < number
        }
        self.known |= earlier
        return self.space.key(point) in earlier or len(earlier) >= self.n_points

    def _take(self, point: Point, number: int) -> None:
        key = self.space.key(point)
        self.known.add(key)
        self.ours[key] = number
        done = self.records.get(key, {})
        self.waiting.extend(
            Trial(Phase.SEARCH, point, seed) for seed in self.space.seeds if seed not in done
        )
        self._close_if_done(point)

    def _close_if_done(self, point: Point) -> None:
        key = self.space.key(point)
        records = list(self.records.get(key, {}).values())
        if key in self.ours and len(records) >= len(self.space.seeds):
            outcome, decision = self._learn(point), self.decision()
            objective = decision.objective
            shortfall = (
                decision.floor.shortfall(outcome.means["test_score"])
                if objective.is_guarded
                else math.nan
            )
            self.study.close(
                self.ours.pop(key),
                records,
                outcome.state,
                objective.values(outcome.means),
                shortfall,
            )

    def _learn(self, point: Point) -> Outcome:
        self.closed.add(self.space.key(point))
        outcome = Outcome.of(list(self.records[self.space.key(point)].values()))
        self.search.observe(self.decision(), point, outcome)
        return outcome

    def reconcile(self, copy_row: CopyRow) -> None:
        """Make the table and the study agree, and take over the points that nobody is running any more."""
        if self.is_shared:
            self.study.beat()
        elif self.is_reconciled:
            return
        self.is_reconciled = True
        for claim in self.study.claims():
            key = self.space.key(claim.point)
            self.known.add(key)
            if key in self.closed or key in self.ours:
                continue
            if claim.is_finished:
                self._copy(claim, copy_row)
            elif not self.is_shared or self.study.is_abandoned(claim):
                self.study.adopt(claim.number)
                self._take(claim.point, claim.number)
        for key in [key for key in self.records if key not in self.known]:
            point = self.space.point_of(next(iter(self.records[key].values())).row)
            self._take(point, self.study.open(point))

    def _copy(self, claim: Claim, copy_row: CopyRow) -> None:
        for record in claim.records:
            if record.row["seed"] not in self.records.get(self.space.key(claim.point), {}):
                copy_row(Trial(Phase.SEARCH, claim.point, record.row["seed"]), record)
        self._learn(claim.point)
