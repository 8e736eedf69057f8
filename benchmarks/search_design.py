"""Choose the sampler and judge the pruners by replaying searches over tables of real runs.

    python benchmarks/search_design.py tables     train the tables, or finish them
    python benchmarks/search_design.py samplers
    python benchmarks/search_design.py pruners

A replay uses the product's own steering, pruning and winner rule. Training is replaced by interpolation
between the four nearest rows, with the noise that this averages away drawn again. Two trials are in flight at a time.
"""

import argparse
import warnings
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import torch
from optuna import samplers
from optuna.distributions import FloatDistribution

import dropsweep
from dropsweep.results.rule import decide
from dropsweep.sweep.pruning import make_pruning
from dropsweep.sweep.sampler import GPThenTPE, opening_design
from dropsweep.sweep.space import RATE_KEYS, Space
from dropsweep.sweep.steering import Steering

HOME = Path("outputs/benchmarks/tables")
GRID = ["sweep=grid", *(f"{key}=range(0,0.901,0.075)" for key in RATE_KEYS)]
TABLES = {
    "fashion_mnist": [*GRID, "data.holdout=0"],
    "quickstart": [*GRID, "experiment=quickstart"],
    "quickstart_adam": [*GRID, "experiment=quickstart", "optimizer=adam", "epochs=30", "seed=1"],
    # The three above tuned the defaults. This one did not.
    "three_layers": [*GRID, "experiment=quickstart", "model.hidden=[200,100,50]", "data.train_size=2000", "seed=2"],
}
SPACE = Space({key: FloatDistribution(0, 0.9) for key in RATE_KEYS}, [0], [{}], None)
IN_FLIGHT = 2
STEPS = 13


class Table:
    def __init__(self, name):
        self.results = dropsweep.load_results(HOME / name)
        self.curves = dropsweep.load_history(HOME / name).groupby("trial")["test_acc"].apply(list).to_dict()
        self.references = self.results[self.results["phase"] == "reference"].to_dict("records")
        self.rows = self.results[self.results["phase"] == "search"].to_dict("records")
        self.rates = np.array([[row["dropout1"], row["dropout2"]] for row in self.rows])
        self.epochs = self.references[0]["epochs_run"]
        self.outcomes = np.array([[row["gap"], row["test_acc"]] for row in self.rows])
        # Run-to-run noise: how far the rows around the floor lie from the mean of their two neighbours in dropout2.
        grid = self.outcomes[np.lexsort(self.rates.T[::-1])].reshape(STEPS, STEPS, 2)
        residuals = (grid[:, 1:-1] - (grid[:, 2:] + grid[:, :-2]) / 2) / 1.5**0.5
        self.noise = residuals[grid[:, 2:, 1] > decide(self.results)[0].floor - 0.01]

    def train(self, point, random):
        """A row and its accuracy curve. Taking the nearest row as it is would reward hitting one lucky cell."""
        offsets = np.abs(self.rates - [point[key] for key in RATE_KEYS]) / (0.9 / (STEPS - 1))
        weights = np.clip(1 - offsets, 0, None).prod(axis=1)
        averaged_away = max(0, 1 - np.square(weights).sum()) ** 0.5
        gap, accuracy = weights @ self.outcomes + averaged_away * random.choice(self.noise)
        row = self.rows[weights.argmax()]
        curve = [value + accuracy - row["test_acc"] for value in self.curves[row["trial"]]]
        return row | {"gap": gap, "test_acc": accuracy}, curve


@dataclass
class Replay:
    gaps: list  # of the answer, after each trial
    epochs: int
    pruned: list  # the rows that the pruned trials would have ended with
    decision: object


def replay(table, seed, sampler, n_trials, pruner="none", stock=False, design=True):
    steering, pruning = Steering(sampler, SPACE, "gap"), make_pruning(pruner, table.epochs, 0.01)
    random = np.random.default_rng(seed)
    steering.constrained &= not stock
    steering.design = opening_design(SPACE) if design else []
    rows, seen, running, outcome = list(table.references), set(), deque(), Replay([], 0, [], None)
    for row in rows:
        pruning.observe(row["trial"], table.curves[row["trial"]], True)
    (decision,) = decide(pd.DataFrame(rows))
    while len(outcome.gaps) < n_trials:
        while len(running) < IN_FLIGHT and len(seen) < n_trials:
            steering.move_floor(decision.floor, decision.reference_gap)
            if not stock:
                steering.observe_reference(decision.reference.to_dict())
            point = steering.propose(lambda key: key not in seen)
            seen.add(SPACE.key(point))
            number = len(table.references) + len(seen)
            running.append((number, point, pruning.rule(number, table.epochs, decision.floor)))
        number, point, rule = running.popleft()
        row, curve = table.train(point, random)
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
    def tpe(seed, startup=3, multivariate=True):
        return samplers.TPESampler(
            seed=seed, n_startup_trials=startup, multivariate=multivariate, constant_liar=multivariate
        )

    blind = {"design": False}
    candidates = {
        "stock TPE, penalty": (lambda seed: tpe(seed, 10, False), 30, blind | {"stock": True}),
        "random": (samplers.RandomSampler, 16, blind),
        "Sobol": (lambda seed: samplers.QMCSampler(scramble=True, seed=seed), 16, blind),
        "TPE, constraint, random opening": (tpe, 16, blind),
        "TPE, constraint, opening design": (tpe, 16, {}),
        "GP, constraint, random opening": (GPThenTPE, 16, blind),
        "default: GP, design, floor pruner": (GPThenTPE, 16, {"pruner": "floor"}),
    }
    for name, table in tables.items():
        print(f"\n{name}: mean gap of the answer after n trials")
        for label, (make, trials, options) in candidates.items():
            gaps = np.array([replay(table, seed, make(seed), trials, **options).gaps for seed in range(seeds)])
            means = "  ".join(f"{n}: {gaps[:, n - 1].mean():.4f}" for n in (8, 12, 16, 30) if n <= trials)
            print(f"  {label:35}{means}  +-{gaps[:, -1].std() / seeds**0.5:.4f}", flush=True)


def compare_pruners(tables, seeds):
    for name, table in tables.items():
        print(f"\n{name}: 16 trials")
        for pruner in ("none", "floor", "median", "hyperband"):
            runs = [replay(table, seed, GPThenTPE(seed), 16, pruner) for seed in range(seeds)]
            lost = sum(
                any(row["test_acc"] >= run.decision.floor and row["gap"] < run.gaps[-1] for row in run.pruned)
                for run in runs
            )
            share = np.mean([run.epochs for run in runs]) / (16 * table.epochs)
            gap = np.mean([run.gaps[-1] for run in runs])
            print(f"  {pruner:10} epochs {share:4.0%}  discarded the winner {lost}/{seeds}  mean gap {gap:.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["tables", "samplers", "pruners"])
    parser.add_argument("--tables", nargs="+", choices=list(TABLES), default=list(TABLES))
    parser.add_argument("--seeds", type=int, default=40)
    options = parser.parse_args()
    torch.set_num_threads(1)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)
    if options.what == "tables":
        for name in options.tables:
            dropsweep.run_sweep([*TABLES[name], "confirm.seeds=0"], HOME / name)
    else:
        compare = compare_samplers if options.what == "samplers" else compare_pruners
        compare({name: Table(name) for name in options.tables}, options.seeds)


if __name__ == "__main__":
    main()
