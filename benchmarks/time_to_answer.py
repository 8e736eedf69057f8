"""Whole commands, start to finish: `dropsweep -m` against 30 trials of the stock Optuna sweeper.

The stock sweeper is given our floor and trains no reference. Neither side confirms its winner.
A winner is partly lucky, so each is judged afterwards by its mean over fresh seeds.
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
HOME_CASE = ["data.holdout=0", "confirm.seeds=0", "device=cpu"]
RATES, SCORES = ["dropout1", "dropout2"], ["gap", "test_acc"]
FRESH_SEEDS = "range(100,106)"


def timed(*command):
    start = time.perf_counter()
    subprocess.run([sys.executable, *command], check=True, capture_output=True)
    return time.perf_counter() - start


def summary(who, seconds, winner, floor):
    return {"who": who, "seconds": seconds, "floor": floor} | {
        name: round(winner[name], 4) for name in RATES + SCORES
    }


def ours(seed, n_trials):
    with tempfile.TemporaryDirectory() as folder:
        seconds = timed(
            "-m", "dropsweep", "-m", *HOME_CASE, f"seed={seed}", f"hydra.sweeper.sampler.seed={seed}",
            f"hydra.sweeper.n_trials={n_trials}", f"hydra.sweep.dir={folder}",
        )  # fmt: skip
        winner = dropsweep.select_winner(dropsweep.load_results(folder)).iloc[0]
    return summary(f"ours, {n_trials} trials", seconds, winner, winner["floor"])


def stock(seed, floor):
    with tempfile.TemporaryDirectory() as folder:
        seconds = timed(
            Path(__file__).with_name("stock_sweep.py"), "-m", f"floor={floor}", f"hydra.sweeper.sampler.seed={seed}",
            f"seed={seed}", f"hydra.sweeper.n_jobs={joblib.cpu_count()}", f"hydra.sweep.dir={folder}",
        )  # fmt: skip
        results = [json.loads(path.read_text()) for path in Path(folder).glob("*/result.json")]
    winner = min(
        (result for result in results if result["test_acc"] >= floor),
        key=lambda result: result["gap"],
    )
    return summary("stock, 30 trials", seconds, winner, floor)


def retrained(winners):
    pairs = str(winners[RATES].drop_duplicates().to_numpy().tolist()).replace(" ", "")
    with tempfile.TemporaryDirectory() as folder:
        grid = [
            "sweep=grid",
            f"sweep.pairs={pairs}",
            f"seed={FRESH_SEEDS}",
            "pruner=none",
            f"hydra.sweep.dir={folder}",
        ]
        timed("-m", "dropsweep", "-m", *HOME_CASE, *grid)
        means = dropsweep.load_results(folder).groupby(RATES)[SCORES].mean()
    return winners.join(means.add_prefix("fresh_"), on=RATES)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument(
        "--trials", nargs="+", type=int, default=[9], help="the sizes of our search"
    )
    parser.add_argument(
        "--stored", nargs="?", type=Path, const=STOCK_FILE, help=f"by default {STOCK_FILE}"
    )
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
    sweeps = retrained(pd.DataFrame(theirs + runs)).groupby("who", sort=False)
    means, errors = (
        sweeps.mean().drop(columns=RATES),
        sweeps[["fresh_gap", "fresh_test_acc"]].sem().add_prefix("+-"),
    )
    print(
        means.join(errors)
        .assign(sooner=means["seconds"].iloc[0] / means["seconds"])
        .round(4)
        .to_string()
    )


if __name__ == "__main__":
    main()
