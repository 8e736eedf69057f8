"""Trials a second on the whole machine: `dropsweep -m` against stock PyTorch run once a core, taking turns.

python benchmarks/throughput.py [CASE ...] [--rounds N]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import loky
import pandas as pd
from stock import DEFAULTS

CASES = {
    "default": {},
    "no dropout": {"rates": [0.0, 0.0]},
    "adam": {"optimizer": "adam", "lr": 0.001},
    "hidden 1024,1024": {"hidden": [1024, 1024], "epochs": 2},
    "hidden 100,50,30": {"hidden": [100, 50, 30]},
    "hidden 32,32": {"hidden": [32, 32]},
    "batch 32": {"batch": 32, "lr": 0.1, "epochs": 5},
    "batch 1000": {"batch": 1000},
    "sample": {"data": "fashion_sample", "epochs": 60},
    "cnn": {"model": "cnn", "hidden": [128], "optimizer": "adam", "lr": 0.001, "data": "fashion_sample", "epochs": 3},
    "own model": {"model": "custom"},
    "own model 32,32": {"model": "custom", "hidden": [32, 32]},
    "dataloader": {"loader": True},
}
CORES = loky.cpu_count()
STOCK = Path(__file__).with_name("stock.py")


def stock_seconds(case):
    """Seconds a trial for the whole machine. The DataLoader recipe takes all of it for one trial."""
    command = [sys.executable, STOCK, json.dumps(case)]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(1 if case.get("loader") else CORES)]
    return 1 / sum(1 / float(process.communicate()[0]) for process in processes)


def our_seconds(case):
    """Wall seconds a search trial, from the first trial's start to the last one's row, and the rest of the command."""
    case, trials = argparse.Namespace(**DEFAULTS | case), 4 * CORES - 3  # and three references
    rates = ",".join(str(case.lr * (1 + index / 1e6)) for index in range(trials))  # distinct points, same work
    own = [f"--allow={STOCK}", "model._target_=stock.own_mlp"] if case.model == "custom" else []
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable, "-m", "dropsweep", "-m", "sweep=grid", "data.holdout=0", "pruner=none", "confirm.seeds=0",
            *own, f"model={case.model}", f"++model.hidden={case.hidden}",
            f"data={case.data}", f"optimizer={case.optimizer}",
            f"model.dropout1={case.rates[0]}", f"model.dropout2={case.rates[1]}", f"optimizer.lr={rates}",
            f"data.batch_size={case.batch}", f"epochs={case.epochs}", f"hydra.sweep.dir={folder}",
        ]  # fmt: skip
        launched = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as sweep:
            stamps = [
                time.perf_counter()
                for line in sweep.stdout
                if line.startswith("Sweep:") or (" seed " in line[:50] and "gap" in line)
            ]
        busy = stamps[trials + 3] - stamps[0]
        overhead = time.perf_counter() - launched - busy
        seconds = pd.read_csv(Path(folder, "results.csv")).groupby("phase")["seconds"].sum()
    return busy * seconds["search"] / seconds.sum() / trials, overhead


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=f"of: {'; '.join(CASES)}")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(f"{CORES} cores; medians of {options.rounds} rounds; seconds a trial for the whole machine")
    for name in options.cases:
        rounds = [(stock_seconds(CASES[name]), *our_seconds(CASES[name])) for _ in range(options.rounds)]
        stock, ours, overhead = map(statistics.median, zip(*rounds, strict=True))
        ratios = [theirs / mine for theirs, mine, _ in rounds]
        print(
            f"{name:17} stock {stock:6.2f}  ours {ours:5.2f}  ratio {statistics.median(ratios):5.2f} "
            f"({min(ratios):.2f} to {max(ratios):.2f})  start and report {overhead:.1f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
