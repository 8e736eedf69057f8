"""The real planner and a real search on made-up outcomes, with no engine, files or training."""

from dataclasses import replace

from known_truths import record_of
from optuna.distributions import FloatDistribution

from dropsweep.core.rule import WinnerRule
from dropsweep.core.setting import Setting
from dropsweep.core.space import Space
from dropsweep.core.trial import Phase
from dropsweep.planner.dispatcher import Dispatcher
from dropsweep.planner.history import History
from dropsweep.planner.plan import REFERENCE_SEEDS, Plan


def space_of(n_sites, high=0.9):
    keys = [f"model.dropout{index}" for index in range(n_sites)]
    return Space(dict.fromkeys(keys, FloatDistribution(0, high)), site_keys=keys, seeds=[0])


def run_search(search, space, n_points, train, workers=1, rule=None, may_stop_early=False):
    """The history at the end. `train` is given a list of rates.

    Trials end in batches, of which the first is the reference's.
    """
    history = History(space, rule or WinnerRule())
    reference = Setting(dict.fromkeys(space.site_keys, 0.0))
    plan = Plan(n_points, space.seeds, looks=(), baselines=[reference], saves_models=False)
    plan = replace(plan, may_stop_early=may_stop_early)
    dispatcher = Dispatcher(plan, history, make_search=lambda _: search, setting_at=Setting)

    def finish(batch):
        for trial in batch:
            result = train(list(trial.setting.values()))
            history.add(record_of(trial, len(history.records), result))
            history.end(trial)

    finish(_start_batch(dispatcher, REFERENCE_SEEDS))
    while batch := _start_batch(dispatcher, workers):
        finish(batch)
    return history


def _start_batch(dispatcher, workers):
    batch = []
    while len(batch) < workers and (trial := dispatcher.start_next()):
        batch.append(trial)
    return batch


def searched_rates(history):
    """A list of rates for each search trial, in order."""
    records = history.decision.records_in(Phase.SEARCH)
    return [list(record.setting.values()) for record in records]
