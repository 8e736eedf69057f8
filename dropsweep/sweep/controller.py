"""The loop that keeps every slot busy: references, then the search, then confirmation."""

import shutil
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from dropsweep.errors import DropsweepError
from dropsweep.interrupts import raise_if_interrupted
from dropsweep.jobs import invocation
from dropsweep.jobs.job import CONFIG_FILE, WEIGHTS_FILE, Finished, Job, describe_error, trial_folder
from dropsweep.jobs.setup import with_automatic_values
from dropsweep.results.columns import LEADING, column_of
from dropsweep.results.manifest import Manifest
from dropsweep.results.write import drop_unfinished_history, record, table_lock
from dropsweep.sweep.branch import Branch, Task
from dropsweep.sweep.composer import as_overrides
from dropsweep.sweep.folder import read_runs
from dropsweep.sweep.plan import Plan
from dropsweep.sweep.progress import Progress
from dropsweep.sweep.runners import Runner, WorkerLost
from dropsweep.sweep.space import ran_under

POLL_SECONDS = 1.0
FAILURES_AT_THE_START = 5
FAILURES_IN_A_ROW = 10
FALSE_STARTS = 3
SIGNAL_GRACE_SECONDS = 0.3


class Controller:
    def __init__(
        self,
        plan: Plan,
        branches: list[Branch],
        runner: Runner,
        folder: Path,
        manifest: Manifest,
        token: str,
        progress: Progress,
    ) -> None:
        self.plan, self.branches, self.runner = plan, branches, runner
        self.folder, self.manifest, self.token, self.progress = folder, manifest, token, progress
        self.flags = invocation.flags(plan.composer.master.hydra)
        self.running: dict[Future[Any], tuple[Task, Job, int]] = {}
        self.queue: deque[Task] = deque()
        self.states: list[str] = []  # of the trials that ended since this command started
        self.false_starts = 0

        runs = read_runs(folder)
        taken = {run.row["trial"] for run in runs}
        drop_unfinished_history(folder, taken)
        self.free_numbers = (number for number in count() if number not in taken)
        self.with_weights = {trial for trial in taken if (trial_folder(folder, trial) / WEIGHTS_FILE).exists()}
        self.anything_worked = any(run.row["state"] != "failed" for run in runs)
        for run in runs:
            next(branch for branch in branches if ran_under(run.row, branch.condition)).add(run)

    def run(self) -> None:
        self._reconcile()
        self.queue.extend(task for branch in self.branches for task in branch.reference_tasks())
        searched = sum(len(seeds) for branch in self.branches for seeds in branch.searched.values())
        confirming = 2 * self.plan.config.confirm.seeds * len(self.branches)
        self.progress.expect(len(self.queue) + max(0, self.plan.n_trials - searched) + confirming)
        self._drain(self._next_search_task, lambda: all(branch.search_is_over for branch in self.branches))

        for branch in self.branches:
            self.queue.extend(self._weights_tasks(branch) + branch.confirm_tasks())
        self.progress.expect(len(self.queue))
        self._drain(lambda: None, lambda: True)

    def _next_search_task(self) -> Task | None:
        branches = sorted(self.branches, key=lambda branch: (not branch.waiting, len(branch.known)))
        return next(filter(None, (branch.next_search_task() for branch in branches)), None)

    def _drain(self, next_task: Callable[[], Task | None], is_over: Callable[[], bool]) -> None:
        while True:
            raise_if_interrupted()
            busy = {slot for _, _, slot in self.running.values()}
            for slot in (slot for slot in range(self.runner.slots) if slot not in busy):
                if (task := self.queue.popleft() if self.queue else next_task()) is None:
                    break
                self._submit(task, slot)
            if not self.running:
                if is_over():
                    return
                time.sleep(POLL_SECONDS)  # another controller of a shared study has the last trials
            for future in wait(self.running, POLL_SECONDS, FIRST_COMPLETED).done:
                self._collect(future)
            if self.plan.options.storage:
                self._reconcile()

    def _reconcile(self) -> None:
        for branch in self.branches:
            if branch.shared:
                branch.ledger.beat()
            branch.reconcile(self._copy_run)

    def _job(self, task: Task) -> Job:
        branch = task.branch
        values = branch.condition | task.point
        config = with_automatic_values(self.plan.composer.config(values | {"seed": task.seed}), branch.data)
        cells = {column_of(key): invocation.as_text(value) for key, value in values.items()}
        labels = self.manifest.labels | {name: cell for name, cell in cells.items() if name not in LEADING}
        command = invocation.replay_command(self.flags, self.plan.composer.fixed + as_overrides(values), config)
        trial = next(self.free_numbers) if task.replay_of is None else task.replay_of
        return Job(
            self.folder, self.manifest.name, trial, task.phase, config, branch.data, labels, command,
            token=self.token, keeps_weights=task.phase != "confirm", records=task.replay_of is None,
        )  # fmt: skip

    def _submit(self, task: Task, slot: int) -> None:
        job = self._job(task)
        if job.records:
            shutil.rmtree(job.trial_folder, ignore_errors=True)  # left by an interrupted trial of this number
            if task.phase == "search":
                job = replace(job, stop_rule=task.branch.stop_rule(job.trial, job.config.epochs or 1))
        self.running[self.runner.submit(job, slot)] = task, job, slot

    def _copy_run(self, task: Task, packed: dict[str, Any]) -> None:
        """Write the row of a trial that only the study has."""
        job = self._job(task)
        row = job.row(**{name: value for name, value in packed["row"].items() if name not in ("trial", "seed")})
        record(self.folder, row, packed["history"])
        self._accept(task, Finished(row, packed["history"]))

    def _collect(self, future: Future[Any]) -> None:
        task, job, slot = self.running.pop(future)
        try:
            finished = self.runner.result(future)
        except WorkerLost as lost:
            # A signal to the whole job may reach a worker first. That is an interruption, not a failure.
            time.sleep(SIGNAL_GRACE_SECONDS)
            if not job.records or not (job.trial_folder / CONFIG_FILE).exists():
                self.false_starts += 1
                if self.false_starts >= FALSE_STARTS * self.runner.slots:
                    raise DropsweepError(f"Trials do not start: {lost}") from lost
                self.running[self.runner.submit(job, slot)] = task, job, slot
                return
            finished = self._record_loss(job, lost)
        if finished is None:
            raise DropsweepError(f"Another command has taken over {self.folder}, or its files were removed.")
        self.false_starts = 0
        if job.keeps_weights:
            self.with_weights.add(job.trial)
        if job.records:
            self._accept(task, finished)
            self._stop_if_failing(finished)
        self._discard_weights()

    def _record_loss(self, job: Job, lost: WorkerLost) -> Finished:
        with table_lock(self.folder):
            for run in read_runs(self.folder):
                if run.row["trial"] == job.trial:  # it died after writing its row
                    return run
            row = job.row("failed", error=describe_error(lost).partition(": ")[2])
            record(self.folder, row, [])
        return Finished(row)

    def _accept(self, task: Task, finished: Finished) -> None:
        task.branch.add(finished)
        self.progress.show(finished.row, task.branch.condition | task.point)

    def _stop_if_failing(self, finished: Finished) -> None:
        self.states.append(finished.row["state"])
        if finished.row["state"] != "failed":
            self.anything_worked = True
            return
        cause, failed, limit = finished.row["error"], self.states.count("failed"), self.plan.options.max_failure_rate
        streak = FAILURES_IN_A_ROW if self.anything_worked else FAILURES_AT_THE_START
        if self.states[-streak:] == ["failed"] * streak:
            raise DropsweepError(f"Stopped, as {streak} trials in a row failed. The last: {cause}")
        if failed > limit * max(len(self.states), FAILURES_AT_THE_START):
            raise DropsweepError(
                f"Stopped, as {failed} of {len(self.states)} trials failed, above max_failure_rate={limit}. "
                f"The last: {cause}"
            )

    def _weights_tasks(self, branch: Branch) -> list[Task]:
        """Replay the answer's trial if its weights are gone, as when a rising floor unseated a later leader."""
        answer = branch.decision.answer
        if answer is None or (trial_folder(self.folder, answer["trial"]) / WEIGHTS_FILE).exists():
            return []
        row = next(run.row for run in branch.runs if run.row["trial"] == answer["trial"])
        return [Task(branch, row["phase"], branch.answer_point(), row["seed"], replay_of=row["trial"])]

    def _discard_weights(self) -> None:
        """Keep the weights that may yet win: the reference's, the leader's, and those on the eligible front."""
        keep: set[int] = set()
        for branch in self.branches:
            decision, points = branch.decision, branch.decision.points
            keep |= {point["trial"] for point in (decision.reference, decision.winner) if point is not None}
            keep |= set(points.loc[points["pareto"] & points["eligible"], "trial"])
            keep |= {run.row["trial"] for key in branch.ours for run in branch.searched.get(key, {}).values()}
        for trial in self.with_weights - keep:
            (trial_folder(self.folder, trial) / WEIGHTS_FILE).unlink(missing_ok=True)
        self.with_weights &= keep
