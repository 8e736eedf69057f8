"""What a plan cannot know until the data is loaded and the model has been tried."""

from pathlib import Path

from dropsweep.config.schema import Config
from dropsweep.data.prepared import PreparedData
from dropsweep.errors import DropsweepError
from dropsweep.jobs import invocation, setup
from dropsweep.results.columns import column_of
from dropsweep.results.manifest import Manifest, load_manifest
from dropsweep.sweep.folder import read_runs
from dropsweep.sweep.identity import identity_of, require_same
from dropsweep.sweep.plan import Plan
from dropsweep.sweep.runners import WORKERS_A_GPU, Runner, WorkerLost
from dropsweep.sweep.space import RATE_KEYS, ran_under

Prepared = list[tuple[Config, PreparedData]]  # each condition's reference


def prepare_conditions(plan: Plan) -> Prepared:
    prepared = []
    for condition in plan.space.conditions:
        config = plan.composer.config(condition | plan.reference)
        data = setup.prepare_data(config)
        prepared.append((setup.with_automatic_values(config, data), data))
    return prepared


def make_manifest(plan: Plan, prepared: Prepared, runner: Runner, folder: Path) -> Manifest:
    """Try the models, and describe the sweep. Raises if the folder holds a different one."""
    space, hydra_config = plan.space, plan.composer.master.hydra
    first = plan.composer.config(
        space.conditions[0] | {key: plan.reference[key] for key in plan.reference if key not in RATE_KEYS}
    )
    fixed_rates = invocation.rates_by_key(first)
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
        _require_same_conditions(plan, folder)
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


def _require_same_conditions(plan: Plan, folder: Path) -> None:
    """The identity lets data move, but a row finds its condition by the values that were swept."""
    for run in read_runs(folder):
        if not any(ran_under(run.row, condition) for condition in plan.space.conditions):
            raise DropsweepError(
                f"Trial {run.row['trial']} in {folder} ran under data.* values that this command does not sweep. "
                "Give the same values as before, or choose another hydra.sweep.dir."
            )
