"""Hydra's task function: a single run, or one job of a stock sweeper, with no controller of ours."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from filelock import FileLock
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig

from dropsweep.config.schema import Config
from dropsweep.config.validate import validate
from dropsweep.errors import DropsweepError
from dropsweep.jobs import invocation, setup
from dropsweep.jobs.job import Finished, Job, reference_seeds, trial_folder
from dropsweep.results.columns import RESULTS_FILE, is_condition
from dropsweep.results.manifest import Manifest, load_manifest
from dropsweep.results.score import guarded_gap, objective_values
from dropsweep.results.write import table_lock

if TYPE_CHECKING:
    from dropsweep.results.rule import Decision

_STOCK_OPTUNA = "optuna"


class RememberFolder(Callback):
    """Tells the command line where to write the report, once Hydra is done."""

    folder: ClassVar[Path | None] = None

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        RememberFolder.folder = Path(config.hydra.sweep.dir).absolute()


def task(composed: DictConfig) -> float | list[float] | None:
    hydra_config = HydraConfig.get()
    if hydra_config.mode == RunMode.MULTIRUN:
        return _stock_job(composed, hydra_config)
    RememberFolder.folder = Path(hydra_config.runtime.output_dir)
    try:
        _single_run(composed, hydra_config, RememberFolder.folder)
    except Exception as error:
        raise PastHydra from error
    return None


class PastHydra(BaseException):
    """Carries an error out of a single run. Hydra would put a line of its own before an `Exception`."""


def _single_run(composed: DictConfig, hydra_config: Any, folder: Path) -> None:
    make_job = _start(composed, hydra_config, folder, "single")
    if composed.sweep.pairs:
        print("This is one run. Add -m to run each of sweep.pairs.")
    print("epoch  train loss  train acc  test loss  test acc   (train: running, dropout on)")

    def show(epoch: dict[str, float]) -> None:
        print(
            f"{epoch['epoch']:>5}  {epoch['running_train_loss']:>10.4f}  {epoch['running_train_acc']:>9.2%}  "
            f"{epoch['test_loss']:>9.4f}  {epoch['test_acc']:>8.2%}",
            flush=True,
        )

    _execute(make_job("single", None), on_epoch=show)


def _stock_job(composed: DictConfig, hydra_config: Any) -> float | list[float]:
    folder = Path(hydra_config.runtime.cwd, hydra_config.sweep.dir)
    make_job = _start(composed, hydra_config, folder, "stock")
    job = make_job("search", None)
    objective = job.config.objective.name
    guarded = objective == "gap" and hydra_config.runtime.choices["hydra/sweeper"] == _STOCK_OPTUNA
    if guarded:
        with FileLock(folder / ".reference.lock"):
            if (decision := _decision(job)) is None or not (decision.rows["phase"] == "reference").any():
                for seed in reference_seeds([job.config.seed]):
                    _execute(make_job("reference", seed))
    row = _execute(job).row
    if row["state"] == "failed":
        raise DropsweepError(f"Trial {job.trial} failed: {row['error']}")
    values = objective_values(objective, row if row["state"] == "complete" else None)
    if guarded and row["state"] == "complete" and (decision := _decision(job)):
        return guarded_gap(row["gap"], row["test_acc"], decision.floor, decision.reference_gap)
    return values if len(values) > 1 else values[0]


def _execute(job: Job, **options: Any) -> Finished:
    from dropsweep.jobs.execute import execute

    finished = execute(job, **options)
    assert finished is not None
    return finished


def _decision(job: Job) -> "Decision | None":
    """The rule on the rows so far that share the job's condition."""
    from dropsweep.results.load import read_table
    from dropsweep.results.rule import decide

    if not (job.folder / RESULTS_FILE).exists():
        return None
    rows = read_table(job.folder / RESULTS_FILE, keys_as_text=True)
    for key in filter(is_condition, job.labels):
        rows = rows[rows[key] == job.labels[key]]
    return next(iter(decide(rows, job.config.objective.tolerance or 0.0)), None)


def _start(composed: DictConfig, hydra_config: Any, folder: Path, kind: str) -> Callable[[str, int | None], Job]:
    """Check everything, claim the folder, and return a maker of jobs: by phase and, for a reference, seed."""
    config = setup.with_absolute_paths(validate(composed), hydra_config.runtime.cwd)
    setup.open_folder(folder, kind)
    data = setup.prepare_data(config)
    config = setup.with_automatic_values(config, data)
    facts = setup.facts_of(data, {})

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
        own = config if reference_seed is None else _without_dropout(config, reference_seed)
        return Job(
            folder, earlier.name if earlier else folder.name, _claim_trial(folder), phase, own, data,
            invocation.labels(overrides, own), invocation.replay_command(flags, overrides, own),
            keeps_weights=phase == "single",
        )  # fmt: skip

    return make_job


def _without_dropout(config: Config, seed: int) -> Config:
    off = {"dropout1": 0.0, "dropout2": 0.0}
    model = config.model | off if isinstance(config.model, dict) else replace(config.model, **off)
    return replace(config, model=model, seed=seed)


def _claim_trial(folder: Path) -> int:
    with table_lock(folder):
        trial = next(number for number in count() if not trial_folder(folder, number).exists())
        trial_folder(folder, trial).mkdir(parents=True)
    return trial
