"""Whole commands, start to finish: `dropsweep -m` against 30 trials of the stock Optuna sweeper.

The stock sweeper is given our floor and trains no reference. Neither side confirms its winner.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import loky
import pandas as pd

import dropsweep


def timed(*command):
    start = time.perf_counter()
    subprocess.run([sys.executable, *command], check=True, capture_output=True)
    return time.perf_counter() - start


def ours(seed, n_trials):
    with tempfile.TemporaryDirectory() as folder:
        seconds = timed(
            "-m", "dropsweep", "-m", "data.holdout=0", "confirm.seeds=0", f"hydra.sweeper.sampler.seed={seed}",
            f"hydra.sweeper.n_trials={n_trials}", f"hydra.sweep.dir={folder}",
        )  # fmt: skip
        winner = dropsweep.select_winner(dropsweep.load_results(folder)).iloc[0]
    return {
        "who": f"ours, {n_trials} trials",
        "seconds": seconds,
        "gap": float(winner["gap"]),
        "floor": float(winner["floor"]),
    }


def stock(seed, floor):
    with tempfile.TemporaryDirectory() as folder:
        seconds = timed(
            Path(__file__).with_name("stock_sweep.py"), "-m", f"floor={floor}", f"hydra.sweeper.sampler.seed={seed}",
            f"hydra.sweeper.n_jobs={loky.cpu_count()}", f"hydra.sweep.dir={folder}",
        )  # fmt: skip
        results = [json.loads(path.read_text()) for path in Path(folder).glob("*/result.json")]
    gap = min(result["gap"] for result in results if result["test_acc"] >= floor)
    return {"who": "stock, 30 trials", "seconds": seconds, "gap": gap, "floor": floor}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    runs = []
    for seed in range(parser.parse_args().seeds):
        runs += [ours(seed, 12), ours(seed, 16)]
        runs.append(stock(seed, runs[-1]["floor"]))
        print(*runs[-3:], sep="\n", flush=True)
    print(pd.DataFrame(runs).groupby("who").mean().round(4))


if __name__ == "__main__":
    main()
