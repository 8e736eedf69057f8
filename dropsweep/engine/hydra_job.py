"""The engine for one config that Hydra has composed: a single run, or one job of a stock sweeper."""

from functools import partial
from typing import Any

from omegaconf import DictConfig

from dropsweep.config.spec import spec_of_job
from dropsweep.core.columns import is_condition
from dropsweep.core.objectives import OBJECTIVES, WORST
from dropsweep.core.space import reference_seeds
from dropsweep.core.trial import Phase, Record, State, Trial
from dropsweep.core.values import ran_under
from dropsweep.core.winner import Decision, decide_records
from dropsweep.engine.loop import Engine
from dropsweep.engine.opening import begin, open_run
from dropsweep.engine.progress import Progress, show_epoch
from dropsweep.engine.run import Run, rule_cells
from dropsweep.engine.schedule import Schedule
from dropsweep.errors import DropsweepError
from dropsweep.executors.interface import Executor
from dropsweep.storage.folder import Folder
from dropsweep.storage.manifest import Kind
from dropsweep.system.terminal import show


def _open(composed: DictConfig, hydra_config: Any, folder: Folder, kind: Kind) -> Run:
    run = open_run(spec_of_job(composed, hydra_config), folder, kind, Executor())
    begin(run)
    return run


def _train(run: Run, trials: list[Trial], **options: Any) -> Record:
    schedule = Schedule(run.conditions[0], trials)
    Engine(run, [schedule], Executor(), run.folder.records(), Progress(), **options).finish()
    return schedule.records[-1]


def single_run(composed: DictConfig, hydra_config: Any, folder: Folder) -> Record:
    run = _open(composed, hydra_config, folder, Kind.SINGLE)
    config = run.conditions[0].config
    if config.sweep.pairs:
        show("This is one run. Add -m to run each of sweep.pairs.")
    return _train(
        run,
        [Trial(Phase.SINGLE, {}, config.seed)],
        on_epoch=partial(show_epoch, config.objective.score),
    )


def stock_job(composed: DictConfig, hydra_config: Any, folder: Folder) -> float | list[float]:
    """For the stock Optuna sweeper, the floor is applied to the value that is returned."""
    run = _open(composed, hydra_config, folder, Kind.STOCK)
    seed, objective = run.spec.config.seed, OBJECTIVES[run.manifest.objective]
    is_guarded = objective.is_guarded and hydra_config.runtime.choices["hydra/sweeper"] == "optuna"
    if is_guarded:
        with folder.lock("reference"):
            if not (_decision(run).rows["phase"] == Phase.REFERENCE).any():
                point = run.spec.without_dropout({})
                _train(
                    run, [Trial(Phase.REFERENCE, point, each) for each in reference_seeds([seed])]
                )
    record = _train(run, [Trial(Phase.SEARCH, {}, seed)])
    if record.state == State.FAILED:
        raise DropsweepError(f"Trial {record.number} failed: {record.row['error']}")
    decision = _decision(run)
    values = decision.objective.values(record.row if record.state == State.COMPLETE else WORST)
    if is_guarded and decision.objective.is_guarded and record.state == State.COMPLETE:
        return decision.floor.guarded_gap(
            values[0], record.row["test_score"], decision.reference_gap
        )
    return values if len(values) > 1 else values[0]


def _decision(run: Run) -> Decision:
    """The rule on the rows so far that share the job's condition."""
    condition = {key: cell for key, cell in run.labels.items() if is_condition(key)}
    records = [record for record in run.folder.records() if ran_under(record.row, condition)]
    return decide_records(records, {}, rule_cells(run.conditions[0].config))
