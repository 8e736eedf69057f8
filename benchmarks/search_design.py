"""Judge samplers and pruners by replaying searches over tables of real runs.

    python benchmarks/search_design.py tables     train the tables, or finish them; takes overrides
    python benchmarks/search_design.py samplers --workers 2 16 64
    python benchmarks/search_design.py pruners

A replay uses the product's own planner, search, pruning and winner rule. Only training is
replaced, by a table. An answer is judged by the table's noise-free values, so that a lucky row
gains nothing.
"""

import argparse
import heapq
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
import optuna
import pandas as pd
from optuna import samplers
from optuna.distributions import FloatDistribution
from search_tables import TABLES, TOP, Table, train, write_files

from dropsweep.config.sizing import default_points
from dropsweep.core.measures import Metrics
from dropsweep.core.objectives import SMALLEST_GAP
from dropsweep.core.setting import Point, Setting
from dropsweep.core.space import Space
from dropsweep.core.trial import EpochRecord, Phase, Record, State
from dropsweep.planner.dispatcher import Dispatcher
from dropsweep.planner.history import History
from dropsweep.planner.plan import Plan
from dropsweep.search.choice import search_with
from dropsweep.search.designs import opening_design
from dropsweep.search.pruning import make_pruning
from dropsweep.search.sampled import Feedback, SampledSearch
from dropsweep.search.samplers import GPThenTPE

OWN_RATES = {"model.dropout0": 0.0, "model.dropout1": 0.2}
OTHER_OWN_RATE = 0.5
JITTER = 0.1  # of a trial's time


class NeverWaiting:
    """A search that starts a point on every free worker, and does not go in rounds."""

    learns = False

    def __init__(self, search):
        self.propose = search.propose


class StockTPE(SampledSearch):
    """The stock sweeper's sampler, told the gap plus a penalty below the floor."""

    def tell_of_reference(self, decision):
        pass

    def feedback(self, outcome):
        shortfall = self.scoring.floor.shortfall(outcome.metrics.test_score)
        return Feedback([outcome.metrics.gap + 10 * max(0, shortfall)], constraints={})


def stock_search(seed, space, own):
    sampler = samplers.TPESampler(seed=seed, multivariate=False, constant_liar=False)
    return NeverWaiting(StockTPE(sampler, space, SMALLEST_GAP, opening=[]))


def random_search(seed, space, own):
    return search_with(samplers.RandomSampler(seed), space, SMALLEST_GAP, opening=[])


def optuna_gp_search(seed, space, own):
    opening = [own, *opening_design(space)]
    return NeverWaiting(SampledSearch(GPThenTPE(seed), space, SMALLEST_GAP, opening))


def default_search(seed, space, own):
    return search_with(GPThenTPE(seed), space, SMALLEST_GAP, opening=[own])


@dataclass(frozen=True)
class Contender:
    make_search: Callable
    n_points: int | None  # None: until the answer settles, or as many as the workers call for
    pruner: str = "floor"


SEARCHES = {
    "stock": Contender(stock_search, 30, pruner="none"),
    "random": Contender(random_search, 16),
    "optuna_gp": Contender(optuna_gp_search, 16),
    "default": Contender(default_search, None),
}


@dataclass(frozen=True, order=True)
class Running:
    end_time: float
    record: Record = field(compare=False)


