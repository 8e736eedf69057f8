"""A trial with all that it takes to run and record it. It can be sent to any worker."""

import math
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from dropsweep.config.schema import Config, as_dict
from dropsweep.core.setting import own_name
from dropsweep.core.sites import without_root
from dropsweep.core.trial import (
    Curve,
    EpochRecord,
    Record,
    State,
    StopRule,
    Trial,
    TrialResult,
)
from dropsweep.core.values import as_text
from dropsweep.storage.config_file import config_yaml
from dropsweep.storage.folder import Folder
from dropsweep.storage.presence import Presence, TrialNote, at_work
from dropsweep.storage.rows import Row, filled_cells, is_empty, row_of_epoch, row_of_record
from dropsweep.system.interrupts import raise_if_interrupted
from dropsweep.system.redaction import describe_error
from dropsweep.trainers.interface import Refusal, Request, Trainer

# torch's seed is global, so trials on two threads of one process would draw each other's numbers.
_ONE_AT_A_TIME = threading.Lock()


class _OutOfTime(BaseException):
    """Not an `Exception`, so that a model's own handlers let it pass."""


class _CalledOff(BaseException):
    """The sweep that asked for the job has stopped."""


@dataclass(frozen=True)
class Recipe:
    """How one trial is trained, and what its row says of that."""

    config: Config
    values: dict[str, Any]  # see `Record.values`
    overrides: list[str]  # of the single run that trains it again
    command: str  # that single run


@dataclass(frozen=True)
class Entry:
    """A row of results.csv, as far as it is known before training."""

    sweep: str
    number: int
    trial: Trial
    recipe: Recipe

    def share_of(self, result: TrialResult) -> TrialResult:
        """What belongs to this row, of a training that may give several."""
        if self.trial.also_confirms:
            return result.before_confirmation()
        if self.trial.stops_early:
            # A training that broke has no best epoch, and all its rows say that it broke.
            return result.at_best_epoch or result
        return result

    def record(self, whole: TrialResult, curve: Curve, seconds: float | None) -> Record:
        result = self.share_of(whole)
        return Record(
            sweep=self.sweep,
            number=self.number,
            phase=self.trial.phase,
            state=result.state,
            seed=self.trial.seed,
            values=self.recipe.values,
            role=self.trial.role,
            metrics=result.metrics,
            epochs_run=len(curve),
            best_epoch=result.best_epoch,
            finish=result.finish,
            seconds=seconds,
            error=result.error,
            command=self.recipe.command,
            curve=curve,
        )


@dataclass(frozen=True)
class JobResult:
    """What a job returns. A Hydra callback gets it as `job_return.return_value`.

    Example:
        >>> def on_job_end(self, config, job_return, **_):
        ...     result = job_return.return_value
        ...     print(result.row["trial"], [step["test_loss"] for step in result.history])
    """

    records: list[Record]  # the trial's own, and then any that the same training gave

    @property
    def record(self) -> Record:
        return self.records[0]

    @property
    def row(self) -> Row:
        """The trial's row of results.csv. An empty cell is None."""
        row = row_of_record(self.record)
        return {column: None if is_empty(cell) else cell for column, cell in row.items()}

    @property
    def history(self) -> list[Row]:
        """Its rows of history.csv, each with the numbers that were measured."""
        return [filled_cells(row_of_epoch(epoch)) for epoch in self.record.curve]


