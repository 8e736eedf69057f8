"""A trial with all that it takes to run and record it. It is small and picklable, so that any worker can."""

import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from dropsweep.config.schema import Config, as_dict
from dropsweep.core.columns import TRAILING
from dropsweep.core.trial import Phase, Record, Row, State, StopRule, Trial, TrialResult
from dropsweep.storage.exports import config_yaml
from dropsweep.storage.folder import Folder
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
class Job:
    folder: Folder
    number: int
    trial: Trial
    config: Config
    trainer: Trainer
    cells: Row  # those that are known before training
    overrides: list[str]  # of the single run that replays it
    stop_rule: StopRule | None = None
    token: str | None = None  # the job is wanted for as long as the folder holds this
    keeps_weights: bool = False
    early_stop: "Job | None" = None  # recorded from the same training, at its best epoch
    on_epoch: Callable[[Row], None] | None = None

    def is_wanted(self) -> bool:
        return self.token is None or self.folder.holds(self.token)

    def record(
        self, result: TrialResult, history: list[Row], seconds: float | None = None
    ) -> Record:
        measured = {
            "state": result.state,
            "epochs_run": len(history),
            "seconds": seconds,
            "error": result.error,
        }
        twin = (
            self.early_stop.record(result.at_best_epoch or result, history, 0.0)
            if self.early_stop
            else None
        )
        return Record(
            dict.fromkeys(TRAILING) | self.cells | result.metrics | measured, history, twin
        )

    def run(self, slot: int) -> Record | None:
        """Train and record. A failure of the trial becomes its row; a failure to write is raised.

        Returns None if the sweep that asked for the job has stopped.
        """
        if not self.is_wanted():
            return None
        for job in filter(None, (self, self.early_stop)):
            self.folder.start_trial(job.number, config_yaml(as_dict(job.config)))
        history: list[Row] = []
        with _ONE_AT_A_TIME:
            start = time.perf_counter()
            try:
                result = self._train(slot, history)
            except _CalledOff:
                return None
            record = self.record(result, history, round(time.perf_counter() - start, 3))
        self.folder.save_files(self.number, result)
        if self.early_stop and result.at_best_epoch:
            self.folder.save_files(self.early_stop.number, result.at_best_epoch)
        with self.folder.lock():
            if not self.is_wanted():
                return None
            if self.trial.replay_of is None:
                self.folder.add(record)
        return record

    def _train(self, slot: int, history: list[Row]) -> TrialResult:
        """Fills `history` as it goes, so that a trial that raises keeps its finished epochs."""
        limit = self.config.timeout.trial
        deadline = time.monotonic() + (limit or float("inf"))

        def still_waiting() -> None:
            raise_if_interrupted()
            if not self.is_wanted():
                raise _CalledOff
            if time.monotonic() > deadline:
                raise _OutOfTime

        def after_epoch(epoch: Row) -> bool:
            if (
                history and history[-1]["epoch"] == epoch["epoch"]
            ):  # a function may report a step in parts
                epoch = history.pop() | epoch
            history.append(epoch)
            still_waiting()
            if self.on_epoch:
                self.on_epoch(epoch)
            return self.stop_rule is not None and self.stop_rule(history)

        request = Request(
            self.folder.trial(self.number), slot, after_epoch, still_waiting,
            self.trial.phase in (Phase.SINGLE, Phase.CONFIRM), self.keeps_weights, self.early_stop is not None,
        )  # fmt: skip
        try:
            # Other trainers keep watch from outside the process that trains.
            with _alarm(limit if self.trainer.owns_loop else None):
                return self.trainer.train(self.config, request)
        except _OutOfTime:
            return TrialResult(
                State.FAILED, error=f"stopped at the limit of timeout.trial={limit:g} seconds"
            )
        except (Exception, SystemExit) as error:
            if isinstance(error, Refusal) or _is_preemption(error):
                raise
            return TrialResult(
                State.FAILED, error=describe_error(error), traceback=traceback.format_exc()
            )


def _is_preemption(error: BaseException) -> bool:
    """Submitit queues a pre-empted job again, and then exits from its signal handler, in the middle of our code."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return isinstance(error, SystemExit) and frame.f_globals.get("__name__", "").startswith(
        "submitit."
    )


@contextmanager
def _alarm(seconds: float | None) -> Iterator[None]:
    """For a trial that hangs within an epoch. Only the main thread gets signals."""
    if seconds is None or threading.current_thread() is not threading.main_thread():
        yield
        return

    def ring(*_: object) -> None:
        raise _OutOfTime

    before = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(
        signal.ITIMER_REAL, seconds, 1
    )  # and again each second, in case it is swallowed
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
