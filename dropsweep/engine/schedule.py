"""What the engine needs of a schedule, and the simplest one."""

from collections.abc import Callable

from dropsweep.config.schema import Config
from dropsweep.core.trial import Phase, Record, StopRule, Trial
from dropsweep.engine.run import Condition

CopyRow = Callable[[Trial, Record], None]


class Schedule:
    """Says which trials one condition still needs. This one has a fixed list."""

    def __init__(self, condition: Condition, trials: list[Trial]) -> None:
        self.condition, self.trials = condition, trials
        self.records: list[Record] = []

    def add(self, record: Record) -> None:
        """Take in a row of the table, new or from before a resume."""
        self.records.append(record)

    def refresh(self, copy_row: CopyRow) -> None:
        """Look for news from outside this command."""

    def next_trial(self) -> Trial | None:
        """None if there is nothing to start until another trial has ended."""
        return self.trials.pop(0) if self.trials else None

    def ended(self, trial: Trial) -> None:
        pass

    def trials_left(self) -> int:
        """An estimate of those not yet started."""
        return len(self.trials)

    def waits_for_others(self) -> bool:
        return False

    def stop_rule(self, number: int, config: Config) -> StopRule | None:
        return None

    def keeps_weights(self, trial: Trial) -> bool:
        return trial.phase == Phase.SINGLE
