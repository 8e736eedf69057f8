"""Judge samplers and pruners by replaying searches over tables of real runs.

    python benchmarks/search_design.py tables     train the tables, or finish them; takes overrides
    python benchmarks/search_design.py samplers --workers 2 16 64
    python benchmarks/search_design.py pruners

A replay uses the product's own search, rounds, pruning and winner rule; only training is replaced, by a table.
An answer is judged by the table's noise-free values, so that a lucky row gains nothing.
"""

import argparse
import heapq
import warnings
from dataclasses import replace

import numpy as np
import optuna
import pandas as pd
from optuna import samplers
from optuna.distributions import FloatDistribution
from search_tables import TABLES, TOP, Table, train, write_files

from dropsweep.config.planning import default_points
from dropsweep.core.columns import column_of
from dropsweep.core.objectives import OBJECTIVES
from dropsweep.core.space import REFERENCE_SEEDS, Space
from dropsweep.core.trial import Record
from dropsweep.core.winner import decide_records
from dropsweep.search.choice import search_with
from dropsweep.search.designs import opening_design
from dropsweep.search.interface import Outcome
from dropsweep.search.pruning import make_pruning
from dropsweep.search.rounds import Rounds
from dropsweep.search.sampled import SampledSearch
from dropsweep.search.samplers import GPThenTPE

GAP = OBJECTIVES["gap"]
OWN_RATES = {"model.dropout0": 0.0, "model.dropout1": 0.2}  # and 0.5 at the others
JITTER = 0.1  # of a trial's time


class StockTPE(SampledSearch):
    """The stock sweeper's sampler, told the gap plus a penalty below the floor."""

    def __init__(self, seed, space, own):
        sampler = samplers.TPESampler(seed=seed, multivariate=False, constant_liar=False)
        super().__init__(sampler, space, GAP, [])

    def _observe_reference(self, decision):
        pass

    def _score(self, outcome):
        return [
            outcome.means["gap"] + 10 * max(0, self.floor.shortfall(outcome.means["test_score"]))
        ], {}


def optuna_gp(seed, space, own):
    return SampledSearch(GPThenTPE(seed), space, GAP, [own, *opening_design(space)])


def default(seed, space, own):
    return search_with(GPThenTPE(seed), space, GAP, [own])


# By name: the search, its points, its pruner, and whether many workers go in rounds.
SEARCHES = {
    "stock": (StockTPE, 30, "none", False),
    "random": (
        lambda seed, space, own: search_with(samplers.RandomSampler(seed), space, GAP, []),
        16,
        "floor",
        False,
    ),
    "optuna_gp": (optuna_gp, 16, "floor", False),
    "default": (default, None, "floor", True),
}


class Replay:
    """One search. Time is counted in whole trials."""

    def __init__(self, table, seed, workers, make, n_points, pruner, has_rounds):
        self.table, self.random, n_points = (
            table,
            np.random.default_rng(seed),
            n_points or default_points(workers),
        )
        self.pruning = make_pruning(pruner, table.tolerance)
        space = Space(
            dict.fromkeys(table.sites, FloatDistribution(0, TOP)), [0], [{}], None, table.sites
        )
        search, rounds = (
            make(seed, space, {site: OWN_RATES.get(site, 0.5) for site in table.sites}),
            Rounds(n_points),
        )
        self.records, self.running, self.unpruned, self.clock, self._decision = (
            [],
            [],
            [],
            0.0,
            None,
        )
        tried, references, ended = set(), REFERENCE_SEEDS, 0
        while ended < n_points:
            is_free = len(self.running) < workers and len(tried) < n_points
            if is_free and references:
                references -= 1
                self._start("reference", dict.fromkeys(table.sites, 0.0), references)
            elif is_free and not (has_rounds and rounds.must_wait(len(tried) - ended)):
                point = search.propose(self.decision, tried)
                tried.add(space.key(point))
                self._start("search", point, 0)
            elif (record := self._end()).phase == "search":
                ended += 1
                search.observe(self.decision, space.point_of(record.row), Outcome.of([record]))

    @property
    def decision(self):
        if self._decision is None:
            self._decision = decide_records(self.records, {}, self.table.rows[0])
        return self._decision

    def _start(self, phase, point, seed):
        number = len(self.records) + len(self.running)
        cells, curve = self.table.train(list(point.values()), self.random)
        cells |= {column_of(site): rate for site, rate in point.items()}
        row = self.table.rows[0] | cells | {"trial": number, "phase": phase, "seed": seed}
        record = Record(row, [{"test_score": score} for score in curve.tolist()])
        rule = (
            self.pruning.rule(number, len(curve), self.decision.floor)
            if phase == "search"
            else None
        )
        if stop := next(
            (epoch for epoch in range(1, len(curve)) if rule and rule(record.history[:epoch])), None
        ):
            self.unpruned.append(row)
            cut = {"state": "pruned", "gap": None, "test_score": curve[stop - 1]}
            record = replace(record, row=row | cut, history=record.history[:stop])
        length = len(record.history) / len(curve) * self.random.uniform(1 - JITTER, 1 + JITTER)
        heapq.heappush(self.running, (self.clock + length, number, record))

    def _end(self):
        self.clock, _, record = heapq.heappop(self.running)
        self.records.append(record)
        self.pruning.observe(record)
        self._decision = None
        return record

    def figures(self):
        decision, table = self.decision, self.table
        answer, lowest = (
            table.truth([point[column_of(site)] for site in table.sites])
            for point in (
                decision.answer,
                decision.answer if decision.best_loss is None else decision.best_loss,
            )
        )
        searched, floor = (
            [record for record in self.records if record.phase == "search"],
            decision.floor,
        )
        return {
            "points": len(searched),
            "gap": 1000 * answer[0],
            "score": 100 * answer[2],
            "floor": 100 * floor.level,
            "best_loss": 1000 * lowest[1],
            "below": np.mean([floor.excludes(record.row["test_score"]) for record in searched]),
            "time": self.clock,
            "epochs": np.mean([len(record.history) for record in searched]) / len(table.curves[0]),
            "discarded": any(
                not floor.excludes(row["test_score"]) and row["gap"] < decision.answer["gap"]
                for row in self.unpruned
            ),
        }


def compare(options):
    if options.what == "samplers":
        searches = {
            f"{name} {points or ''}": (make, points, *rest)
            for name, (make, usual, *rest) in SEARCHES.items()
            if name in options.samplers
            for points in (options.points if name == "default" else [usual])
        }
    else:
        searches = {
            name: (default, 16, name, True) for name in ("none", "floor", "median", "hyperband")
        }
    for name in options.tables:
        table = Table(name)
        runs = pd.DataFrame([
            {"workers": workers, "what": label} | Replay(table, seed, workers, *search).figures()
            for workers in options.workers
            for label, search in searches.items()
            for seed in range(options.seeds)
        ]).groupby(["workers", "what"], sort=False)  # fmt: skip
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
