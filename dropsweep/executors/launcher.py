"""Trials as Hydra jobs, so that a launcher, `hydra.job.env_set` and callbacks apply to each."""

import copy
import io
import logging
import os
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import redirect_stderr
from functools import partial
from typing import Any

from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.core.utils import JobStatus
from hydra.types import HydraContext
from omegaconf import DictConfig, open_dict, read_write

from dropsweep.executors.background import in_background
from dropsweep.executors.interface import Executor, HydraJob, WorkerLost
from dropsweep.executors.variables import pinning_overrides, variables_in_force
from dropsweep.system.processes import exit_with
from dropsweep.system.redaction import describe_error

_LAUNCHERS_LOGGERS = ("hydra_plugins", "hydra._internal.core_plugins")


class HydraJobs:
    """Turns a call into one that has the sweep's launcher run it as a Hydra job."""

    def __init__(self, master: DictConfig, context: HydraContext) -> None:
        self.master = _config_for_jobs(master)
        self.variables = variables_in_force(master.hydra)
        for name in _LAUNCHERS_LOGGERS:
            logging.getLogger(name).setLevel(logging.WARNING)
        # Hydra's singletons and its loader's cache are pickled along with a job, and they too hold
        # the storage URL. So they are replaced.
        HydraConfig.instance().set_config(copy.deepcopy(self.master))
        GlobalHydra.instance().clear()
        self.context = _with_new_loader(context)

    def wrap(
        self, call: Callable[[], Any], job: HydraJob, for_worker: bool = False
    ) -> Callable[[], Any]:
        """A call that launches `call` as a job, waits for it, and returns its value.

        A launcher blocks until its whole batch is done, so each job is a batch of one.
        `for_worker` is for a launch from one of our workers, where Hydra has not been set up.
        """
        task = partial(_task, call, os.getpid())
        config = copy.deepcopy(self.master)
        launcher = Plugins.instance().instantiate_launcher(self.context, task, config)
        singletons = Singleton.get_state() if for_worker else None
        return partial(_launch, launcher, job, singletons)


class Launcher(Executor):
    """Runs trials through a Hydra launcher, and any other call in this process.

    There is nothing to close: jobs stop by themselves when the controller's token is gone.
    """

    def __init__(self, slots: int, jobs: HydraJobs, has_device: bool) -> None:
        self.slots = slots
        self.jobs = jobs
        self.has_device = has_device

    def submit(
        self, call: Callable[[], Any], slot: int, job: HydraJob | None = None
    ) -> Future[Any]:
        if job is None:
            return super().submit(call, slot)
        return in_background(self.jobs.wrap(call, job))


def _config_for_jobs(master: DictConfig) -> DictConfig:
    config = copy.deepcopy(master)
    hydra = config.hydra
    with read_write(hydra), open_dict(hydra):
        # A launcher would otherwise set up logging again on every thread.
        hydra.hydra_logging = {"version": 1, "root": None}
        # Submitit pickles this config to disk, where no password may go.
        hydra.sweeper.storage = None
        hydra.overrides.hydra.append("hydra.sweeper.storage=null")
        hydra.overrides.hydra.extend(pinning_overrides(hydra))
    return config


def _with_new_loader(context: HydraContext) -> HydraContext:
    loader: Any = context.config_loader
    new_loader = type(loader)(loader.get_search_path())
    return HydraContext(new_loader, context.callbacks, context.execution_whitelist)


def _task(call: Callable[[], Any], controller: int, _composed: DictConfig) -> Any:
    """Hydra's task function for one job. The call already holds its own config."""
    if os.getppid() == controller:
        exit_with(controller)
    return call()


def _launch(launcher: Any, job: HydraJob, singletons: Any) -> Any:
    if singletons:
        Singleton.set_state(singletons)
    try:
        (returned,) = launcher.launch([job.overrides], initial_job_idx=job.number)
    except Exception as error:
        raise WorkerLost(f"the launcher reported {describe_error(error)}") from error
    if returned.status == JobStatus.COMPLETED:
        return returned.return_value
    # Reading the value of a failed job raises its error, after printing a line of Hydra's own.
    with redirect_stderr(io.StringIO()):
        return returned.return_value
