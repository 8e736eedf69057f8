"""Our sweeper: a spec run to its saved answer or, if it must stop, to the command to resume it."""

import math
import time
from contextlib import ExitStack, suppress
from dataclasses import replace

from optuna.storages import RDBStorage

from dropsweep.config.overrides import as_overrides
from dropsweep.config.sizing import sized_for, sized_on_resuming
from dropsweep.config.spec import SweepSpec
from dropsweep.core.sites import without_root
from dropsweep.engine.loop import Engine
from dropsweep.engine.opening import begin, open_run
from dropsweep.engine.optimum import save_optimum
from dropsweep.engine.progress import SweepProgress
from dropsweep.engine.rivals import PendingRivals, has_all_rivals
from dropsweep.engine.run import Run
from dropsweep.engine.setup import Setup
from dropsweep.engine.sweep_schedule import SweepSchedule
from dropsweep.errors import DropsweepError
from dropsweep.executors.interface import Executor
from dropsweep.report.conclusion import present, write_report
from dropsweep.report.resuming import resume_command
from dropsweep.search.choice import earliest_stop
from dropsweep.storage import layout
from dropsweep.storage.database import (
    STORAGE_ERRORS,
    load_database_libraries,
    open_storage,
    storage_cause,
)
from dropsweep.storage.folder import Folder
from dropsweep.storage.manifest import Kind, load_manifest
from dropsweep.storage.presence import Presence, at_work
from dropsweep.storage.study import StoredStudy
from dropsweep.system import interrupts
from dropsweep.system.files import shorter
from dropsweep.system.terminal import show
from dropsweep.trainers.interface import Refusal
from dropsweep.verdict.analysis import Analysis, analyse
from dropsweep.verdict.verdict_file import save_verdict


def sweep(spec: SweepSpec, folder: Folder, executor: Executor) -> None:
    deadline = time.monotonic() + (spec.config.timeout.sweep or math.inf)
    load_database_libraries()  # while the workers load torch
    run = open_run(spec, folder, Kind.SWEEP, executor)
    if spec.options.n_jobs is None and run.most_at_once:
        executor.slots = min(executor.slots, run.most_at_once)
    run = _sized(run, executor.slots)

    with at_work(folder.path) as presence:
        try:
            analyses = _train_and_judge(run, executor, deadline, presence)
        except Refusal:
            _release_if_empty(run)
            raise
        present(folder.path, analyses)


def _release_if_empty(run: Run) -> None:
    """After a refused first trial, the user has to change something, and may keep the folder."""
    folder = run.folder
    manifest = load_manifest(folder.path)
    # Any rows that only the study had were copied to the table before the first trial.
    # But a shared study may be in use elsewhere.
    if manifest is None or folder.records() or run.spec.options.storage:
        return
    storage = open_storage(None, folder.path)
    for setup in run.setups:
        _study_of(run, setup, storage).delete()
    (folder.path / layout.SOURCES_FILE).unlink(missing_ok=True)
    replace(manifest, identity={}, planned_trials=0).save(folder.path)


def _train_and_judge(
    run: Run, executor: Executor, deadline: float, presence: Presence
) -> list[Analysis]:
    with ExitStack() as stack:
        schedules = _open_schedules(run, deadline, stack)
        records = begin(run)
        _announce(run, executor.slots)
        try:
            run.folder.save_origin()
            token = stack.enter_context(run.folder.token())
            for schedule in schedules:
                schedule.resume(records)
            rivals = PendingRivals()
            has_work = any(schedule.trials_left() for schedule in schedules)
            if has_work or not has_all_rivals(run):
                rivals.start(run, executor, schedules[0].plan.model_seed)
            progress = SweepProgress(run.spec.space, presence)
            with progress.on_terminal():
                Engine(run, schedules, executor, records, progress, token).finish()
            rivals.wait()
            executor.close()
            return _finish(run, schedules, rivals)
        except (KeyboardInterrupt, DropsweepError, OSError, *STORAGE_ERRORS) as error:
            executor.close()
            stop = _explained(error, run)
            raise stop from stop.__cause__


