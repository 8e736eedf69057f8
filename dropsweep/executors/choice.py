"""The executor that a sweep's Hydra config asks for."""

from hydra.types import HydraContext
from joblib import cpu_count
from omegaconf import DictConfig

from dropsweep.executors.interface import Executor
from dropsweep.executors.launcher import HydraJobs, Launcher
from dropsweep.executors.workers import Workers

CLUSTER_JOBS = 10


def executor_for(master: DictConfig, context: HydraContext, n_jobs: int | None) -> Executor:
    """Our own workers, unless the config names a launcher other than Hydra's basic one."""
    launcher = master.hydra.launcher
    if launcher._target_.endswith("BasicLauncher"):
        jobs = HydraJobs(master, context) if _has_job_hooks(master) else None
        return Workers(n_jobs or cpu_count(), jobs)

    slots = n_jobs or _usual_slots(launcher)
    return Launcher(slots, HydraJobs(master, context), has_device=not _is_cluster(launcher))


def _has_job_hooks(master: DictConfig) -> bool:
    """Whether the config asks for something that Hydra does around each of its jobs."""
    job = master.hydra.job
    return bool(master.hydra.callbacks or job.env_set or job.chdir)


def _is_cluster(launcher: DictConfig) -> bool:
    return "slurm" in launcher._target_.lower()


def _usual_slots(launcher: DictConfig) -> int:
    if _is_cluster(launcher):
        return CLUSTER_JOBS
    # The joblib launcher has a number of its own, where -1 stands for every core.
    own_number = launcher.get("n_jobs", 0)
    if own_number > 0:
        return own_number
    return cpu_count()
