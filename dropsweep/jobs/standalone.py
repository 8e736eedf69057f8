"""Jobs that have no controller of ours: a single run, or one job of a stock sweeper."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from dropsweep.config.validate import validate
from dropsweep.data.prepared import PreparedData
from dropsweep.errors import DropsweepError
from dropsweep.imports import importing
from dropsweep.jobs import invocation, setup
from dropsweep.jobs.job import Finished, Job, trial_folder
from dropsweep.results.manifest import Manifest, load_manifest
from dropsweep.results.write import table_lock

# A stock sweeper starts many jobs in one process, and a Dataset would be read again for each.
_prepared: dict[str, PreparedData] = {}


def run_job(job: Job, **options: Any) -> Finished:
    from dropsweep.jobs.execute import execute

    finished = execute(job, **options)
    assert finished is not None  # only a controller calls a job off
    return finished


def start(composed: DictConfig, hydra_config: Any, folder: Path, kind: str) -> Callable[[str, int | None], Job]:
    """Check everything, claim the folder, and return a maker of jobs: by phase and, for a reference, seed."""
    config = setup.with_absolute_paths(validate(composed), hydra_config.runtime.cwd)
    setup.open_folder(folder, kind)
    if repr(config.data) not in _prepared:
        _prepared[repr(config.data)] = setup.prepare_data(config)
    data = _prepared[repr(config.data)]
    config = setup.with_automatic_values(config, data)
    facts = setup.facts_of(data, {})

    # This imports torch, so only now that the config and the data are sound.
    with importing():
        from dropsweep.jobs.model import preflight

    checked = preflight(config, data, [rate for rate, value in invocation.rates(config).items() if value])
    run = {"run": invocation.run_name()}
    with table_lock(folder):
        earlier = load_manifest(folder)
        if earlier and kind == "stock" and earlier.identity != run:
            raise DropsweepError(
                f"{folder} holds another sweep, which a stock sweeper cannot resume. Choose another folder."
            )
        if earlier is None or kind == "single":
            print(*setup.describe_data(config, data), sep="\n")
            Manifest(
                folder.name, kind, invocation.arguments(hydra_config, kind == "stock"), config.objective.name,
                config.objective.tolerance or 0.0, [facts], checked.device, setup.versions(), identity=run,
            ).save(folder)  # fmt: skip
    overrides, flags = invocation.overrides_as_typed(hydra_config, "task"), invocation.flags(hydra_config)

    def make_job(phase: str, reference_seed: int | None) -> Job:
        own = config
        if reference_seed is not None:
            own = replace(invocation.with_rates(config, invocation.NO_DROPOUT), seed=reference_seed)
        return Job(
            folder, earlier.name if earlier else folder.name, _claim_trial(folder), phase, own, data,
            invocation.labels(overrides, own), invocation.replay_command(flags, overrides, own),
            keeps_weights=phase == "single",
        )  # fmt: skip

    return make_job


def _claim_trial(folder: Path) -> int:
    with table_lock(folder):
        trial = next(number for number in count() if not trial_folder(folder, number).exists())
        trial_folder(folder, trial).mkdir(parents=True)
    return trial
