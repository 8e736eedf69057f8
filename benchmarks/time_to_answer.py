"""Whole commands, start to finish: `dropsweep -m` against 30 trials of the stock Optuna sweeper.

The stock sweeper is given our floor and trains no reference. Neither side confirms its winner.
A stock sweep takes minutes, so each is stored; --stored runs only our side, against those of an earlier run.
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


def timed(*command):
    start = time.perf_counter()
    subprocess.run([sys.executable, *command], check=True, capture_output=True)
    return time.perf_counter() - start


def summary(who, seconds, winner, floor):
    return {"who": who, "seconds": seconds, "gap": winner["gap"], "test_acc": winner["test_acc"], "floor": floor}


def ours(seed, n_trials):
    with tempfile.TemporaryDirectory() as folder:
        seconds = timed(
            "-m", "dropsweep", "-m", "data.holdout=0", "confirm.seeds=0", f"hydra.sweeper.sampler.seed={seed}",
            f"hydra.sweeper.n_trials={n_trials}", f"hydra.sweep.dir={folder}",
        )  # fmt: skip
        winner = dropsweep.select_winner(dropsweep.load_results(folder)).iloc[0]
    return summary(f"ours, {n_trials} trials", seconds, winner, winner["floor"])


def stock(seed, floor):
    with tempfile.TemporaryDirectory() as folder:
        seconds = timed(
            Path(__file__).with_name("stock_sweep.py"), "-m", f"floor={floor}", f"hydra.sweeper.sampler.seed={seed}",
            f"hydra.sweeper.n_jobs={joblib.cpu_count()}", f"hydra.sweep.dir={folder}",
        )  # fmt: skip
        results = [json.loads(path.read_text()) for path in Path(folder).glob("*/result.json")]
    winner = min((result for result in results if result["test_acc"] >= floor), key=lambda result: result["gap"])
    return summary("stock, 30 trials", seconds, winner, floor)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--trials", nargs="+", type=int, default=[10, 16], help="the sizes of our search")
    parser.add_argument("--stored", nargs="?", type=Path, const=STOCK_FILE, help=f"by default {STOCK_FILE}")
    options = parser.parse_args()
    theirs, runs = pd.read_csv(options.stored).to_dict("records") if options.stored else [], []
    for seed in range(options.seeds):
        for n_trials in options.trials:
            runs.append(ours(seed, n_trials))
            print(runs[-1], flush=True)
        if not options.stored:
            theirs.append(stock(seed, runs[-1]["floor"]))
            print(theirs[-1], flush=True)
            STOCK_FILE.parent.mkdir(parents=True, exist_ok=True)
            pd.DataFrame(theirs).to_csv(STOCK_FILE, index=False)
    means = pd.DataFrame(theirs + runs).groupby("who", sort=False).mean()
    print(means.assign(sooner=means["seconds"].iloc[0] / means["seconds"]).round(4))


if __name__ == "__main__":
    main()
