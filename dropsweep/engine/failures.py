"""When a sweep should stop because its trials fail, or mean nothing."""

from dropsweep.core.columns import is_setting
from dropsweep.core.trial import Record, State
from dropsweep.core.values import canonical
from dropsweep.errors import DropsweepError

FAILURES_AT_THE_START = 5
FAILURES_IN_A_ROW = 10


class FailureWatch:
    def __init__(self, max_failure_rate: float, earlier: list[Record]) -> None:
        self.limit, self.anything_worked = max_failure_rate, any(record.state != State.FAILED for record in earlier)
        self.ended = self.failed = self.streak = 0  # since this command started

    def check(self, record: Record) -> None:
        self.ended += 1
        if record.state != State.FAILED:
            self.anything_worked, self.streak = True, 0
            return
        self.failed, self.streak, cause = self.failed + 1, self.streak + 1, record.row["error"]
        if self.streak >= (FAILURES_IN_A_ROW if self.anything_worked else FAILURES_AT_THE_START):
            raise DropsweepError(f"Stopped, as {self.streak} trials in a row failed. The last: {cause}")
        if self.failed > self.limit * max(self.ended, FAILURES_AT_THE_START):
            raise DropsweepError(
                f"Stopped, as {self.failed} of {self.ended} trials failed, above max_failure_rate={self.limit}. "
                f"The last: {cause}"
            )


class RepeatWatch:
    """A function that ignores its seed or a rate gives the same numbers twice, and intervals of no width."""

    def __init__(self, sites: list[str]) -> None:
        self.sites = sites  # columns
        self.seen: dict[str, list[Record]] = {}

    def check(self, record: Record) -> None:
        if record.state != State.COMPLETE:
            return
        numbers = str([canonical(record.row[name] or "nan") for name in ("test_loss", "train_loss", "test_score")])
        for other in self.seen.setdefault(numbers, []):
            names = ["seed", *filter(is_setting, record.row)]
            changed = [name for name in names if canonical(record.row[name]) != canonical(other.row.get(name))]
            pair = f"Trials {other.number} and {record.number} gave identical results, though"
            if changed == ["seed"]:
                raise DropsweepError(
                    f"{pair} their seeds differ: the function ignores its seed, or sets one of its own. "
                    "Give it a parameter `seed`, and seed everything from that."
                )
            if changed and set(changed) <= set(self.sites):
                raise DropsweepError(
                    f"{pair} they differ in {', '.join(changed)}: that has no effect on this training. "
                    f"Use it in the function, or leave it out with 'sweep.fixed=[{changed[0].rpartition('.')[2]}]'."
                )
        self.seen[numbers].append(record)
