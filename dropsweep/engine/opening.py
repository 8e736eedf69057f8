"""Opening a run: load the data, try the model, and compare both with what the folder already holds."""

import platform
from dataclasses import replace
from functools import partial
from importlib.metadata import version

from dropsweep.config import invocation
from dropsweep.config.overrides import key_of
from dropsweep.config.schema import Config, flatten
from dropsweep.config.spec import SweepSpec
from dropsweep.core.columns import LEADING, column_of
from dropsweep.core.trial import Record
from dropsweep.core.values import as_text, canonical, ran_under
from dropsweep.engine.run import Condition, Run, site_cells
from dropsweep.errors import DropsweepError
from dropsweep.executors.interface import Executor, WorkerLost
from dropsweep.storage.folder import Folder
from dropsweep.storage.identity import Identity
from dropsweep.storage.manifest import (
    NO_DROPOUT,
    DataFacts,
    Kind,
    Manifest,
    Provenance,
    load_manifest,
)
from dropsweep.system.terminal import show
from dropsweep.trainers.choice import trainer_for
from dropsweep.trainers.interface import Checked, Trainer

_PACKAGES = ("dropsweep", "torch", "numba", "hydra-core", "optuna")


def open_run(spec: SweepSpec, folder: Folder, kind: Kind, executor: Executor) -> Run:
    """Writes nothing: see `begin`."""
    earlier = folder.open(kind)
    stored = earlier.data if earlier and kind == Kind.SWEEP else []
    conditions, facts, identity, checks = [], [], Identity(implied=spec.composer.implied), []
    for values in spec.space.conditions:
        config = spec.composer.config(values | spec.base)
        before = next((each for each in stored if ran_under(each.condition, values)), None)
        trainer = trainer_for(config, before)
        conditions.append(Condition(values, trainer, trainer.settle(config)))
        cells = {column_of(key): as_text(value) for key, value in values.items()}
        facts.append(replace(trainer.facts(config), condition=cells))
        for variant in spec.variants:
            config = trainer.settle(spec.composer.config(values | variant))
            checks.append(_check(trainer, config, spec, executor))
            tied = {
                key: raw
                for key, raw in spec.composer.tied(values | variant).items()
                if key in config.sites
            }
            identity.add(
                config,
                spec.space,
                tied | {"the data": facts[-1].fingerprint, "the code": checks[-1].code},
            )

    first, device = conditions[0].config, checks[0].device
    labels = _labels(spec.composer.fixed, first)
    versions = {"python": platform.python_version()} | {
        package: version(package) for package in _PACKAGES
    }
    is_own_config = all(
        canonical(value) == canonical(spec.own[key]) for key, value in spec.base.items()
    )
    manifest = Manifest(
        name=folder.path.resolve().name,
        kind=kind,
        command=invocation.arguments(spec.composer.hydra_config, multirun=kind != Kind.SINGLE),
        objective=first.objective.name,
        tolerance=first.objective.tolerance or 0.0,
        data=facts,
        device=device,
        versions=versions,
        reference_name="the sites at 0"
        if any(check.is_still_random for check in checks)
        else NO_DROPOUT,
        ranges=spec.space.ranges(),
        own_point=spec.base if spec.starts_at_own_rates and is_own_config else {},
        planned_trials=spec.n_trials,
        labels=labels,
        identity={"run": invocation.run_name()} if kind == Kind.STOCK else identity.values,
    )
    if earlier and kind == Kind.SWEEP:
        identity.require_same(earlier.identity, str(folder.path), "hydra.sweep.dir")
        _require_same_conditions(stored, facts, spec, folder)
        labels = earlier.labels
        manifest = replace(manifest, labels=labels, own_point=earlier.own_point)
    if earlier:
        manifest = replace(manifest, name=earlier.name)
    limits = [check.most_at_once for check in checks if check.most_at_once]
    return Run(spec, folder, conditions, manifest, labels, identity, min(limits, default=None))


def begin(run: Run) -> list[Record]:
    """Save the manifest, say what is about to be done, and return the rows so far."""
    folder, manifest = run.folder, run.manifest
    with folder.lock():
        earlier = load_manifest(folder.path)
        if earlier and manifest.kind == Kind.STOCK:
            if earlier.identity != manifest.identity:
                raise DropsweepError(
                    f"{folder.path} holds another sweep, which a stock sweeper cannot resume. Choose another folder."
                )
            return folder.records()
        records = folder.records()
        now = Provenance(folder.next_number(records), manifest.device, manifest.versions)
        past = (
            [each for each in earlier.provenance if each.first_trial < now.first_trial]
            if earlier
            else []
        )
        is_same = past and replace(past[-1], first_trial=now.first_trial) == now
        provenance = past if is_same else [*past, now]
        replace(
            manifest,
            provenance=provenance,
            device=provenance[0].device,
            versions=provenance[0].versions,
        ).save(folder.path)
        # Rows from before a key was a site ran at its value in the config.
        records = folder.mend(
            records, site_cells(run.conditions[0].config) if manifest.kind == Kind.SWEEP else {}
        )
    for condition in run.conditions:
        show(*condition.trainer.describe(condition.config))
    return records


def _check(trainer: Trainer, config: Config, spec: SweepSpec, executor: Executor) -> Checked:
    searched = list(map(key_of, spec.space.sites))
    try:
        return executor.submit(
            partial(trainer.check, config, searched, executor.has_device), 0
        ).result()
    except WorkerLost as lost:
        raise DropsweepError(f"While trying the model, {lost}.") from lost


def _labels(overrides: list[str], config: Config) -> dict[str, str]:
    """A cell for each overridden key: its value in the config or, for a group, the option chosen."""
    values = flatten(config)
    return {
        key: as_text(values[key]) if key in values else override.partition("=")[2]
        for override in overrides
        if column_of(key := key_of(override)) not in LEADING
    }


def _require_same_conditions(
    stored: list[DataFacts], facts: list[DataFacts], spec: SweepSpec, folder: Folder
) -> None:
    """The identity lets data move, but a row finds its condition by the values that were swept."""
    for before in stored:
        pairs = zip(spec.space.conditions, facts, strict=True)
        if not any(
            ran_under(before.condition, values) and now.fingerprint == before.fingerprint
            for values, now in pairs
        ):
            raise DropsweepError(
                f"{folder.path} holds trials under data.* values that this command does not sweep. "
                "Give the same values as before, or choose another hydra.sweep.dir."
            )
