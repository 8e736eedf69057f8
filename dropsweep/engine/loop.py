"""The loop that keeps every slot busy with the trials that its schedules ask for."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from functools import partial
from time import sleep
from typing import Any

from dropsweep.config.overrides import with_open_keys
from dropsweep.core.trial import Phase, Record, Role, Row, State, Trial, TrialResult
from dropsweep.core.values import ran_under
from dropsweep.engine.failures import FailureWatch
from dropsweep.engine.job import Job
from dropsweep.engine.progress import Progress
from dropsweep.engine.run import Run
from dropsweep.engine.schedule import Schedule
from dropsweep.errors import DropsweepError
from dropsweep.executors.interface import Executor, HydraJob, WorkerLost
from dropsweep.system.interrupts import raise_if_interrupted

POLL_SECONDS = 1.0
FALSE_STARTS = 3
SIGNAL_GRACE_SECONDS = 0.3


class Engine:
    def __init__(
        self,
        run: Run,
        schedules: Sequence[Schedule],
        executor: Executor,
        records: list[Record],
        progress: Progress,
        token: str | None = None,
        on_epoch: Callable[[Row], None] | None = None,
    ) -> None:
        """`records` are the rows that the folder already holds."""
        self.run, self.folder, self.schedules, self.executor = run, run.folder, schedules, executor
        self.progress, self.token, self.on_epoch = progress, token, on_epoch
        self.running: dict[Future[Any], tuple[Schedule, Job, int]] = {}
        self.failures = FailureWatch(run.spec.options.max_failure_rate, records)
        self.next_number, self.false_starts = self.folder.next_number(records), 0
        for record in records:
            next(each for each in schedules if ran_under(record.row, each.condition.values)).add(
                record
            )

    def finish(self) -> None:
        while True:
            raise_if_interrupted()
            for schedule in self.schedules:
                schedule.refresh(partial(self._copy, schedule))
            self._fill_slots()
            self.progress.expect(
                len(self.running) + sum(schedule.trials_left() for schedule in self.schedules)
            )
            if not self.running:
                if not any(schedule.waits_for_others() for schedule in self.schedules):
                    return
                sleep(POLL_SECONDS)
            for future in sorted(
                wait(self.running, POLL_SECONDS, FIRST_COMPLETED).done, key=list(self.running).index
            ):
                self._collect(future)

    def _fill_slots(self) -> None:
        busy = {slot for _, _, slot in self.running.values()}
        for slot in (slot for slot in range(self.executor.slots) if slot not in busy):
            neediest = sorted(self.schedules, key=lambda schedule: -schedule.trials_left())
            asked = ((schedule, trial) for schedule in neediest if (trial := schedule.next_trial()))
            if (found := next(asked, None)) is None:
                return
            self._submit(found[0], self._job(*found), slot)

    def _claim(self) -> int:
        self.next_number = self.folder.claim(self.next_number) + 1
        return self.next_number - 1

    def _job(self, schedule: Schedule, trial: Trial) -> Job:
        number = self._claim() if trial.replay_of is None else trial.replay_of
        options = {
            "token": self.token,
            "keeps_weights": schedule.keeps_weights(trial),
            "on_epoch": self.on_epoch,
        }
        job = self.run.job(schedule.condition, trial, number, **options)
        if trial.replay_of is not None:
            return job
        if (
            trial.role == Role.REFERENCE
            and job.trainer.owns_loop
            and job.config.checkpoint == "last"
        ):
            twin = self.run.job(
                schedule.condition, replace(trial, role=Role.EARLY_STOP), self._claim()
            )
            return replace(job, early_stop=twin)
        return (
            replace(job, stop_rule=schedule.stop_rule(number, job.config))
            if trial.phase == Phase.SEARCH
            else job
        )

    def _submit(self, schedule: Schedule, job: Job, slot: int) -> None:
        as_hydra_job = HydraJob(job.number, list(map(with_open_keys, job.overrides)))
        self.running[self.executor.submit(partial(job.run, slot), slot, as_hydra_job)] = (
            schedule,
            job,
            slot,
        )

    def _copy(self, schedule: Schedule, trial: Trial, measured: Record) -> None:
        """Write the row of a trial that only the study has."""
        job = self.run.job(schedule.condition, trial, self._claim())
        blank = job.record(TrialResult(measured.state), measured.history)
        record = Record(blank.row | measured.row | job.cells, measured.history)
        self.folder.add(record)
        self._accept(schedule, trial, record)

    def _collect(self, future: Future[Any]) -> None:
        schedule, job, slot = self.running.pop(future)
        try:
            record = future.result()
        except WorkerLost as lost:
            # A signal to the whole job may reach a worker first. That is an interruption, not a failure.
            sleep(SIGNAL_GRACE_SECONDS)
            if job.trial.replay_of is not None or not self.folder.has_started(job.number):
                self.false_starts += 1
                if self.false_starts >= FALSE_STARTS * self.executor.slots:
                    raise DropsweepError(f"Trials do not start: {lost}") from lost
                return self._submit(schedule, job, slot)
            record = self._record_loss(job, lost)
        if record is None:
            raise DropsweepError(
                f"Another command has taken over {self.folder.path}, or its files were removed."
            )
        self.false_starts = 0
        if job.trial.replay_of is None:
            self._accept(schedule, job.trial, record)
            if record.state == State.FAILED and not job.trainer.owns_loop:
                self.progress.show_traceback(self.folder.traceback(record.number))
            self.failures.check(record)
        schedule.ended(job.trial)
        return None

    def _record_loss(self, job: Job, lost: WorkerLost) -> Record:
        with self.folder.lock():
            stored = {record.number: record for record in self.folder.records()}
            if job.number in stored:  # it died after writing its row
                return replace(
                    stored[job.number],
                    early_stop=stored[job.early_stop.number] if job.early_stop else None,
                )
            record = job.record(TrialResult(State.FAILED, error=str(lost)), [])
            self.folder.add(record)
        return record

    def _accept(self, schedule: Schedule, trial: Trial, record: Record) -> None:
        for each in record.with_twin:
            schedule.add(each)
        self.progress.show(record, schedule.condition.values | trial.point)
