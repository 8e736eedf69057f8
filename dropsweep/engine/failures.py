"""When a sweep should stop because its trials fail, or mean nothing."""

import math
from collections import Counter
from fractions import Fraction

from dropsweep.core.columns import is_setting
from dropsweep.core.trial import Record, State
from dropsweep.core.values import canonical
from dropsweep.errors import DropsweepError

FAILURES_AT_THE_START = 5
FAILURES_IN_A_ROW = 10
WATCHED_TRIALS = 50  # the references and the probe of each site come first
COARSE_TIES = 10  # pairs of trials: as many as five equal ones make
_MEASURES = ("test_loss", "train_loss", "test_score")


class FailureWatch:
    def __init__(self, max_failure_rate: float, earlier: list[Record]) -> None:
        self.limit, self.anything_worked = (
            max_failure_rate,
            any(record.state != State.FAILED for record in earlier),
        )
        self.ended = self.failed = self.streak = 0  # since this command started

    def check(self, record: Record) -> None:
        self.ended += 1
        if record.state != State.FAILED:
            self.anything_worked, self.streak = True, 0
            return
        self.failed, self.streak, cause = self.failed + 1, self.streak + 1, record.row["error"]
        if self.streak >= (FAILURES_IN_A_ROW if self.anything_worked else FAILURES_AT_THE_START):
            raise DropsweepError(
                f"Stopped, as {self.streak} trials in a row failed. The last: {cause}"
            )
        if self.failed > self.limit * max(self.ended, FAILURES_AT_THE_START):
            raise DropsweepError(
                f"Stopped, as {self.failed} of {self.ended} trials failed, above max_failure_rate={self.limit}. "
                f"The last: {cause}"
            )


class RepeatWatch:
    """A function that ignores its seed or a rate gives the same numbers twice, and intervals of no width."""

    def __init__(self, sites: list[str]) -> None:
        self.sites = sites  # columns
        self.first: list[Record] = []
        self.effective: set[str] = (
            set()
        )  # seen to matter, so a later tie is chance, or two trainings that collapsed
        self.ties: Counter[tuple[str, ...]] = Counter()  # by what the two trials differ in

    def check(self, record: Record) -> None:
        if record.state != State.COMPLETE:
            return
        names, ties = ["seed", *filter(is_setting, record.row)], []
        for other in self.first:
            changed = [
                name
                for name in names
                if canonical(record.row[name]) != canonical(other.row.get(name))
            ]
            if _numbers(other) == _numbers(record):
                ties.append((other, changed))
            elif len(changed) == 1:
                self.effective.update(changed)
        for other, changed in ties:
            self.ties[tuple(changed)] += 1
            is_telling = self.ties[tuple(changed)] >= COARSE_TIES or not _could_tie_by_chance(
                record
            )
            if changed and is_telling and self.effective.isdisjoint(changed):
                self._blame(
                    f"Trials {other.number} and {record.number} gave identical results, though",
                    changed,
                )
        if len(self.first) < WATCHED_TRIALS:
            self.first.append(record)

    def _blame(self, pair: str, changed: list[str]) -> None:
        if changed == ["seed"]:
            raise DropsweepError(
                f"{pair} their seeds differ: the function ignores its seed, or sets one of its own. "
                "Give it a parameter `seed`, and seed everything from that."
            )
        if set(changed) <= set(self.sites):
            raise DropsweepError(
                f"{pair} they differ in {', '.join(changed)}: that has no effect on this training. "
                f"Use it in the function, or leave it out with 'sweep.fixed=[{changed[0].rpartition('.')[2]}]'."
            )


def _numbers(record: Record) -> str:
    return str([canonical(record.row[name] or "nan") for name in _MEASURES])


def _could_tie_by_chance(record: Record) -> bool:
    """Error rates and rounded losses take few values. Each is a simple fraction, as a double or as a float32."""
    numbers = [
        number for name in _MEASURES if (number := record.row[name]) and math.isfinite(number)
    ]
    return all(
        any(
            math.isclose(Fraction(number).limit_denominator(largest), number, rel_tol=rounding)
            for largest, rounding in ((10**6, 1e-15), (1000, 2e-7))
        )
        for number in numbers
    )
