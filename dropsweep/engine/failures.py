"""When a sweep should stop because its trials fail."""

from collections.abc import Sequence

from dropsweep.core.trial import Record, State
from dropsweep.errors import DropsweepError

FAILURES_AT_THE_START = 5
FAILURES_IN_A_ROW = 10


class FailureWatch:
    def __init__(self, max_failure_rate: float, earlier: Sequence[Record]) -> None:
        self._max_failure_rate = max_failure_rate
        self._has_anything_worked = any(record.state != State.FAILED for record in earlier)
        # These count only the trials of this command.
        self._n_ended = 0
        self._n_failed = 0
        self._n_failed_in_a_row = 0

    def check(self, record: Record) -> None:
        self._n_ended += 1
        if record.state != State.FAILED:
            self._has_anything_worked = True
            self._n_failed_in_a_row = 0
            return
        self._n_failed += 1
        self._n_failed_in_a_row += 1

        patience = FAILURES_IN_A_ROW if self._has_anything_worked else FAILURES_AT_THE_START
        if self._n_failed_in_a_row >= patience:
            raise DropsweepError(
                f"Stopped, as {self._n_failed_in_a_row} trials in a row failed. "
                f"The last: {record.error}"
            )
        # One failure among the first few trials says little about the rate.
        n_allowed = self._max_failure_rate * max(self._n_ended, FAILURES_AT_THE_START)
        if self._n_failed > n_allowed:
            raise DropsweepError(
                f"Stopped, as {self._n_failed} of {self._n_ended} trials failed, above "
                f"max_failure_rate={self._max_failure_rate}. The last: {record.error}"
            )
