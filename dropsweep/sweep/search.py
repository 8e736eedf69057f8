"""Running a sweep to its saved answer or, if it has to stop, to the command that resumes it."""

import shlex
from contextlib import ExitStack, suppress
from pathlib import Path

from dropsweep.errors import DropsweepError
from dropsweep.files import shorter
from dropsweep.jobs import invocation, setup
from dropsweep.report.conclusion import write_report
from dropsweep.results.manifest import Manifest
from dropsweep.sweep.branch import Branch
from dropsweep.sweep.composer import as_overrides
from dropsweep.sweep.controller import Controller
from dropsweep.sweep.folder import controller_token
from dropsweep.sweep.ledger import STORAGE_ERRORS, Ledger, open_storage, storage_cause
from dropsweep.sweep.plan import Plan
from dropsweep.sweep.preparation import Prepared, make_manifest, prepare_conditions
from dropsweep.sweep.progress import Progress
from dropsweep.sweep.runners import Runner
from dropsweep.sweep.steering import Steering
from dropsweep.sweep.winner import save_answers


def search(plan: Plan, runner: Runner, folder: Path) -> None:
    prepared = prepare_conditions(plan)
    manifest = make_manifest(plan, prepared, runner, folder)
    branches = _branches(plan, prepared, folder, manifest)
    manifest.save(folder)
    for config, data in prepared:
        print(*setup.describe_data(config, data), sep="\n")
    print(
        *plan.notes,
        f"Sweep: {plan.n_trials} search trials, {runner.slots} at a time on {manifest.device}, in {shorter(folder)}",
        sep="\n",
        flush=True,
    )
    try:
        with ExitStack() as stack:
            token = stack.enter_context(controller_token(folder))
            for branch in branches:
                stack.callback(branch.ledger.sign_off, branch.shared)
            Controller(plan, branches, runner, folder, manifest, token, stack.enter_context(Progress())).run()
            save_answers(folder, branches)
    except (KeyboardInterrupt, DropsweepError, OSError, *STORAGE_ERRORS) as error:
        runner.close()
        place = f"hydra.sweep.dir={invocation.quoted(shorter(folder))}"
        note = f"Finished trials are saved. To resume:\n  {shlex.join(['dropsweep', *manifest.command, place])}"
        if isinstance(error, DropsweepError):
            with suppress(DropsweepError, OSError):  # the error that stopped the sweep is the one to show
                write_report(folder)
        stop = (
            DropsweepError(f"Cannot write to the study: {storage_cause(error)}")
            if isinstance(error, STORAGE_ERRORS)
            else error
        )
        stop.add_note(note)
        raise stop from stop.__cause__


def _branches(plan: Plan, prepared: Prepared, folder: Path, manifest: Manifest) -> list[Branch]:
    storage, branches = open_storage(plan.options.storage, folder), []
    for condition, (config, data) in zip(plan.space.conditions, prepared, strict=True):
        name = " ".join([plan.options.study_name or manifest.name, *as_overrides(condition)])
        ledger = Ledger(storage, name, plan.space, manifest.objective, manifest.identity, folder)
        branch = Branch(plan, condition, config, data, ledger, manifest.tolerance)
        if plan.space.grid is None:
            resumed = len(ledger.trials())
            branch.steering = Steering(plan.sampler(resumed), plan.space, manifest.objective, resumed)
        branches.append(branch)
    return branches
