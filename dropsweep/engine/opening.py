"""Opening a run: load the data, try the model, and compare both with what the folder holds."""

import platform
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from typing import Any

from omegaconf import OmegaConf

from dropsweep.config import invocation
from dropsweep.config.overrides import key_of
from dropsweep.config.schema import Config, flatten
from dropsweep.config.spec import SweepSpec
from dropsweep.config.usercode import short_digest
from dropsweep.core.setting import BATCH_SIZE_AS_SETTING, BATCH_SIZE_KEY, Condition
from dropsweep.core.sites import sounds_like_rate, without_root
from dropsweep.core.trial import Record
from dropsweep.core.values import as_text
from dropsweep.engine.earlier_reading import require_same_reading
from dropsweep.engine.rivals import with_earlier_rivals
from dropsweep.engine.run import Run
from dropsweep.engine.setup import Setup
from dropsweep.errors import DropsweepError
from dropsweep.executors.interface import Executor, WorkerLost
from dropsweep.storage import columns
from dropsweep.storage.folder import Folder
from dropsweep.storage.identity import (
    CODE_ENTRY,
    DATA_ENTRY,
    IMPORTS_ENTRY,
    VARIABLES_ENTRY,
    Identity,
)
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
from dropsweep.trainers.users.trainer import UsersTrainer

_MAY_BE_LEFT_TO_DATA = (BATCH_SIZE_KEY, "epochs", "optimizer.lr", "optimizer.beta2")
_PACKAGES = ("dropsweep", "torch", "numba", "hydra-core", "optuna")


@dataclass(frozen=True)
class _Inspection:
    """What loading one condition's data and trying its models has shown."""

    condition: Condition
    trainer: Trainer
    config: Config  # settled, at the spec's base
    facts: DataFacts
    checks: list[Checked]  # one for each of the spec's variants


def open_run(spec: SweepSpec, folder: Folder, kind: Kind, executor: Executor) -> Run:
    """Raises if the run cannot work, or does not fit the folder. It writes nothing: see `begin`."""
    earlier = folder.open(kind)
    # A sweep that was refused at its first trial has no identity, and binds this one to nothing.
    is_resumed = kind == Kind.SWEEP and earlier is not None and bool(earlier.identity)
    resumed = earlier if is_resumed else None
    if resumed:
        spec = spec.with_conditions(resumed.condition_keys).with_defaults(resumed.earlier_defaults)

    identity = Identity(implied=spec.composer.implied)
    inspections = []
    checks = []
    for condition in spec.space.conditions:
        inspection = _inspect(spec, condition, resumed, executor, identity)
        inspections.append(inspection)
        checks += inspection.checks
    # Only a sweep's config still shows which values are interpolations, and so may be secrets.
    if kind == Kind.SWEEP:
        identity.values[VARIABLES_ENTRY] = [_variable_digests(spec.composer.hydra_config)]

    manifest = _new_manifest(spec, folder, kind, inspections, checks, identity)
    if resumed:
        require_same_reading(folder, [each.trainer.inputs() for each in inspections])
        identity.require_same(resumed.identity, str(folder.path), "hydra.sweep.dir")
        _require_same_conditions(resumed, inspections, folder)
        trainer = inspections[0].trainer
        if isinstance(trainer, UsersTrainer):
            trainer.sources.require_unchanged(folder)
        # New rows must say the same as the old, whichever keys this command happens to name.
        manifest = replace(
            manifest, labels=resumed.labels, earlier_defaults=resumed.earlier_defaults
        )
    if earlier:
        manifest = replace(manifest, name=earlier.name)

    setups = [
        Setup(spec, each.condition, each.trainer, each.config, manifest.labels)
        for each in inspections
    ]
    if kind == Kind.SWEEP:
        stored_setting = resumed.current_setting if resumed else {}
        manifest.current_setting = stored_setting or _current_setting(setups)
    limits = [check.most_at_once for check in checks if check.most_at_once]
    return Run(spec, folder, setups, manifest, identity, most_at_once=min(limits, default=None))


