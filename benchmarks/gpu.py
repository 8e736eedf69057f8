"""Trials a second on one GPU: `dropsweep -m` against one process of stock PyTorch, taking turns.

python benchmarks/gpu.py [CASE ...] [--rounds N] [--workers N]
"""

import argparse
import re
import statistics
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import stock
import torch
from cases import CASES
from throughput import cell, sweep_command, write_data

GPU_CASES = {
    "default": CASES["default"],
    "table of 1000": CASES["table of 1000"],
    "cnn": replace(CASES["cnn"], data="all"),
    "own module": replace(CASES["own module"], data="all", epochs=2),
}
SEEDS = 8  # each also runs without dropout


def our_seconds(case, data_overrides, workers):
    """Between one row and the next, once every worker has ended its first trial."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*sweep_command([case], data_overrides, SEEDS, folder), "device=cuda"]
        command += [f"hydra.sweeper.n_jobs={workers}"] * bool(workers)
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            lines = [(time.perf_counter(), line) for line in process.stdout]
    if process.returncode:
        raise RuntimeError(f"The sweep failed: {case}")
    at_once = next(
        int(found[1]) for _, line in lines if (found := re.search(r"(\d+) at a time", line))
    )
    ends = [
        moment for moment, line in lines if re.match(r" *\d+ (reference|search) .* gap ", line)
    ][at_once - 1 :]
    return (ends[-1] - ends[0]) / (len(ends) - 1)


def stock_seconds(data, case):
    stock.run(data, replace(case, epochs=1))
    start = time.perf_counter()
    stock.run(data, case)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "cases", nargs="*", default=GPU_CASES, metavar="CASE", help=f"of: {'; '.join(GPU_CASES)}"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workers", type=int, help="in place of dropsweep's own choice")
    options = parser.parse_args()
    print(
        f"{torch.cuda.get_device_name()}, torch {torch.__version__}; medians of {options.rounds} rounds\n"
    )
    print(
        "| case | ours, s a trial | stock, s a trial | times stock PyTorch |\n" + "|---" * 4 + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        for name in options.cases:
            case, ours, theirs = GPU_CASES[name], [], []
            file, overrides = write_data(case.data, Path(folder))
            data = [
                [tensor.cuda() for tensor in split] for split in stock.load(*np.load(file).values())
            ]
            for _ in range(options.rounds):
                ours.append(our_seconds(case, overrides, options.workers))
                theirs.append(stock_seconds(data, case))
            medians = " | ".join(f"{statistics.median(seconds):.2f}" for seconds in (ours, theirs))
            print(f"| {name} | {medians} | {cell(theirs, ours)} |", flush=True)


if __name__ == "__main__":
    main()
