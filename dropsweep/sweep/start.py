"""The quick part of a sweep's start: check the plan, lock the folder and start the workers."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import optuna
from filelock import FileLock, Timeout
from hydra.types import HydraContext
from omegaconf import DictConfig

from dropsweep.errors import DropsweepError
from dropsweep.imports import importing
from dropsweep.jobs import setup
from dropsweep.sweep.composer import as_overrides
from dropsweep.sweep.plan import make_plan
from dropsweep.sweep.runners import make_runner


def run(master: DictConfig, context: HydraContext, arguments: list[str]) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)
    plan = make_plan(master, context.config_loader, arguments)
    folder = Path(master.hydra.sweep.dir).absolute()
    setup.open_folder(folder, "sweep")
    most_at_once = plan.n_trials + (3 + 2 * plan.config.confirm.seeds) * len(plan.space.conditions)
    groups = {
        key: value for key, value in (plan.space.conditions[0] | plan.reference).items() if plan.composer.is_group(key)
    }
    overrides = plan.composer.fixed + as_overrides(groups)
    with _locked(folder), closing(make_runner(master, context, plan.options.n_jobs, most_at_once, overrides)) as runner:
        # Imported only now, so that a config error is quick and the workers start meanwhile.
        with importing():
            from dropsweep.report.conclusion import conclude
            from dropsweep.sweep.search import search

        search(plan, runner, folder)
    conclude(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The operating system drops this lock however the process ends, so it is never stale."""
    lock = FileLock(folder / ".sweep.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout as error:
        raise DropsweepError(
            f"Another sweep is running in {folder}. Wait for it, or choose another hydra.sweep.dir."
        ) from error
    try:
        yield
    finally:
        lock.release()
