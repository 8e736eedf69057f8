"""Trials as Hydra jobs, so that the configured launcher, `hydra.job.env_set` and callbacks apply to each."""

import copy
import io
import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import redirect_stderr
from functools import partial
from typing import Any

from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.types import HydraContext
from omegaconf import DictConfig, open_dict, read_write

from dropsweep.executors.interface import Executor, HydraJob, WorkerLost
from dropsweep.system.processes import exit_with
from dropsweep.system.redaction import describe_error


def in_background(work: Callable[[], Any]) -> Future[Any]:
    """On a thread that does not hold up the exit, as a pool's would."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _task(call: Callable[[], Any], controller: int, _composed: DictConfig) -> Any:
    if os.getppid() == controller:
        exit_with(controller)
    return call()


def _launch(launcher: Any, job: HydraJob, singletons: Any = None) -> Any:
    if singletons:
        Singleton.set_state(singletons)
    try:
        (returned,) = launcher.launch([job.overrides], initial_job_idx=job.number)
    except Exception as error:
        raise WorkerLost(f"the launcher reported {describe_error(error)}") from error
    if returned.status == returned.status.COMPLETED:
        return returned.return_value
    with redirect_stderr(io.StringIO()):  # it prints a line of its own before it raises
        return returned.return_value


class HydraJobs:
    def __init__(self, master: DictConfig, context: HydraContext) -> None:
        self.master = copy.deepcopy(master)
        with read_write(self.master.hydra), open_dict(self.master.hydra):
            # Launchers would set up logging again on every thread. And submitit pickles
            # this config to disk, where no password may go.
            self.master.hydra.hydra_logging = {"version": 1, "root": None}
            self.master.hydra.sweeper.storage = None
            self.master.hydra.overrides.hydra.append("hydra.sweeper.storage=null")
        for name in ("hydra_plugins", "hydra._internal.core_plugins"):
            logging.getLogger(name).setLevel(logging.WARNING)
        # Hydra's singletons and its loader's cache are pickled along with it.
        HydraConfig.instance().set_config(copy.deepcopy(self.master))
        GlobalHydra.instance().clear()
        loader: Any = context.config_loader
        self.context = HydraContext(
            type(loader)(loader.get_search_path()), context.callbacks, context.execution_whitelist
        )

    def wrap(
        self, call: Callable[[], Any], job: HydraJob, for_worker: bool = False
    ) -> Callable[[], Any]:
        """A launcher blocks until its whole batch is done, so each job is a batch of one."""
        task = partial(_task, call, os.getpid())
        launcher = Plugins.instance().instantiate_launcher(
            self.context, task, copy.deepcopy(self.master)
        )
        return partial(_launch, launcher, job, Singleton.get_state() if for_worker else None)


class Launcher(Executor):
    """Launched jobs stop by themselves when they see that the controller's token is gone."""

    def __init__(self, slots: int, jobs: HydraJobs, has_device: bool) -> None:
        self.slots, self.jobs, self.has_device = slots, jobs, has_device

    def submit(
        self, call: Callable[[], Any], slot: int, job: HydraJob | None = None
    ) -> Future[Any]:
        return in_background(self.jobs.wrap(call, job)) if job else super().submit(call, slot)