class Replay:
    """One search. Time is counted in whole trials."""

    def __init__(self, table, seed, workers, contender):
        self.table = table
        self.workers = workers
        self.random = np.random.default_rng(seed)
        self.pruning = make_pruning(contender.pruner, table.rule.tolerance)
        self.clock = 0.0
        self.running = []
        self.pruned_metrics = []  # what the pruned trials would have ended with

        keys = table.site_keys
        space = Space(dict.fromkeys(keys, FloatDistribution(0, TOP)), site_keys=keys, seeds=[0])
        own = Point({key: OWN_RATES.get(key, OTHER_OWN_RATE) for key in keys})
        search = contender.make_search(seed, space, own)
        plan = Plan(
            n_points=contender.n_points or default_points(workers),
            search_seeds=space.seeds,
            looks=(),
            baselines=[Setting(dict.fromkeys(keys, 0.0))],
            saves_models=False,
            may_stop_early=contender.n_points is None,
        )
        self.history = History(space, table.rule)
        self.dispatcher = Dispatcher(plan, self.history, lambda _: search, setting_at=Setting)

    def run(self):
        while not self.dispatcher.agenda().is_search_over:
            has_free_worker = len(self.running) < self.workers
            trial = self.dispatcher.start_next() if has_free_worker else None
            if trial is None:
                self._end_earliest()
            else:
                self._start(trial)
        return self._figures()

    def _start(self, trial):
        run = self.table.train(self.table.rates_of(trial.setting), self.random)
        curve = []
        for number, score in enumerate(run.scores.tolist(), start=1):
            curve.append(EpochRecord(number, Metrics(test_score=score)))
        record = Record(
            sweep="replay",
            number=len(self.history.started),
            phase=trial.phase,
            state=State.COMPLETE,
            seed=trial.seed,
            values=trial.setting,
            metrics=run.metrics,
            curve=curve,
        )
        if trial.phase == Phase.SEARCH:
            record = self._after_pruning(record)
        duration = len(record.curve) / len(curve) * self.random.uniform(1 - JITTER, 1 + JITTER)
        heapq.heappush(self.running, Running(self.clock + duration, record))

    def _after_pruning(self, record):
        n_epochs = len(record.curve)
        stops = self.pruning.rule(record.number, n_epochs, self.history.decision.floor)
        if stops is None:
            return record
        for n_done in range(1, n_epochs):
            so_far = record.curve[:n_done]
            if stops(so_far):
                self.pruned_metrics.append(record.metrics)
                last = replace(so_far[-1].metrics, test_loss=record.metrics.test_loss)
                return replace(record, state=State.PRUNED, metrics=last, curve=so_far)
        return record

    def _end_earliest(self):
        ended = heapq.heappop(self.running)
        self.clock = ended.end_time
        self.history.add(ended.record)
        self.history.end(ended.record.trial)
        self.pruning.observe(ended.record)

    def _truth_of(self, summary):
        return self.table.truth(self.table.rates_of(summary.setting))

    def _figures(self):
        decision = self.history.decision
        floor = decision.floor
        answer = self._truth_of(decision.answer)
        lowest_loss = self._truth_of(decision.best_loss or decision.answer)
        searched = decision.records_in(Phase.SEARCH)
        eligible = [each for each in self.pruned_metrics if not floor.excludes(each.test_score)]
        mean_epochs = np.mean([len(record.curve) for record in searched])
        return {
            "points": len(searched),
            "gap": 1000 * answer.gap,
            "score": 100 * answer.test_score,
            "floor": 100 * floor.level,
            "best_loss": 1000 * lowest_loss.finished_test_loss,
            "below": np.mean([floor.excludes(record.metrics.test_score) for record in searched]),
            "time": self.clock,
            "epochs": mean_epochs / len(self.table.curves[0]),
            "discarded": any(each.gap < decision.answer.metrics.gap for each in eligible),
        }


def contenders_for(options):
    if options.what == "pruners":
        pruners = ("none", "floor", "median", "hyperband")
        return {name: Contender(default_search, 16, pruner=name) for name in pruners}

    contenders = {}
    for name in options.samplers:
        usual = SEARCHES[name]
        sizes = options.points if name == "default" else [usual.n_points]
        for n_points in sizes:
            contenders[f"{name} {n_points or ''}"] = replace(usual, n_points=n_points)
    return contenders


def compare(options):
    contenders = contenders_for(options)
    for name in options.tables:
        table = Table(name)
        rows = []
        for workers, label, seed in product(options.workers, contenders, range(options.seeds)):
            figures = Replay(table, seed, workers, contenders[label]).run()
            rows.append({"workers": workers, "what": label, **figures})
        runs = pd.DataFrame(rows).groupby(["workers", "what"], sort=False)
        errors = runs[["gap", "score", "best_loss"]].sem().add_prefix("+-")
        print(f"\n{name}: gap and best_loss x1000; below is the share of points under the floor")
        print(runs.mean().join(errors).round(2).to_string(), flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["tables", "samplers", "pruners"])
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--tables", nargs="+", choices=list(TABLES), default=list(TABLES))
    parser.add_argument("--samplers", nargs="+", choices=list(SEARCHES), default=list(SEARCHES))
    parser.add_argument("--workers", nargs="+", type=int, default=[2])
    parser.add_argument(
        "--points", nargs="+", type=int, default=[0], help="of the default sampler; 0: its own"
    )
    parser.add_argument("--seeds", type=int, default=24)
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)
    if options.what == "tables":
        write_files()
        for name in options.tables:
            train(name, options.overrides)
    else:
        compare(options)


if __name__ == "__main__":
    main()