@dataclass(frozen=True)
class Job:
    folder: Folder
    trainer: Trainer
    entry: Entry
    opened_on: str  # see `Request`
    further_entries: tuple[Entry, ...] = ()  # for the other rows that the same training gives
    stop_rule: StopRule | None = None
    token: str | None = None  # the job is wanted for as long as the folder holds this
    keeps_weights: bool = False
    on_epoch: Callable[[EpochRecord], None] | None = None
    swept_keys: tuple[str, ...] = ()

    @property
    def entries(self) -> list[Entry]:
        return [self.entry, *self.further_entries]

    def is_wanted(self) -> bool:
        return self.token is None or self.folder.holds(self.token)

    def records(
        self, result: TrialResult, curve: Curve, seconds: float | None = None
    ) -> list[Record]:
        """A record for each of its entries."""
        records = [self.entry.record(result, curve, seconds)]
        records += [entry.record(result, curve, seconds=0.0) for entry in self.further_entries]
        return records

    def run(self, slot: int) -> JobResult | None:
        """Train and record. A failure of the trial becomes its row; a failure to write is raised.

        Returns None if the sweep that asked for the job has stopped.
        """
        if not self.is_wanted():
            return None
        note = self._note()
        with at_work(self.folder.path, note) as presence:
            return self._train_and_record(slot, presence, note)

    def _note(self) -> TrialNote:
        """What onlookers are told of it."""
        trial = self.entry.trial
        config = self.entry.recipe.config
        words = [f"{without_root(key)}={rate:.3g}" for key, rate in config.sites.items()]
        for key in self.swept_keys:
            if key not in config.sites and key in self.entry.recipe.values:
                words.append(f"{own_name(key)}={as_text(self.entry.recipe.values[key])}")
        return TrialNote(
            number=self.entry.number,
            purpose="replay" if trial.is_replay else trial.phase,
            values=" ".join([*words, f"seed={trial.seed}"]),
            started=time.time(),
            n_epochs=config.epochs if self.trainer.owns_loop else None,
        )

    def _train_and_record(self, slot: int, presence: Presence, note: TrialNote) -> JobResult | None:
        for entry in self.entries:
            config = as_dict(entry.recipe.config)
            self.folder.trial(entry.number).start(config_yaml(config))

        with _ONE_AT_A_TIME:
            monitor = _Monitor(self, presence, note)
            try:
                result = self._train(slot, monitor)
            except _CalledOff:
                return None
            records = self.records(result, monitor.curve, monitor.seconds())

        # The files go first, so that a kill never leaves a row without them.
        for entry in self.entries:
            self.folder.trial(entry.number).save(entry.share_of(result))
        with self.folder.lock():
            if not self.is_wanted():
                return None
            if not self.entry.trial.is_replay:
                self.folder.add(records)
        return JobResult(records)

    def _train(self, slot: int, monitor: "_Monitor") -> TrialResult:
        config = self.entry.recipe.config
        request = Request(
            folder=self.folder.trial(self.entry.number).path,
            slot=slot,
            opened_on=self.opened_on,
            after_epoch=monitor.after_epoch,
            still_waiting=monitor.raise_if_it_must_end,
            scores_holdout=self.entry.trial.scores_holdout,
            keeps_weights=self.keeps_weights,
            also_at_best_epoch=self.entry.trial.also_stops_early,
            sweep_folder=self.folder if self.token else None,
        )
        limit = config.timeout.trial
        # Other trainers keep watch from outside the process that trains.
        alarm_seconds = limit if self.trainer.owns_loop else None
        try:
            with _alarm(alarm_seconds):
                return self.trainer.train(config, request)
        except _OutOfTime:
            cause = f"stopped at the limit of timeout.trial={limit:g} seconds"
            return TrialResult(State.FAILED, error=cause)
        except (Exception, SystemExit) as error:
            if isinstance(error, Refusal) or _is_preemption(error):
                raise
            cause = describe_error(error)
            return TrialResult(State.FAILED, error=cause, traceback=traceback.format_exc())


class _Monitor:
    """Follows one training. It keeps the epochs, so that a trial that raises still has them."""

    def __init__(self, job: Job, presence: Presence, note: TrialNote) -> None:
        self.curve: list[EpochRecord] = []
        self._job = job
        self._presence = presence
        self._note = note
        self._start = time.monotonic()
        self._limit = job.entry.recipe.config.timeout.trial or math.inf

    def seconds(self) -> float:
        return round(time.monotonic() - self._start, 3)

    def raise_if_it_must_end(self) -> None:
        raise_if_interrupted()
        if not self._job.is_wanted():
            raise _CalledOff
        if time.monotonic() - self._start > self._limit:
            raise _OutOfTime

    def after_epoch(self, epoch: EpochRecord) -> bool:
        """Returns whether the trial is to be pruned."""
        if self.curve and self.curve[-1].number == epoch.number:
            # A function may report one step in several calls.
            earlier_part = self.curve.pop()
            epoch = EpochRecord(epoch.number, earlier_part.metrics.updated_by(epoch.metrics))
        self.curve.append(epoch)
        self.raise_if_it_must_end()
        note = replace(self._note, epoch=int(epoch.number), seconds_to_epoch=self.seconds())
        self._presence.update(note)
        if self._job.on_epoch:
            self._job.on_epoch(epoch)
        stop_rule = self._job.stop_rule
        return stop_rule is not None and stop_rule(self.curve)


def _is_preemption(error: BaseException) -> bool:
    """Submitit queues a pre-empted job again, and then exits from within its signal handler."""
    if not isinstance(error, SystemExit):
        return False
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    raising_module = frames[-1].f_globals.get("__name__", "")
    return raising_module.startswith("submitit.")


@contextmanager
def _alarm(seconds: float | None) -> Iterator[None]:
    """For a trial that hangs within an epoch. Only the main thread gets signals."""
    if seconds is None or threading.current_thread() is not threading.main_thread():
        yield
        return

    def ring(*_: object) -> None:
        raise _OutOfTime

    earlier_handler = signal.signal(signal.SIGALRM, ring)
    # It rings again each second, in case a library swallows the exception.
    signal.setitimer(signal.ITIMER_REAL, seconds, 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier_handler)
