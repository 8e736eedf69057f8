"""The engine for one config that Hydra has composed: a single run, or a stock sweeper's job."""

from collections.abc import Callable
from functools import partial
from typing import Any

from omegaconf import DictConfig

from dropsweep.config.command import COMMAND_NAME
from dropsweep.config.spec import spec_of_job
from dropsweep.core.decision import Decision
from dropsweep.core.objectives import WORST
from dropsweep.core.setting import Condition, Point, is_condition
from dropsweep.core.trial import EpochRecord, Phase, State, Trial
from dropsweep.core.winner import decide
from dropsweep.engine.job import JobResult
from dropsweep.engine.loop import Engine
from dropsweep.engine.opening import begin, open_run
from dropsweep.engine.progress import Progress, show_epoch
from dropsweep.engine.rivals import PendingRivals
from dropsweep.engine.run import Run
from dropsweep.engine.schedule import Schedule
from dropsweep.errors import DropsweepError
from dropsweep.executors.interface import Executor
from dropsweep.planner.plan import further_reference_seeds
from dropsweep.storage import layout
from dropsweep.storage.folder import Folder
from dropsweep.storage.manifest import Kind, load_manifest
from dropsweep.system.terminal import show


def single_run(composed: DictConfig, hydra_config: Any, folder: Folder) -> JobResult:
    run = _open(composed, hydra_config, folder, Kind.SINGLE)
    (setup,) = run.setups
    if setup.config.sweep.pairs:
        show("This is one run. Add -m to run each of sweep.pairs.")
    trial = Trial(Phase.SINGLE, setup.setting_at(Point()), setup.config.seed)
    (result,) = _train(run, [trial], on_epoch=partial(show_epoch, setup.rule.score))
    if result.record.is_complete:
        _score_rivals(run, trial.seed)
    return result


def _score_rivals(run: Run, seed: int) -> None:
    rivals = PendingRivals()
    rivals.start(run, Executor(), seed)
    rivals.wait()
    with run.folder.lock():
        manifest = load_manifest(run.folder.path)
        if manifest:
            rivals.note_in(manifest)
            manifest.save(run.folder.path)


def stock_job(composed: DictConfig, hydra_config: Any, folder: Folder) -> float | list[float]:
    """Returns what the sweeper is to optimise. For the stock Optuna sweeper, it heeds the floor."""
    run = _open(composed, hydra_config, folder, Kind.STOCK)
    (setup,) = run.setups
    is_optimised = hydra_config.runtime.choices["hydra/sweeper"] == "optuna"
    needs_floor = is_optimised and setup.rule.objective.is_guarded
    if needs_floor:
        _train_reference_once(run)

    trial = Trial(Phase.SEARCH, setup.setting_at(Point()), setup.config.seed)
    (result,) = _train(run, [trial])
    record = result.record
    if record.state == State.FAILED:
        raise DropsweepError(f"Trial {record.number} failed: {record.error}")

    decision = _decision(run)
    metrics = record.metrics if record.is_complete else WORST
    if decision.objective.is_front:
        return decision.objective.values(metrics)
    if needs_floor and decision.objective.is_guarded and record.is_complete:
        return decision.floor.guarded_gap(metrics.gap, metrics.test_score, decision.reference_gap)
    return float(metrics[decision.objective.ranking])


def _open(composed: DictConfig, hydra_config: Any, folder: Folder, kind: Kind) -> Run:
    if kind == Kind.STOCK and COMMAND_NAME in composed.trainer:
        raise DropsweepError(
            "Only dropsweep's own sweeper takes a command. Leave out hydra/sweeper."
        )
    run = open_run(spec_of_job(composed, hydra_config), folder, kind, Executor())
    begin(run)
    return run


def _train(
    run: Run, trials: list[Trial], on_epoch: Callable[[EpochRecord], None] | None = None
) -> list[JobResult]:
    (setup,) = run.setups
    engine = Engine(
        run,
        schedules=[Schedule(setup, trials)],
        executor=Executor(),
        earlier_records=run.folder.records(),
        progress=Progress(),
        on_epoch=on_epoch,
    )
    engine.finish()
    return engine.results


def _train_reference_once(run: Run) -> None:
    """The first job trains it, and the others wait."""
    (setup,) = run.setups
    with run.folder.lock(layout.REFERENCE_LOCK):
        if _decision(run).records_in(Phase.REFERENCE):
            return
        setting = setup.reference_at(Point())
        seeds = [setup.config.seed, *further_reference_seeds([setup.config.seed])]
        _train(run, [Trial(Phase.REFERENCE, setting, seed) for seed in seeds])


def _decision(run: Run) -> Decision:
    """The winner rule on the rows so far that share the job's condition."""
    (setup,) = run.setups
    condition = Condition({key: text for key, text in setup.labels.items() if is_condition(key)})
    records = [record for record in run.folder.records() if condition.is_part_of(record.values)]
    return decide(records, setup.rule)
