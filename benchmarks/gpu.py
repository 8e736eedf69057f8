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

import stock
import torch
from cases import CASES, read_arrays
from contest import speedup, sweep_command, write_data

GPU_CASES = {
    "default": CASES["default"],
    "table of 1000": CASES["table of 1000"],
    "cnn": replace(CASES["cnn"], data="all"),
    "own module": replace(CASES["own module"], data="all", epochs=2),
}
SEEDS = 8  # Each also runs without dropout.

# What a sweep prints: first how many workers it has, and then a line as each trial ends.
WORKER_COUNT = re.compile(r"(?P<count>\d+) at a time")
ENDED_TRIAL = re.compile(r" *\d+ (reference|search) .* gap ")


def our_seconds(case, data, workers):
    """The time between one row and the next, once every worker has ended its first trial."""
    output = []
    ends = []
    with tempfile.TemporaryDirectory() as folder:
        command = sweep_command([case], data, n_seeds=SEEDS, folder=folder)
        command.append("device=cuda")
        if workers:
            command.append(f"hydra.sweeper.n_jobs={workers}")
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            for line in process.stdout:
                if ENDED_TRIAL.match(line):
                    ends.append(time.perf_counter())
                output.append(line)
    if process.returncode:
        raise RuntimeError(f"The sweep failed: {case}")

    announcement = WORKER_COUNT.search("".join(output))
    at_once = int(announcement["count"])
    warm_ends = ends[at_once - 1 :]
    return (warm_ends[-1] - warm_ends[0]) / (len(warm_ends) - 1)


def stock_seconds(tensors, case):
    """A trial's time, after one epoch to warm up."""
    stock.run(tensors, replace(case, epochs=1))
    start = time.perf_counter()
    stock.run(tensors, case)
    return time.perf_counter() - start


def compare(name, folder, rounds, workers):
    """Time one case, and print its row."""
    case = GPU_CASES[name]
    data = write_data(case.data, folder)
    tensors = stock.load(*read_arrays(data.file)).cuda()
    ours = []
    theirs = []
    for _ in range(rounds):
        ours.append(our_seconds(case, data, workers))
        theirs.append(stock_seconds(tensors, case))
    our_median = statistics.median(ours)
    their_median = statistics.median(theirs)
    ratio = speedup(theirs, ours)
    print(f"| {name} | {our_median:.2f} | {their_median:.2f} | {ratio} |", flush=True)


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "cases", nargs="*", default=GPU_CASES, metavar="CASE", help=f"of: {'; '.join(GPU_CASES)}"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workers", type=int, help="in place of dropsweep's own choice")
    return parser.parse_args()


def main():
    options = parse_options()
    gpu = torch.cuda.get_device_name()
    print(f"{gpu}, torch {torch.__version__}; medians of {options.rounds} rounds\n")
    print("| case | ours, s a trial | stock, s a trial | times stock PyTorch |")
    print("|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.cases:
            compare(name, Path(folder), rounds=options.rounds, workers=options.workers)


if __name__ == "__main__":
    main()
