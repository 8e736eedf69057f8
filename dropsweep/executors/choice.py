"""The executor that a sweep's Hydra config asks for."""

from hydra.types import HydraContext
from joblib import cpu_count
from omegaconf import DictConfig

from dropsweep.executors.interface import Executor
from dropsweep.executors.launcher import HydraJobs, Launcher
from dropsweep.executors.workers import Workers

CLUSTER_JOBS = 10


def executor_for(master: DictConfig, context: HydraContext, n_jobs: int | None) -> Executor:
    launcher, job = master.hydra.launcher, master.hydra.job
    if launcher._target_.endswith("BasicLauncher"):
        has_hooks = master.hydra.callbacks or job.env_set or job.chdir
        return Workers(n_jobs or cpu_count(), HydraJobs(master, context) if has_hooks else None)
    is_cluster = "slurm" in launcher._target_.lower()
    usual = CLUSTER_JOBS if is_cluster else max(launcher.get("n_jobs", 0), 0) or cpu_count()
    return Launcher(n_jobs or usual, HydraJobs(master, context), has_device=not is_cluster)
