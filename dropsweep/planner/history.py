"""All that has happened under one condition of a sweep. It is the only state that planning has."""

from dataclasses import replace
from typing import NamedTuple

from dropsweep.core.decision import Decision
from dropsweep.core.rule import WinnerRule
from dropsweep.core.setting import Point, Setting
from dropsweep.core.space import Space
from dropsweep.core.summary import Summary
from dropsweep.core.trial import Examples, Phase, Record, Role, State, Trial, TrialKey
from dropsweep.core.winner import decide
from dropsweep.search.interface import SearchState
from dropsweep.search.settling import has_settled
from dropsweep.verdict.confirmation import Confirmation
from dropsweep.verdict.recommendation import Jury


class _Evidence(NamedTuple):
    """The numbers of the trials that a look rests on."""

    trials: frozenset[int]
    with_examples: frozenset[int]


class History:
    """It is told of events, and answers questions. It decides nothing.

    A searched point is in one of three places: `open_points`, `points_elsewhere` or `outcomes`.
    """

    def __init__(self, space: Space, rule: WinnerRule, current: Setting | None = None) -> None:
        self.space = space
        self.rule = rule
        self.current = current  # the config's own setting
        # The table's rows, those of earlier commands included.
        self.records: list[Record] = []
        # The trials that this command has started, and those of them that have not yet ended.
        self.started: dict[TrialKey, Trial] = {}
        self.running: dict[TrialKey, Trial] = {}
        # The points that are this command's to finish, each with its whole setting.
        self.open_points: dict[Point, Setting] = {}
        # The points that other commands of a shared study are training.
        self.points_elsewhere: set[Point] = set()
        # The points that have a row for every seed, in the order that they got it.
        self.outcomes: dict[Point, Summary] = {}
        # The numbers of the trials whose weights are on disk.
        self.with_weights: set[int] = set()
        # The confirmations' results by example, and the numbers of those that have lost theirs.
        self.examples: dict[int, Examples] = {}
        self.lost_examples: set[int] = set()

        self._done: set[TrialKey] = set()
        self._search_records: dict[Point, dict[int, Record]] = {}  # by point and seed
        self._decision: Decision | None = None
        self._has_settled: bool | None = None
        self._roles_in_doubt: dict[_Evidence, set[Role]] = {}

    # Events.

    def add(self, record: Record) -> None:
        """A row is in the table, from a trial that has just ended or from an earlier command."""
        self.records.append(record)
        self._decision = None
        if record.phase != Phase.CONFIRM:
            self._has_settled = None
        if _settles_its_trial(record, self.rule):
            self._done.add(record.trial.key)
        if record.phase == Phase.SEARCH:
            self._add_to_its_point(record)

    def start(self, trial: Trial) -> None:
        self.started[trial.key] = trial
        self.running[trial.key] = trial
        # Its further rows need no training of their own.
        self._done.update(row.key for row in trial.rows[1:])

    def end(self, trial: Trial) -> None:
        del self.running[trial.key]

    def open_point(self, setting: Setting) -> None:
        """This command takes on a point, unless it has all its rows already."""
        point = self.space.point_of(setting)
        self.points_elsewhere.discard(point)
        if point not in self.outcomes:
            self.open_points[point] = setting

    def leave_to_others(self, points: set[Point]) -> None:
        """Exactly these points are now in the hands of other commands."""
        self.points_elsewhere = {point for point in points if point not in self.outcomes}
        for point in self.points_elsewhere:
            self.open_points.pop(point, None)

    def _add_to_its_point(self, record: Record) -> None:
        point = self.space.point_of(record.setting)
        by_seed = self._search_records.setdefault(point, {})
        by_seed[record.seed] = record
        if len(by_seed) < len(self.space.seeds):
            self.open_point(record.setting)
            return
        self.open_points.pop(point, None)
        self.points_elsewhere.discard(point)
        self.outcomes[point] = Summary(list(by_seed.values()))

    # Questions.

    @property
    def decision(self) -> Decision:
        """The winner rule on the rows so far."""
        if self._decision is None:
            self._decision = decide(self.records, self.rule, current=self.current)
        return self._decision

    @property
    def unfinished_points(self) -> set[Point]:
        return self.open_points.keys() | self.points_elsewhere

    @property
    def n_points(self) -> int:
        """How many points have been begun, by any command."""
        return len(self.outcomes) + len(self.unfinished_points)

    @property
    def search_state(self) -> SearchState:
        return SearchState(self.decision, self.outcomes, self.unfinished_points)

    @property
    def has_settled(self) -> bool:
        """Whether more points are unlikely to change the answer, by the points that have ended."""
        if self._has_settled is None:
            ended = replace(self.search_state, running=set())
            self._has_settled = has_settled(ended, self.space)
        return self._has_settled

    def records_at(self, point: Point) -> list[Record]:
        """The search's rows so far at a point."""
        return list(self._search_records.get(point, {}).values())

    def roles_in_doubt(self, seeds: list[int]) -> set[Role]:
        """The candidates that the confirmations on these seeds alone would leave open."""
        records = [run for run in self.records if run.phase != Phase.CONFIRM or run.seed in seeds]
        numbers = frozenset(record.number for record in records)
        evidence = _Evidence(numbers, with_examples=numbers.intersection(self.examples))
        if evidence not in self._roles_in_doubt:
            decision = replace(self.decision, records=records)
            jury = Jury(Confirmation(decision, self.examples))
            self._roles_in_doubt[evidence] = jury.roles_in_doubt()
        return self._roles_in_doubt[evidence]

    def lacks(self, trial: Trial) -> bool:
        """Whether it has yet to be started. A command tries nothing twice."""
        return trial.key not in self._done and trial.key not in self.started

    def has_ended(self, trial: Trial) -> bool:
        return not self.lacks(trial) and trial.key not in self.running

    def running_in(self, phase: Phase) -> list[Trial]:
        return [trial for trial in self.running.values() if trial.phase == phase]


def _settles_its_trial(record: Record, rule: WinnerRule) -> bool:
    """False if the next command should train it again."""
    if record.phase == Phase.SEARCH:
        # Even a failed point is a result, and the search has others.
        return True
    if record.phase == Phase.CONFIRM and record.is_complete and not rule.is_of_users_training:
        # Before format 3 no model was finished, and a verdict needs that.
        return record.is_finished
    return record.state != State.FAILED