def begin(run: Run) -> list[Record]:
    """Save the manifest, say what is about to be done, and return the rows so far."""
    folder = run.folder
    with folder.lock():
        earlier = load_manifest(folder.path)
        records = folder.records()
        if earlier and run.manifest.kind == Kind.STOCK:
            # The sweep's first job has done all this.
            _require_same_stock_sweep(earlier, run)
            return records

        first_trial = folder.next_number(records)
        manifest = _with_provenance(run.manifest, earlier, first_trial)
        if manifest.kind == Kind.SWEEP:
            manifest = with_earlier_rivals(manifest, earlier)
            manifest.unfinished_since = _unfinished_since(earlier, first_trial)
        manifest.save(folder.path)
        folder.drop_stray_epochs(records)
        # Rows from before a key was a site ran at its value in the config.
        if run.manifest.kind == Kind.SWEEP and folder.add_lacking_keys(run.setups[0].config.sites):
            records = folder.records()

    for setup in run.setups:
        show(*setup.trainer.describe(setup.config))
    return records


def _inspect(
    spec: SweepSpec,
    condition: Condition,
    resumed: Manifest | None,
    executor: Executor,
    identity: Identity,
) -> _Inspection:
    """Also adds the condition's configs, data and code to `identity`."""
    composer = spec.composer
    base_config = composer.config({**condition, **spec.base})
    trainer = trainer_for(base_config, _stored_facts(resumed, condition))
    as_stored = {key: as_text(value) for key, value in condition.items()}
    facts = replace(trainer.facts(base_config), condition=as_stored)

    checks = []
    for variant in spec.variants:
        values = {**condition, **variant}
        config = trainer.settle(composer.config(values))
        heaviest = config
        if spec.largest_batch:
            heaviest = trainer.settle(composer.config({**values, **spec.largest_batch}))
        check = _check(trainer, heaviest, spec, executor)
        checks.append(check)
        # A tied site has a value of its own in each trial, so it is the tie that must not change.
        ties = {key: tie for key, tie in composer.tied(values).items() if key in config.sites}
        contents = {
            DATA_ENTRY: facts.fingerprint,
            CODE_ENTRY: check.code,
            IMPORTS_ENTRY: check.imports,
        }
        identity.add(config, spec.space, others=ties | contents | composer.outside_values(values))
    return _Inspection(condition, trainer, trainer.settle(base_config), facts, checks)


def _variable_digests(hydra_config: Any) -> list[str]:
    """`NAME=digest` for each variable of `hydra.job.env_set` whose value is written out."""
    job = hydra_config.job
    # Hydra has put the variables of `env_copy` among them. Which GPUs are used is free to change.
    left_out = {*job.env_copy, "CUDA_VISIBLE_DEVICES"}
    digests = []
    for name in sorted(job.env_set):
        if name in left_out or OmegaConf.is_interpolation(job.env_set, name):
            continue
        digest = short_digest(str(job.env_set[name]).encode())
        digests.append(f"{name}={digest}")
    return digests


def _current_setting(setups: list[Setup]) -> dict[str, Any]:
    """Empty if a searched key has no value of its own, or one that cannot be trained."""
    setup = setups[0]
    own = setup.spec.own
    left_to_data = [key for key in _MAY_BE_LEFT_TO_DATA if key in own and own[key] is None]
    own |= {key: _settled_value(key, left_to_data, setups) for key in left_to_data}
    if any(value is None for value in own.values()):
        return {}
    is_program = setup.config.command is not None and not setup.config.command.is_app
    if is_program and own.keys() - setup.spec.composer.unresolved(setup.condition).keys():
        return {}  # a placeholder has no value, and the program's own default is not known
    groups = filter(setup.spec.composer.is_group, own)
    if any(own[group] != setup.spec.base[group] for group in groups):
        return {}  # the other keys' own values are those of a choice that is searched
    try:
        return dict(setup.setting_at(own))
    except DropsweepError:
        return {}


def _settled_value(key: str, left_to_data: list[str], setups: list[Setup]) -> Any:
    """The one that follows from the data. None if the conditions do not agree on it."""
    values = set()
    for setup in setups:
        spec = setup.spec
        unsettled = {**setup.condition, **spec.base, **dict.fromkeys(left_to_data)}
        settled = setup.trainer.settle(spec.composer.config(unsettled))
        values.add(flatten(settled)[key])
    return values.pop() if len(values) == 1 else None


def _stored_facts(resumed: Manifest | None, condition: Condition) -> DataFacts | None:
    for facts in resumed.data if resumed else ():
        if facts.describes(condition):
            return facts
    return None


