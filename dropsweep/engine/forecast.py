"""How long a sweep has left: its outlook, played through at the pace that it has had so far."""

import heapq
import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from dropsweep.core.trial import Phase, Record
from dropsweep.engine.outlook import Outlook
from dropsweep.storage.presence import Forecast

_TRIALS_REMEMBERED = 30
# A trial that is overdue is not over. It is given this share of its time so far.
_OVERDUE_SHARE = 0.1

Stage = list[float]  # the seconds of trials that must all end before the next stage begins


@dataclass(frozen=True)
class Pace:
    """For how many seconds a trial keeps its slot."""

    whole: float
    search: float  # on average, as some are pruned

    def of(self, phase: Phase) -> float:
        return self.search if phase == Phase.SEARCH else self.whole


class Timings:
    """Of one condition's latest trials."""

    def __init__(self) -> None:
        self._complete: deque[float] = deque(maxlen=_TRIALS_REMEMBERED)
        self._searches: deque[float] = deque(maxlen=_TRIALS_REMEMBERED)

    @classmethod
    def stored_in(cls, records: Iterable[Record]) -> "Timings":
        timings = cls()
        for record in records:
            # A row that shares another's training has no time of its own.
            if record.seconds:
                timings.add(record, record.seconds)
        return timings

    def add(self, record: Record, seconds: float) -> None:
        if record.is_complete:
            self._complete.append(seconds)
        if record.phase == Phase.SEARCH:
            self._searches.append(seconds)

    def pace(self) -> Pace | None:
        if not self._complete:
            return None
        # A worker's first trial also pays for loading, and the median leaves that out.
        whole = median(self._complete)
        # One whole trial is counted in, so that an early pruning does not stand for them all.
        return Pace(whole, search=fmean([whole, *self._searches]))


@dataclass(frozen=True)
class Underway:
    phase: Phase
    seconds: float  # since it was given its slot


@dataclass(frozen=True)
class Workload:
    """What one condition has left."""

    outlook: Outlook
    underway: list[Underway]
    pace: Pace | None


def forecast(workloads: Sequence[Workload], slots: int) -> Forecast:
    paces = [workload.pace for workload in workloads if workload.pace]
    if not paces:
        n_trials = sum(map(_count, workloads))
        return Forecast(n_trials, seconds=None, most_seconds=None)

    # A condition that has not yet ended a trial is taken to be like the others.
    usual = Pace(fmean(pace.whole for pace in paces), fmean(pace.search for pace in paces))
    share = _share_searched_in_time(workloads, usual, slots)
    expected = []
    longest = []
    for workload in workloads:
        pace = workload.pace or usual
        stages = _stages(workload, pace, share, slots)
        further = [[pace.whole] * n_trials for n_trials in workload.outlook.further_looks]
        expected.append(stages)
        longest.append(stages + further)
    n_trials = sum(len(stage) for stages in expected for stage in stages)
    return Forecast(n_trials, _seconds_of_all(expected, slots), _seconds_of_all(longest, slots))


def _count(workload: Workload) -> int:
    outlook = workload.outlook
    n_ready = outlook.n_whole + outlook.n_searches
    return len(workload.underway) + n_ready + outlook.n_new_searches + outlook.n_first_look


def _share_searched_in_time(workloads: Sequence[Workload], usual: Pace, slots: int) -> float:
    """Of the points that are yet to be chosen, under timeout.sweep."""
    needed = 0.0
    for workload in workloads:
        pace = workload.pace or usual
        needed += workload.outlook.n_new_searches * pace.search / slots
    allowed = min(workload.outlook.search_seconds for workload in workloads)
    if needed <= allowed:
        return 1.0
    return allowed / needed


def _stages(workload: Workload, pace: Pace, share_searched: float, slots: int) -> list[Stage]:
    outlook = workload.outlook
    first = [_rest_of(trial, pace) for trial in workload.underway]
    first += [pace.whole] * outlook.n_whole + [pace.search] * outlook.n_searches
    n_new = math.ceil(outlook.n_new_searches * share_searched)
    confirmation = [pace.whole] * outlook.n_first_look
    if outlook.round_size >= slots:
        return [first + [pace.search] * n_new, confirmation]

    size = int(outlook.round_size)
    rounds = [[pace.search] * min(size, n_new - start) for start in range(0, n_new, size)]
    return [first, *rounds, confirmation]


def _rest_of(trial: Underway, pace: Pace) -> float:
    expected = pace.of(trial.phase)
    if trial.seconds > expected:
        expected = pace.whole  # it has not been pruned
    return max(expected - trial.seconds, _OVERDUE_SHARE * trial.seconds)


def _seconds_of_all(conditions: list[list[Stage]], slots: int) -> float:
    """While one condition waits, another takes the slots. None goes faster than it would alone."""
    work = sum(sum(stage) for stages in conditions for stage in stages)
    alone = [sum(_seconds_of(stage, slots) for stage in stages) for stages in conditions]
    return max(work / slots, *alone)


def _seconds_of(stage: Stage, slots: int) -> float:
    """Each trial goes to the slot that is free first."""
    free_at = [0.0] * slots
    for seconds in stage:
        heapq.heapreplace(free_at, free_at[0] + seconds)
    return max(free_at)
