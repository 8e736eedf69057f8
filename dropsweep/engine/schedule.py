"""What the engine needs of a schedule, and the simplest one."""

from dropsweep.config.schema import Config
from dropsweep.core.trial import Phase, Record, StopRule, Trial
from dropsweep.engine.outlook import Outlook
from dropsweep.engine.setup import Setup


class Schedule:
    """Says which trials one condition still needs. This one has a fixed list."""

    def __init__(self, setup: Setup, trials: list[Trial]) -> None:
        self.setup = setup
        self._trials = trials

    def add(self, record: Record) -> None:
        """Take in a new row of the table."""

    def catch_up(self) -> list[Record]:
        """Look for news from outside this command. Returns the trials that the table lacks."""
        return []

    def start_next(self) -> Trial | None:
        """None if there is nothing to start until another trial has ended."""
        return self._trials.pop(0) if self._trials else None

    def end(self, trial: Trial) -> None:
        """A trial that it started has ended, and any rows have been added."""

    def trials_left(self) -> int:
        """An estimate of those not yet started."""
        return len(self._trials)

    def outlook(self) -> Outlook:
        return Outlook(n_whole=len(self._trials))

    def waits_for_others(self) -> bool:
        """Whether it may need more trials even though this command is running none."""
        return False

    def stop_rule(self, trial_number: int, config: Config) -> StopRule | None:
        return None

    def keeps_weights(self, trial: Trial) -> bool:
        return trial.phase == Phase.SINGLE