def _check(trainer: Trainer, config: Config, spec: SweepSpec, executor: Executor) -> Checked:
    """On a worker, which has torch loaded, and whose crash does not take the command with it."""
    call = partial(trainer.check, config, spec.sites_at_stake(config), executor.has_device)
    try:
        return executor.submit(call, slot=0).result()
    except WorkerLost as lost:
        raise DropsweepError(f"While trying the model, {lost}.") from lost


def _new_manifest(
    spec: SweepSpec,
    folder: Folder,
    kind: Kind,
    inspections: list[_Inspection],
    checks: list[Checked],
    identity: Identity,
) -> Manifest:
    config = inspections[0].config
    hydra_config = spec.composer.hydra_config
    manifest = Manifest(
        name=folder.path.resolve().name,
        kind=kind,
        command=invocation.arguments(hydra_config, multirun=kind != Kind.SINGLE),
        objective=config.objective.name,
        tolerance=config.objective.tolerance or 0.0,
        data=[inspection.facts for inspection in inspections],
        device=checks[0].device,
        versions=_versions(),
        reference_name=_reference_name(config, checks),
        ranges=spec.space.ranges(),
        planned_trials=spec.n_trials,
        labels=_labels(spec.composer.fixed, config),
        identity=identity.values,
    )
    # A stock sweeper's job cannot tell which of its overrides are swept, so any override counts.
    if kind != Kind.SINGLE and BATCH_SIZE_KEY in (*manifest.labels, *spec.space.distributions):
        manifest.labels |= BATCH_SIZE_AS_SETTING
    if kind == Kind.STOCK:
        # Each job knows only its own config. What they have in common is their command.
        manifest.identity = {"run": invocation.run_name()}
    return manifest


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        versions[package] = version(package)
    return versions


def _reference_name(config: Config, checks: list[Checked]) -> str:
    """A site such as `label_smoothing` is no dropout, and is called by its name."""
    if not all(map(sounds_like_rate, config.sites)):
        names = [without_root(key) for key in config.sites]
        return f"{' and '.join(names)} at 0"
    if any(check.is_still_random for check in checks):
        return "the sites at 0"
    return NO_DROPOUT


def _labels(overrides: list[str], config: Config) -> dict[str, str]:
    """For each overridden key, its value in the config or, for a group, the option chosen."""
    values = flatten(config) | config.sites
    labels = {}
    for override in overrides:
        key = key_of(override)
        if columns.column_of(key) in columns.LEADING:
            continue  # every row has that column anyway
        holds_sites = any(site.startswith(f"{key}.") for site in config.sites)
        if holds_sites and key != config.root:
            continue  # each of those has a column
        if key in values:
            labels[key] = as_text(values[key])
        else:
            labels[key] = override.partition("=")[2]
    return labels


def _require_same_conditions(
    resumed: Manifest, inspections: list[_Inspection], folder: Folder
) -> None:
    """The identity lets data move, but a row finds its condition by the values that were swept."""
    for stored in resumed.data:
        matching = [each for each in inspections if stored.describes(each.condition)]
        if not any(each.facts.fingerprint == stored.fingerprint for each in matching):
            raise DropsweepError(
                f"{folder.path} holds trials under data.* values that this command does not "
                "sweep. Give the same values as before, or choose another hydra.sweep.dir."
            )


def _require_same_stock_sweep(earlier: Manifest, run: Run) -> None:
    if earlier.identity != run.manifest.identity:
        raise DropsweepError(
            f"{run.folder.path} holds another sweep, which a stock sweeper cannot resume. "
            "Choose another folder."
        )


def _unfinished_since(earlier: Manifest | None, first_trial: int) -> int:
    """The commands before this one may have been stopped too."""
    if earlier is None or earlier.unfinished_since is None:
        return first_trial
    return earlier.unfinished_since


def _with_provenance(manifest: Manifest, earlier: Manifest | None, first_trial: int) -> Manifest:
    """The manifest, saying what trained the earlier trials and what will train the next."""
    provenance = []
    if earlier:
        # A command that trained nothing has no place in it.
        provenance = [entry for entry in earlier.provenance if entry.first_trial < first_trial]

    now = Provenance(first_trial, manifest.device, manifest.versions)
    is_unchanged = bool(provenance) and replace(provenance[-1], first_trial=first_trial) == now
    if not is_unchanged:
        provenance.append(now)
    first = provenance[0]
    return replace(manifest, provenance=provenance, device=first.device, versions=first.versions)
