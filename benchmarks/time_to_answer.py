"""Whole commands, start to finish: `dropsweep -m` against 30 trials of the stock Optuna sweeper.

The stock sweeper is given our floor and trains no reference. Neither side confirms its winner.
A winner is partly lucky, so each is judged afterwards by its mean over fresh seeds.
A stock sweep takes minutes, so each is stored; --stored runs only our side, against those of an
earlier run.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import joblib
import pandas as pd

import dropsweep

STOCK_FILE = Path("outputs/benchmarks/stock_sweeps.csv")
HOME_CASE = ["data.holdout=0", "confirm.seeds=0", "device=cpu"]
OUR_SWEEP = [sys.executable, "-m", "dropsweep", "-m", *HOME_CASE]
STOCK_SWEEP = [sys.executable, Path(__file__).with_name("stock_sweep.py"), "-m"]
RATES = ["dropout1", "dropout2"]
SCORES = ["gap", "test_acc"]
FRESH_SEEDS = "range(100,106)"
USUAL_SIZES = (5,)  # of our search


def run_timed(sweep, overrides, folder):
    """Run a sweep into `folder`, and return its seconds."""
    command = [*sweep, *overrides, f"hydra.sweep.dir={folder}"]
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def sweep_row(who, seconds, winner, floor):
    """One sweep, as it is printed and stored."""
    row = {"who": who, "seconds": seconds, "floor": floor}
    for name in RATES + SCORES:
        row[name] = round(winner[name], 4)
    return row


def run_ours(seed, n_trials):
    overrides = [
        f"seed={seed}",
        f"hydra.sweeper.sampler.seed={seed}",
        f"hydra.sweeper.n_trials={n_trials}",
    ]
    with tempfile.TemporaryDirectory() as folder:
        seconds = run_timed(OUR_SWEEP, overrides, folder)
        results = dropsweep.load_results(folder)
    winner = dropsweep.select_winner(results).iloc[0]
    return sweep_row(f"ours, {n_trials} trials", seconds, winner, floor=winner["floor"])


def run_stock(seed, floor):
    overrides = [
        f"floor={floor}",
        f"hydra.sweeper.sampler.seed={seed}",
        f"seed={seed}",
        f"hydra.sweeper.n_jobs={joblib.cpu_count()}",
    ]
    with tempfile.TemporaryDirectory() as folder:
        seconds = run_timed(STOCK_SWEEP, overrides, folder)
        files = Path(folder).glob("*/result.json")
        results = [json.loads(file.read_text()) for file in files]
    eligible = [result for result in results if result["test_acc"] >= floor]
    winner = min(eligible, key=lambda result: result["gap"])
    return sweep_row("stock, 30 trials", seconds, winner, floor)


def with_fresh_scores(winners):
    """Train each winner again on fresh seeds, and add its mean scores as `fresh_` columns."""
    pairs = winners[RATES].drop_duplicates().to_numpy().tolist()
    pairs_text = str(pairs).replace(" ", "")
    grid = ["sweep=grid", f"sweep.pairs={pairs_text}", f"seed={FRESH_SEEDS}", "pruner=none"]
    with tempfile.TemporaryDirectory() as folder:
        run_timed(OUR_SWEEP, grid, folder)
        results = dropsweep.load_results(folder)
    means = results.groupby(RATES)[SCORES].mean()
    return winners.join(means.add_prefix("fresh_"), on=RATES)


def summarise(winners):
    """The means for each kind of sweep. `sooner` is against the first kind, which is stock."""
    by_kind = winners.groupby("who", sort=False)
    means = by_kind.mean().drop(columns=RATES)
    errors = by_kind[["fresh_gap", "fresh_test_acc"]].sem()
    summary = means.join(errors.add_prefix("+-"))
    stock_seconds = means["seconds"].iloc[0]
    summary["sooner"] = stock_seconds / means["seconds"]
    return summary


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument(
        "--trials", nargs="+", type=int, default=USUAL_SIZES, help="the sizes of our search"
    )
    parser.add_argument(
        "--stored", nargs="?", type=Path, const=STOCK_FILE, help=f"by default {STOCK_FILE}"
    )
    return parser.parse_args()


def compare(n_seeds, sizes=USUAL_SIZES, stored=None):
    """Print and return the means of each kind of sweep, of which stock's come first."""
    our_rows = []
    stock_rows = []
    if stored:
        stock_rows = pd.read_csv(stored).to_dict("records")

    for seed in range(n_seeds):
        for n_trials in sizes:
            our_row = run_ours(seed, n_trials)
            print(our_row, flush=True)
            our_rows.append(our_row)
        if stored:
            continue
        stock_row = run_stock(seed, floor=our_row["floor"])
        print(stock_row, flush=True)
        stock_rows.append(stock_row)
        STOCK_FILE.parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(stock_rows).to_csv(STOCK_FILE, index=False)

    winners = pd.DataFrame(stock_rows + our_rows)
    summary = summarise(with_fresh_scores(winners))
    print(summary.round(4).to_string())
    return summary


def main():
    options = parse_options()
    compare(options.seeds, options.trials, options.stored)


if __name__ == "__main__":
    main()
