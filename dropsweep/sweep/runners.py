"""Where jobs run: on our own long-lived workers, or through a Hydra launcher. Either way, one job a free slot."""

import copy
import importlib
import logging
import os
import signal
import threading
import time
from concurrent.futures import Future
from functools import partial
from typing import Any

import loky
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import JobStatus
from hydra.types import HydraContext
from omegaconf import DictConfig, open_dict, read_write

from dropsweep.imports import importing
from dropsweep.jobs.job import Finished, Job

WORKERS_A_GPU = 2
CLUSTER_JOBS = 10
_WORKER_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # loky would take loaded data for a leak, and restart the worker
}


class WorkerLost(Exception):
    """The process or cluster job that was given a trial ended without a result."""


def _call(module: str, function: str, *arguments: Any) -> Any:
    """Lets the controller name a function whose module would make it import torch."""
    with importing():
        loaded = importlib.import_module(module)
    return getattr(loaded, function)(*arguments)


def _exit_with(parent: int) -> None:
    """Even kill -9 of the controller must leave no worker behind."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if not any(thread.name == "exit-with-parent" for thread in threading.enumerate()):
        threading.Thread(target=watch, name="exit-with-parent", daemon=True).start()


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the controller decides
    _exit_with(parent)


class Workers:
    """A process a slot, each in a pool of its own so that one's death touches no other trial."""

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self.pools = {slot: self._new_pool() for slot in range(slots)}
        for pool in self.pools.values():
            pool.submit(_call, "dropsweep.training.device", "configure_torch")  # import while we get ready

    def _new_pool(self) -> Any:
        return loky.ProcessPoolExecutor(1, initializer=_start_worker, initargs=(os.getpid(),), env=_WORKER_ENVIRONMENT)

    def _submit(self, slot: int, *call: Any) -> Future[Any]:
        try:
            return self.pools[slot].submit(_call, *call)
        except loky.BrokenProcessPool:
            self.pools[slot] = self._new_pool()
            return self.pools[slot].submit(_call, *call)

    def preflight(self, *arguments: Any) -> Any:
        """On every worker, which has them all load the kernels before the first trial is waiting for it."""
        futures = [self._submit(slot, "dropsweep.jobs.model", "preflight", *arguments) for slot in self.pools]
        return self.result(futures[0])

    def shrink(self, slots: int) -> None:
        while self.slots > slots:
            self.slots -= 1
            self.pools.pop(self.slots).shutdown(kill_workers=True)

    def submit(self, job: Job, slot: int) -> Future[Finished | None]:
        return self._submit(slot, "dropsweep.jobs.execute", "execute", job, slot)

    def result(self, future: Future[Any]) -> Any:
        try:
            return future.result()
        except loky.BrokenProcessPool as error:
            codes = str(error).partition("{")[2].partition("}")[0]
            raise WorkerLost(
                f"the worker was killed or crashed ({codes or 'no exit code'}); it may have run out of memory"
            ) from error

    def close(self) -> None:
        self.shrink(0)


def _is_cluster(launcher: DictConfig) -> bool:
    return "slurm" in launcher._target_.lower()


def _launched(job: Job, slot: int, controller: int, _composed: DictConfig) -> Finished | None:
    if os.getppid() == controller:
        _exit_with(controller)
    return _call("dropsweep.jobs.execute", "execute", job, slot)


class Launched:
    """A launcher blocks until its whole batch is done, so each job is a batch of one on a thread of its own."""

    def __init__(self, slots: int, master: DictConfig, context: HydraContext, overrides: list[str]) -> None:
        self.slots, self.overrides = slots, overrides
        self.is_cluster = _is_cluster(master.hydra.launcher)
        self.master = copy.deepcopy(master)
        with read_write(self.master.hydra), open_dict(self.master.hydra):
            # Launchers would set up logging again on every thread. And submitit pickles
            # this config to disk, where no password may go.
            self.master.hydra.hydra_logging = {"version": 1, "root": None}
            self.master.hydra.sweeper.storage = None
            self.master.hydra.overrides.hydra.append("hydra.sweeper.storage=null")
        logging.getLogger("hydra_plugins").setLevel(logging.WARNING)
        # Hydra's singletons and its loader's cache are pickled along with it.
        HydraConfig.instance().set_config(copy.deepcopy(self.master))
        GlobalHydra.instance().clear()
        loader: Any = context.config_loader
        self.context = HydraContext(
            type(loader)(loader.get_search_path()), context.callbacks, context.execution_whitelist
        )

    def preflight(self, *arguments: Any) -> Any:
        return _call("dropsweep.jobs.model", "preflight", *arguments, not self.is_cluster)

    def shrink(self, slots: int) -> None:
        self.slots = min(self.slots, slots)

    def submit(self, job: Job, slot: int) -> Future[Finished | None]:
        task = partial(_launched, job, slot, os.getpid())
        launcher = Plugins.instance().instantiate_launcher(self.context, task, copy.deepcopy(self.master))
        future: Future[Finished | None] = Future()

        def launch() -> None:
            try:
                (returned,) = launcher.launch([self.overrides], initial_job_idx=job.trial)
            except Exception as error:
                future.set_exception(WorkerLost(f"the launcher reported {type(error).__name__}: {error}"))
            else:
                # The public `return_value` prints a line of its own before it raises.
                deliver = future.set_result if returned.status == JobStatus.COMPLETED else future.set_exception
                deliver(returned._return_value)

        threading.Thread(target=launch, daemon=True).start()
        return future

    def result(self, future: Future[Any]) -> Any:
        return future.result()

    def close(self) -> None:
        """Launched jobs stop by themselves when they see that the controller's token is gone."""


Runner = Workers | Launched


def make_runner(
    master: DictConfig, context: HydraContext, n_jobs: int | None, most: int, overrides: list[str]
) -> Runner:
    launcher = master.hydra.launcher
    if launcher._target_.endswith("BasicLauncher"):
        return Workers(min(most, n_jobs or loky.cpu_count()))
    usual = CLUSTER_JOBS if _is_cluster(launcher) else max(launcher.get("n_jobs", 0), 0) or loky.cpu_count()
    return Launched(n_jobs or usual, master, context, overrides)
