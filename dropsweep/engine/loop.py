"""The loop that keeps every slot busy with the trials that its schedules ask for."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from functools import partial
from time import monotonic, sleep

from dropsweep.config.overrides import with_open_keys
from dropsweep.core.trial import EpochRecord, Phase, Record, State, Trial, TrialResult
from dropsweep.engine.failures import FailureWatch
from dropsweep.engine.forecast import Pace, Timings, Underway, Workload, forecast
from dropsweep.engine.job import Entry, Job, JobResult
from dropsweep.engine.progress import Progress, swept_keys
from dropsweep.engine.run import Run
from dropsweep.engine.schedule import Schedule
from dropsweep.errors import DropsweepError
from dropsweep.executors.interface import Executor, HydraJob, WorkerLost
from dropsweep.system.interrupts import raise_if_interrupted

POLL_SECONDS = 1.0
FALSE_STARTS = 3  # in a row and for each slot, before the sweep gives up
SIGNAL_GRACE_SECONDS = 0.3


@dataclass(frozen=True)
class Assignment:
    """A job that has been given a slot."""

    schedule: Schedule
    job: Job
    slot: int
    since: float  # when the slot was offered, on the monotonic clock


class Engine:
    def __init__(
        self,
        run: Run,
        schedules: Sequence[Schedule],
        executor: Executor,
        earlier_records: list[Record],
        progress: Progress,
        token: str | None = None,
        on_epoch: Callable[[EpochRecord], None] | None = None,
    ) -> None:
        """`token` and `on_epoch` are passed on to each job."""
        self.results: list[JobResult] = []  # of the jobs that have given rows
        self._sweep_name = run.manifest.name
        self._opened_on = run.manifest.device
        self._folder = run.folder
        self._schedules = schedules
        self._executor = executor
        self._progress = progress
        self._token = token
        self._on_epoch = on_epoch
        self._running: dict[Future[JobResult | None], Assignment] = {}
        self._failures = FailureWatch(run.spec.options.max_failure_rate, earlier_records)
        self._next_number = run.folder.next_number(earlier_records)
        self._n_false_starts = 0
        self._swept_keys = tuple(swept_keys(run.spec.space))
        self._timings = {schedule: Timings() for schedule in schedules}
        self._earlier_paces = {
            schedule: _stored_pace(schedule, earlier_records) for schedule in schedules
        }

    def finish(self) -> None:
        """Run until no schedule needs another trial."""
        while True:
            raise_if_interrupted()
            for schedule in self._schedules:
                for record in schedule.catch_up():
                    self._copy_row(schedule, record)
            self._fill_slots()
            workloads = [self._workload_of(schedule) for schedule in self._schedules]
            self._progress.expect(forecast(workloads, self._executor.slots))

            if self._running:
                self._collect_ended_jobs()
            elif any(schedule.waits_for_others() for schedule in self._schedules):
                sleep(POLL_SECONDS)
            else:
                return

    def _workload_of(self, schedule: Schedule) -> Workload:
        underway = [
            Underway(assignment.job.entry.trial.phase, monotonic() - assignment.since)
            for assignment in self._running.values()
            if assignment.schedule is schedule
        ]
        # Our own timings are better: they are of this machine, and include any wait in a queue.
        pace = self._timings[schedule].pace() or self._earlier_paces[schedule]
        return Workload(schedule.outlook(), underway, pace)

    def _fill_slots(self) -> None:
        busy_slots = {assignment.slot for assignment in self._running.values()}
        for slot in range(self._executor.slots):
            if slot not in busy_slots and not self._start_a_job(slot):
                return

    def _start_a_job(self, slot: int) -> bool:
        """The condition with the most left to do goes first. False if none has a trial ready."""
        since = monotonic()
        for schedule in sorted(self._schedules, key=lambda schedule: -schedule.trials_left()):
            trial = schedule.start_next()
            if trial is not None:
                self._submit(Assignment(schedule, self._job_for(schedule, trial), slot, since))
                return True
        return False

    def _job_for(self, schedule: Schedule, trial: Trial) -> Job:
        entry = self._entry_for(schedule, trial)
        job = Job(
            self._folder,
            schedule.setup.trainer,
            entry,
            opened_on=self._opened_on,
            token=self._token,
            keeps_weights=schedule.keeps_weights(trial),
            on_epoch=self._on_epoch,
            swept_keys=self._swept_keys,
        )
        if trial.is_replay:
            return job
        if trial.phase == Phase.SEARCH:
            return replace(job, stop_rule=schedule.stop_rule(entry.number, entry.recipe.config))
        further_entries = tuple(self._entry_for(schedule, row) for row in trial.rows[1:])
        return replace(job, further_entries=further_entries)

    def _entry_for(self, schedule: Schedule, trial: Trial) -> Entry:
        number = trial.replay_of
        if number is None:
            number = self._folder.reserve_number(self._next_number)
            self._next_number = number + 1
        recipe = schedule.setup.recipe_of(trial, number, self._folder.trial(number).path)
        return Entry(self._sweep_name, number, trial, recipe)

    def _submit(self, assignment: Assignment) -> None:
        entry = assignment.job.entry
        overrides = [with_open_keys(override) for override in entry.recipe.overrides]
        call = partial(assignment.job.run, assignment.slot)
        future = self._executor.submit(call, assignment.slot, HydraJob(entry.number, overrides))
        self._running[future] = assignment

    def _collect_ended_jobs(self) -> None:
        """Wait a while for any to end, and take them in the order in which they were started."""
        ended = wait(self._running, POLL_SECONDS, FIRST_COMPLETED).done
        for future in [future for future in self._running if future in ended]:
            assignment = self._running.pop(future)
            try:
                result = future.result()
            except WorkerLost as lost:
                self._handle_lost_worker(assignment, lost)
            else:
                self._end_job(assignment, result)

    def _end_job(self, assignment: Assignment, result: JobResult | None) -> None:
        if result is None:
            raise DropsweepError(
                f"Another command has taken over {self._folder.path}, or its files were removed."
            )
        self._n_false_starts = 0
        job = assignment.job
        if not job.entry.trial.is_replay:
            record = result.record
            self._accept(assignment.schedule, result)
            self._timings[assignment.schedule].add(record, monotonic() - assignment.since)
            if record.state == State.FAILED and not job.trainer.owns_loop:
                self._progress.show_traceback(self._folder.trial(record.number).traceback())
            self._failures.check(record)
        assignment.schedule.end(job.entry.trial)

    def _handle_lost_worker(self, assignment: Assignment, lost: WorkerLost) -> None:
        # A signal to the whole command may reach a worker first. That is no failure of the trial.
        sleep(SIGNAL_GRACE_SECONDS)
        entry = assignment.job.entry
        if not entry.trial.is_replay and self._folder.trial(entry.number).has_started():
            self._end_job(assignment, self._result_of_lost_job(assignment.job, lost))
            return
        # No row can say what happened, so the job is tried again.
        self._n_false_starts += 1
        if self._n_false_starts >= FALSE_STARTS * self._executor.slots:
            raise DropsweepError(f"Trials do not start: {lost}") from lost
        self._submit(assignment)

    def _result_of_lost_job(self, job: Job, lost: WorkerLost) -> JobResult:
        """The rows that it wrote before it died or, failing that, new ones that say why it did."""
        numbers = [entry.number for entry in job.entries]
        with self._folder.lock():
            records = [record for record in self._folder.records() if record.number in numbers]
            if not records:
                records = job.records(TrialResult(State.FAILED, error=str(lost)), curve=[])
                self._folder.add(records)
        return JobResult(records)

    def _copy_row(self, schedule: Schedule, measured: Record) -> None:
        """Write the row of a trial that only the study has, under a number and command of ours."""
        entry = self._entry_for(schedule, measured.trial)
        values = dict(entry.recipe.values)
        for key, value in measured.values.items():
            values.setdefault(key, value)
        record = replace(
            measured,
            sweep=entry.sweep,
            number=entry.number,
            values=values,
            command=entry.recipe.command,
        )
        self._folder.add([record])
        self._accept(schedule, JobResult([record]))

    def _accept(self, schedule: Schedule, result: JobResult) -> None:
        """Its rows are in the table."""
        for record in result.records:
            schedule.add(record)
        self.results.append(result)
        self._progress.show(result.record)


def _stored_pace(schedule: Schedule, records: list[Record]) -> Pace | None:
    condition = schedule.setup.condition
    own_records = [record for record in records if condition.is_part_of(record.values)]
    return Timings.stored_in(own_records).pace()
