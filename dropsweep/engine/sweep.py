"""Our sweeper: a spec run to its saved answer or, if it has to stop, to the command that resumes it."""

import shlex
import time
from contextlib import ExitStack, suppress
from dataclasses import replace

from dropsweep.config.overrides import as_overrides, quoted
from dropsweep.config.planning import sized_for
from dropsweep.config.spec import SweepSpec
from dropsweep.core.columns import column_of
from dropsweep.core.objectives import OBJECTIVES
from dropsweep.engine.loop import Engine
from dropsweep.engine.opening import begin, open_run
from dropsweep.engine.progress import SweepProgress
from dropsweep.engine.run import Run
from dropsweep.engine.sweep_schedule import SweepSchedule
from dropsweep.errors import DropsweepError
from dropsweep.executors.interface import Executor
from dropsweep.report.conclusion import conclude, write_report
from dropsweep.search.choice import search_for
from dropsweep.storage import layout
from dropsweep.storage.database import (
    STORAGE_ERRORS,
    load_database_libraries,
    open_storage,
    storage_cause,
)
from dropsweep.storage.exports import save_optimum
from dropsweep.storage.folder import Folder
from dropsweep.storage.manifest import Kind, load_manifest
from dropsweep.storage.study import StoredStudy
from dropsweep.system.files import shorter
from dropsweep.system.terminal import show
from dropsweep.verdict.findings import Analysis, analyse


def sweep(spec: SweepSpec, folder: Folder, executor: Executor) -> None:
    deadline = time.monotonic() + (spec.config.timeout.sweep or float("inf"))
    load_database_libraries()  # while the workers load torch
    run = open_run(spec, folder, Kind.SWEEP, executor)
    if spec.options.n_jobs is None and run.most_at_once:
        executor.slots = min(executor.slots, run.most_at_once)
    earlier = load_manifest(folder.path)
    spec = sized_for(spec, executor.slots, earlier.planned_trials if earlier else None)
    run = replace(run, spec=spec, manifest=replace(run.manifest, planned_trials=spec.n_trials))
    with ExitStack() as stack:
        schedules = _schedules(run, deadline, stack)
        records = begin(run)
        _announce(run, executor)
        try:
            token, progress = stack.enter_context(folder.token()), SweepProgress(spec.space.sites)
            with progress.on_terminal():
                Engine(run, schedules, executor, records, progress, token).finish()
            executor.close()
            analyses = analyse(folder.path / layout.RESULTS_FILE)
            _save_models(run, schedules, analyses[-1])
        except (KeyboardInterrupt, DropsweepError, OSError, *STORAGE_ERRORS) as error:
            executor.close()
            stop = _explained(error, run)
            raise stop from stop.__cause__
    conclude(folder.path, analyses)


def _schedules(run: Run, deadline: float, stack: ExitStack) -> list[SweepSchedule]:
    spec, schedules = run.spec, []
    storage, objective = (
        open_storage(spec.options.storage, run.folder.path),
        OBJECTIVES[run.manifest.objective],
    )
    for condition in run.conditions:
        name = " ".join(
            [spec.options.study_name or run.manifest.name, *as_overrides(condition.values)]
        )
        study = StoredStudy(storage, name, spec.space, objective, run.identity, run.folder.path)
        stack.callback(study.sign_off)
        search = search_for(spec, len(study.claims()), probes_sites=not condition.trainer.owns_loop)
        schedules.append(SweepSchedule(run, condition, search, study, deadline))
    return schedules


def _announce(run: Run, executor: Executor) -> None:
    spec, searched = run.spec, list(map(column_of, run.spec.space.sites))
    rates = {column_of(key): rate for key, rate in spec.config.sites.items()}
    prefix = f"{spec.config.root}."
    others = [
        f"{name.removeprefix(prefix)}={rate:g}"
        for name, rate in rates.items()
        if name not in searched
    ]
    names = ", ".join(name.removeprefix(prefix) for name in searched) or "none"
    show(
        f"Sites: searching {names}" + f"; not searched: {', '.join(others)}" * bool(others),
        *spec.notes,
        f"Sweep: {spec.n_trials} search trials, {executor.slots} at a time on {run.manifest.device}, "
        f"in {shorter(run.folder.path)}",
    )


def _save_models(run: Run, schedules: list[SweepSchedule], analysis: Analysis) -> None:
    answered = [schedule for schedule in schedules if schedule.decision.has_answer]
    for schedule in answered:
        trials = schedule.models.records
        finding = next(
            each for each in analysis.findings if each.decision.rows["trial"].iloc[0] in trials
        )
        schedule.models.save(schedule.decision, finding.model_role)
    if answered:
        save_optimum(
            run.folder,
            [each.models.optimum(each.decision) for each in answered],
            len(schedules) > 1,
        )


def _explained(error: BaseException, run: Run) -> BaseException:
    if isinstance(error, DropsweepError):
        with suppress(
            DropsweepError, OSError
        ):  # the error that stopped the sweep is the one to show
            write_report(run.folder.path)
    if isinstance(error, STORAGE_ERRORS):
        error = DropsweepError(f"Cannot write to the study: {storage_cause(error)}")
    place = f"hydra.sweep.dir={quoted(shorter(run.folder.path))}"
    error.add_note(
        f"Finished trials are saved. To resume:\n  {shlex.join(['dropsweep', *run.manifest.command, place])}"
    )
    return error