def _sized(run: Run, workers: int) -> Run:
    """Only now is it known how many workers there are."""
    earlier = load_manifest(run.folder.path)
    if earlier and earlier.planned_trials:
        spec = sized_on_resuming(run.spec, earlier.planned_trials, earlier.most_points)
    else:
        has_folds = all(facts.n_folds for facts in run.manifest.data)
        spec = sized_for(run.spec, workers, earliest_stop(run.spec), has_folds)
    most_points = spec.n_points if spec.may_stop_early else 0
    manifest = replace(run.manifest, planned_trials=spec.n_trials, most_points=most_points)
    return replace(run, spec=spec, manifest=manifest)


def _open_schedules(run: Run, deadline: float, stack: ExitStack) -> list[SweepSchedule]:
    """One for each condition, with a study of its own. `stack` closes those."""
    spec = run.spec
    storage = open_storage(spec.options.storage, run.folder.path)
    schedules = []
    for setup in run.setups:
        study = _study_of(run, setup, storage)
        study.require_identity(run.identity)
        schedule = SweepSchedule(run, setup, study, deadline)
        stack.callback(schedule.claims.close)
        schedules.append(schedule)
    return schedules


def _study_of(run: Run, setup: Setup, storage: RDBStorage) -> StoredStudy:
    spec = run.spec
    base_name = spec.options.study_name or run.manifest.name
    name = " ".join([base_name, *as_overrides(spec.composer.as_typed(setup.condition))])
    return StoredStudy(storage, name, spec.space, setup.rule.objective)


def _announce(run: Run, workers: int) -> None:
    spec = run.spec
    searched = ", ".join(site.name for site in spec.space.sites)
    sites_line = f"Sites: searching {searched or 'none'}"
    others = []
    for key, rate in spec.config.sites.items():
        if key not in spec.space.site_keys:
            others.append(f"{without_root(key)}={rate:g}")
    if others:
        sites_line += f"; not searched: {', '.join(others)}"
    size = f"up to {spec.n_trials}" if spec.may_stop_early else spec.n_trials
    size_line = (
        f"Sweep: {size} search trials, {workers} at a time on {run.manifest.device}, "
        f"in {shorter(run.folder.path)}"
    )
    show(sites_line, *spec.notes, size_line)


def _finish(run: Run, schedules: list[SweepSchedule], rivals: PendingRivals) -> list[Analysis]:
    """Judge all the trials, and put that answer in the place of any earlier one."""
    path = run.folder.path
    manifest = load_manifest(path)
    if manifest is None:
        raise DropsweepError(f"{path / layout.MANIFEST_FILE} was removed while the sweep ran.")
    manifest.unfinished_since = None
    rivals.note_in(manifest)
    analyses = analyse(path / layout.RESULTS_FILE, manifest=manifest)
    with interrupts.postponed():
        _save_answers(run, schedules, analyses[-1])
        save_verdict(path, analyses[-1])
        manifest.save(path)
    return analyses


def _save_answers(run: Run, schedules: list[SweepSchedule], analysis: Analysis) -> None:
    """winner/, recommended/ and optimization_results.yaml, for the conditions with an answer."""
    decisions = {}
    for schedule in schedules:
        condition = schedule.setup.condition
        if not schedule.history.decision.has_answer:
            continue
        decisions[condition] = schedule.history.decision
        for finding in analysis.findings:
            if condition.is_part_of(finding.decision.records[0].values):
                schedule.models.save_models(finding.model_role)
    if decisions:
        save_optimum(run.folder, run.spec, decisions)


def _explained(error: BaseException, run: Run) -> BaseException:
    """The error to show, with the command that resumes the sweep."""
    # Ctrl-C should not have to wait for a report, unless an earlier one would mislead.
    if isinstance(error, DropsweepError) or (run.folder.path / layout.REPORT_FILE).exists():
        # The error that stopped the sweep is the one to show, so a second is let go.
        with suppress(DropsweepError, OSError):
            write_report(run.folder.path)
    if isinstance(error, STORAGE_ERRORS):
        error = DropsweepError(f"Cannot write to the study: {storage_cause(error)}")
    command = resume_command(run.manifest, shorter(run.folder.path))
    error.add_note(f"Finished trials are saved. To resume:\n  {command}")
    return error
