"""One job of Hydra's basic or Optuna sweeper. For the latter it applies the floor to the value that it returns."""

from pathlib import Path
from typing import Any

from filelock import FileLock
from omegaconf import DictConfig

from dropsweep.errors import DropsweepError
from dropsweep.jobs.job import Job, reference_seeds
from dropsweep.jobs.standalone import run_job, start
from dropsweep.results.columns import RESULTS_FILE, is_condition
from dropsweep.results.load import read_table
from dropsweep.results.objectives import OBJECTIVES, guarded_gap
from dropsweep.results.rule import Decision, decide


def stock_job(composed: DictConfig, hydra_config: Any) -> float | list[float]:
    folder = Path(hydra_config.runtime.cwd, hydra_config.sweep.dir)
    make_job = start(composed, hydra_config, folder, "stock")
    job = make_job("search", None)
    objective = job.config.objective.name
    guarded = objective == "gap" and hydra_config.runtime.choices["hydra/sweeper"] == "optuna"
    if guarded:
        with FileLock(folder / ".reference.lock"):
            if (decision := _decision(job)) is None or not (decision.rows["phase"] == "reference").any():
                for seed in reference_seeds([job.config.seed]):
                    run_job(make_job("reference", seed))
    row = run_job(job).row
    if row["state"] == "failed":
        raise DropsweepError(f"Trial {job.trial} failed: {row['error']}")
    values = OBJECTIVES[objective].values(row if row["state"] == "complete" else None)
    if guarded and row["state"] == "complete" and (decision := _decision(job)):
        return guarded_gap(row["gap"], row["test_acc"], decision.floor, decision.reference_gap)
    return values if len(values) > 1 else values[0]


def _decision(job: Job) -> Decision | None:
    """The rule on the rows so far that share the job's condition."""
    if not (job.folder / RESULTS_FILE).exists():
        return None
    rows = read_table(job.folder / RESULTS_FILE, keys_as_text=True)
    for key in filter(is_condition, job.labels):
        rows = rows[rows[key] == job.labels[key]]
    return next(iter(decide(rows, job.config.objective.tolerance or 0.0)), None)
