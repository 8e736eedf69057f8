"""Choose the sampler and judge the pruners by replaying searches over tables of real runs.

    python benchmarks/search_design.py tables     train the tables, or finish them
    python benchmarks/search_design.py samplers
    python benchmarks/search_design.py pruners

A replay uses the product's own steering, pruning and winner rule. Training is replaced by a look-up of the
nearest row, and two trials are in flight at a time.
"""

import argparse
import warnings
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
from optuna import samplers
from optuna.distributions import FloatDistribution

import dropsweep
from dropsweep.results.rule import decide
from dropsweep.sweep.pruning import make_pruning
from dropsweep.sweep.space import RATE_KEYS, Space
from dropsweep.sweep.steering import Steering

HOME = Path("outputs/benchmarks/tables")
GRID = ["sweep=grid", *(f"{key}=range(0,0.901,0.075)" for key in RATE_KEYS)]
TABLES = {
    "fashion_mnist": [*GRID, "data.holdout=0"],
    "quickstart": [*GRID, "experiment=quickstart"],
    "quickstart_adam": [*GRID, "experiment=quickstart", "optimizer=adam", "epochs=30", "seed=1"],
}
SPACE = Space({key: FloatDistribution(0, 0.9) for key in RATE_KEYS}, [0], [{}], None)
IN_FLIGHT = 2


class Table:
    def __init__(self, name):
        self.results = dropsweep.load_results(HOME / name)
        self.curves = dropsweep.load_history(HOME / name).groupby("trial")["test_acc"].apply(list).to_dict()
        self.references = self.results[self.results["phase"] == "reference"].to_dict("records")
        self.rows = self.results[self.results["phase"] == "search"].to_dict("records")
        self.rates = np.array([[row["dropout1"], row["dropout2"]] for row in self.rows])
        self.epochs = self.references[0]["epochs_run"]

    def nearest(self, point):
        return self.rows[np.square(self.rates - [point[key] for key in RATE_KEYS]).sum(axis=1).argmin()]


@dataclass
class Replay:
    gaps: list  # of the answer, after each trial
    epochs: int
    pruned: list  # the rows that the pruned trials would have ended with
    decision: object


def replay(table, sampler, n_trials, pruner="none", constrained=True, design=True):
    steering, pruning = Steering(sampler, SPACE, "gap"), make_pruning(pruner, table.epochs)
    steering.constrained &= constrained
    if not design:
        steering.design.clear()
    rows, seen, running, outcome = list(table.references), set(), deque(), Replay([], 0, [], None)
    for row in rows:
        pruning.observe(row["trial"], table.curves[row["trial"]], True)
    (decision,) = decide(pd.DataFrame(rows))
    while len(outcome.gaps) < n_trials:
        while len(running) < IN_FLIGHT and len(seen) < n_trials:
            steering.move_floor(decision.floor, decision.reference_gap)
            point = steering.propose(lambda key: key not in seen)
            seen.add(SPACE.key(point))
            number = len(table.references) + len(seen)
            running.append((number, point, pruning.rule(number, table.epochs, decision.floor)))
        number, point, rule = running.popleft()
        row = table.nearest(point)
        curve = table.curves[row["trial"]]
        row = row | {"trial": number, "dropout1": point[RATE_KEYS[0]], "dropout2": point[RATE_KEYS[1]]}
        stop = next((epoch for epoch in range(1, len(curve)) if rule and rule(curve[:epoch])), None)
        if stop:
            outcome.pruned.append(row)
            row = row | {"state": "pruned", "gap": None, "test_acc": curve[stop - 1]}
        rows.append(row)
        outcome.epochs += stop or len(curve)
        pruning.observe(number, curve[:stop], row["state"] == "complete")
        steering.observe(point, None if row["state"] == "diverged" else row)
        (decision,) = decide(pd.DataFrame(rows))
        outcome.gaps.append(decision.answer["gap"])
    outcome.decision = decision
    return outcome


def compare_samplers(tables, seeds):
    def tpe(startup, multivariate=True):
        return lambda seed: samplers.TPESampler(
            seed=seed, n_startup_trials=startup, multivariate=multivariate, constant_liar=multivariate
        )

    plain = {"design": False}
    candidates = {
        "stock TPE, penalty": (tpe(10, False), plain | {"constrained": False}),
        "random": (samplers.RandomSampler, plain),
        "Sobol": (lambda seed: samplers.QMCSampler(scramble=True, seed=seed), plain),
        "TPE, constraint, 4 random first": (tpe(4), plain),
        "GP, constraint, 4 random first": (lambda seed: samplers.GPSampler(seed=seed, n_startup_trials=4), plain),
        "TPE, constraint, start-up design": (tpe(4), {}),
        "GP, constraint, start-up design": (lambda seed: samplers.GPSampler(seed=seed, n_startup_trials=4), {}),
    }
    for name, table in tables.items():
        print(f"\n{name}: mean gap of the answer after n trials; the whole table gives", end=" ")
        print(f"{decide(table.results)[0].answer['gap']:.4f}")
        for label, (make, options) in candidates.items():
            gaps = np.array([replay(table, make(seed), 30, **options).gaps for seed in range(seeds)])
            means = "  ".join(f"{n}: {gaps[:, n - 1].mean():.4f}" for n in (8, 12, 16, 20, 30))
            print(f"  {label:34}{means}  (standard error at 20: {gaps[:, 19].std() / seeds**0.5:.4f})", flush=True)


def compare_pruners(tables, seeds):
    for name, table in tables.items():
        print(f"\n{name}: 20 trials")
        for pruner in ("none", "floor", "median", "hyperband"):
            runs = [
                replay(table, samplers.TPESampler(seed=seed, n_startup_trials=4, multivariate=True), 20, pruner)
                for seed in range(seeds)
            ]
            lost = sum(
                any(row["test_acc"] >= run.decision.floor and row["gap"] < run.gaps[-1] for row in run.pruned)
                for run in runs
            )
            share = np.mean([run.epochs for run in runs]) / (20 * table.epochs)
            gap = np.mean([run.gaps[-1] for run in runs])
            print(f"  {pruner:10} epochs {share:4.0%}  discarded the winner {lost}/{seeds}  mean gap {gap:.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["tables", "samplers", "pruners"])
    parser.add_argument("--seeds", type=int, default=40)
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)
    if options.what == "tables":
        for name, overrides in TABLES.items():
            dropsweep.run_sweep([*overrides, "confirm.seeds=0"], HOME / name)
    else:
        compare = compare_samplers if options.what == "samplers" else compare_pruners
        compare({name: Table(name) for name in TABLES}, options.seeds)


if __name__ == "__main__":
    main()
