"""A sweep from its config to its answer: check everything, claim the folder, run, conclude."""

import shlex
import warnings
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import optuna
from hydra.types import HydraContext
from omegaconf import DictConfig

from dropsweep.config.schema import Config
from dropsweep.data.prepared import PreparedData
from dropsweep.errors import DropsweepError
from dropsweep.files import shorter
from dropsweep.jobs import invocation, setup
from dropsweep.results.columns import column_of
from dropsweep.results.manifest import Manifest, load_manifest
from dropsweep.sweep.composer import as_overrides
from dropsweep.sweep.folder import controller_token, locked
from dropsweep.sweep.identity import identity_of, require_same
from dropsweep.sweep.plan import Plan, make_plan
from dropsweep.sweep.runners import WORKERS_A_GPU, Runner, WorkerLost, make_runner
from dropsweep.sweep.sampler import make_sampler
from dropsweep.sweep.space import RATE_KEYS
from dropsweep.sweep.steering import Steering

if TYPE_CHECKING:
    from dropsweep.sweep.branch import Branch

Prepared = list[tuple[Config, PreparedData]]  # each condition's reference


def run(master: DictConfig, context: HydraContext, arguments: list[str]) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)
    plan = make_plan(master, context.config_loader, arguments)
    if plan.space.grid is None:
        _sampler(plan, 0)
    folder = Path(master.hydra.sweep.dir).absolute()
    setup.open_folder(folder, "sweep")
    most_at_once = plan.n_trials + (3 + 2 * plan.config.confirm.seeds) * len(plan.space.conditions)
    groups = {
        key: value for key, value in (plan.space.conditions[0] | plan.reference).items() if plan.composer.is_group(key)
    }
    overrides = plan.composer.fixed + as_overrides(groups)
    with (
        locked(folder),
        closing(make_runner(master, context, plan.options.n_jobs, most_at_once, overrides)) as runner,
    ):
        # Imported only now, so that a config error is quick and the workers start meanwhile.
        from dropsweep.report.conclusion import conclude

        prepared = [_prepare(plan, condition) for condition in plan.space.conditions]
        manifest = _manifest(plan, prepared, runner, folder)
        _search(plan, prepared, runner, folder, manifest)
    conclude(folder)


def _sampler(plan: Plan, offset: int) -> optuna.samplers.BaseSampler:
    node, config = plan.composer.master.hydra.sweeper.sampler, plan.config
    return make_sampler(node, config.sweep.name, config.objective.name, plan.space.seeds[0], offset)


def _prepare(plan: Plan, condition: dict[str, Any]) -> tuple[Config, PreparedData]:
    config = plan.composer.config(condition | plan.reference)
    data = setup.prepare_data(config)
    return setup.with_automatic_values(config, data), data


def _manifest(plan: Plan, prepared: Prepared, runner: Runner, folder: Path) -> Manifest:
    """Try the models, and describe the sweep. Raises if the folder holds a different one."""
    space, hydra_config = plan.space, plan.composer.master.hydra
    first = plan.composer.config(
        space.conditions[0] | {key: plan.reference[key] for key in plan.reference if key not in RATE_KEYS}
    )
    fixed_rates = {f"model.{rate}": value for rate, value in invocation.rates(first).items()}
    used_rates = [column_of(key) for key in RATE_KEYS if key in space.distributions or fixed_rates[key]]
    tried = []
    for condition, (_, data) in zip(space.conditions, prepared, strict=True):
        for variant in plan.variants:
            config = setup.with_automatic_values(plan.composer.config(condition | variant), data)
            try:
                checked = runner.preflight(config, data, used_rates)
            except WorkerLost as lost:
                raise DropsweepError(f"While trying the model, {lost}.") from lost
            tried.append((config, data, checked.source))
    if checked.gpus and plan.options.n_jobs is None:
        runner.shrink(WORKERS_A_GPU * checked.gpus)

    identity, earlier = identity_of(tried, space, fixed_rates), load_manifest(folder)
    if earlier:
        require_same(earlier.identity, identity, str(folder), "hydra.sweep.dir")
    return Manifest(
        name=earlier.name if earlier else folder.resolve().name,
        kind="sweep",
        command=invocation.arguments(hydra_config, multirun=True),
        objective=plan.config.objective.name,
        tolerance=max(config.objective.tolerance or 0.0 for config, _ in prepared),
        data=[
            setup.facts_of(data, {column_of(key): invocation.as_text(value) for key, value in condition.items()})
            for condition, (_, data) in zip(space.conditions, prepared, strict=True)
        ],
        device=checked.device,
        versions=setup.versions(),
        ranges=space.ranges(),
        planned_trials=plan.n_trials,
        labels=earlier.labels if earlier else invocation.labels(plan.composer.fixed, prepared[0][0]),
        identity=identity,
    )


def _branches(plan: Plan, prepared: Prepared, folder: Path, manifest: Manifest) -> list["Branch"]:
    from dropsweep.sweep.branch import Branch
    from dropsweep.sweep.ledger import Ledger, open_storage

    storage, branches = open_storage(plan.options.storage, folder), []
    for condition, (config, data) in zip(plan.space.conditions, prepared, strict=True):
        name = " ".join([plan.options.study_name or manifest.name, *as_overrides(condition)])
        ledger = Ledger(storage, name, plan.space, manifest.objective, manifest.identity, folder)
        branch = Branch(plan, condition, config, data, ledger, manifest.tolerance)
        if plan.space.grid is None:
            resumed = len(ledger.trials())
            branch.steering = Steering(_sampler(plan, resumed), plan.space, manifest.objective, resumed)
        branches.append(branch)
    return branches


def _search(plan: Plan, prepared: Prepared, runner: Runner, folder: Path, manifest: Manifest) -> None:
    from dropsweep.sweep.controller import Controller
    from dropsweep.sweep.ledger import STORAGE_ERRORS, storage_cause
    from dropsweep.sweep.progress import Progress
    from dropsweep.sweep.winner import save_answers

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
            _try_report(folder)
        stop = (
            DropsweepError(f"Cannot write to the study: {storage_cause(error)}")
            if isinstance(error, STORAGE_ERRORS)
            else error
        )
        stop.add_note(note)
        raise stop from stop.__cause__


def _try_report(folder: Path) -> None:
    from dropsweep.report.conclusion import write_report

    with suppress(DropsweepError, OSError):  # the error that stopped the sweep is the one to show
        write_report(folder)
