"""Trials a second on the whole machine: `dropsweep -m` against its peers, each a process a core, taking turns.

python benchmarks/throughput.py [CASE ...] --jax PYTHON --release CHECKOUT [--stock] [--rounds N]

A CASE is the start of a name, such as "default" or "hidden 32". A ratio above 1 means that dropsweep is faster.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

import llvmlite.binding
import numpy as np
import pandas as pd
from cases import CASES
from stock import split_arrays

from dropsweep.config.data_schema import TableConfig, VisionConfig

HERE = Path(__file__).parent
CORES = sorted(os.sched_getaffinity(0))
HELD_TO_AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+popcnt",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def write_data(name, folder):
    """Store a data set for the peers. Returns that file, and the overrides that give dropsweep the same."""
    if name.startswith("table"):
        random = np.random.default_rng(0)
        table = pd.DataFrame(random.normal(size=(int(name.split()[-1]), 20)).round(3)).add_prefix(
            "x"
        )
        table["y"] = np.where(
            table.x0 * table.x1 + table.x2 > random.normal(size=len(table)), "yes", "no"
        )
        table.to_csv(path := folder / f"{name.split()[-1]}.csv", index=False)
        kind, source, keys = TableConfig, "csv", {"path": str(path), "target": "y", "holdout": 0}
    else:
        part = {"all": 1, "fifth": 5, "twentieth": 20}[
            name
        ]  # of both splits; the holdout is never scored
        kind, source, keys = (
            VisionConfig,
            "fashion_mnist",
            {"train_size": 60_000 // part, "holdout": 1 - 1 / part},
        )
    np.savez(file := folder / f"{name}.npz", *split_arrays(kind(source, **keys)))
    return str(file), [f"data={source}", *(f"data.{key}={value}" for key, value in keys.items())]


class Peer:
    """A process on each core, kept alive so that it imports, loads and compiles only once."""

    def __init__(self, command, environment, stack):
        options = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "text": True,
            "env": os.environ | environment,
        }
        self.processes = [
            stack.enter_context(subprocess.Popen(["taskset", "-c", str(core), *command], **options))
            for core in CORES
        ]
        self.warm = set()

    def seconds(self, file, case):
        """A trial's time on its core, while all cores run one."""
        if case not in self.warm:
            self.warm.add(case)
            self._run(file, replace(case, epochs=1))
        return self._run(file, case)

    def _run(self, file, case):
        for process in self.processes:
            print(json.dumps([file, asdict(case)]), file=process.stdin, flush=True)
        return statistics.fmean(float(process.stdout.readline()) for process in self.processes)


def sweep_command(cases, data_overrides, seeds, folder):
    """One sweep over some cases that differ in batch size alone."""
    case, model = cases[0], [f"model={cases[0].model}"]
    if case.model in ("sequential", "module"):
        files = [f"--allow={HERE / 'stock.py'}"]
        model = [
            *files,
            "model=custom",
            "model._target_=stock.own_model",
            f"+model.kind={case.model}",
        ]
    return [
        sys.executable, "-m", "dropsweep", "-m", *model, *data_overrides, f"++model.hidden={list(case.hidden)}",
        *(f"++model.dropout{site}={rate}" for site, rate in enumerate(case.rates)),
        f"optimizer={case.optimizer}", f"optimizer.lr={case.lr}", f"epochs={case.epochs}",
        f"data.batch_size={','.join(str(each.batch) for each in cases)}", f"seed={','.join(map(str, range(seeds)))}",
        "sweep=grid", "pruner=none", "confirm.seeds=0", f"hydra.sweep.dir={folder}",
    ]  # fmt: skip


def our_seconds(cases, data_overrides):
    """For each case, a trial's time on its core, from the rows of one real sweep."""
    case = cases[0]
    with tempfile.TemporaryDirectory() as folder:
        command = [*sweep_command(cases, data_overrides, max(2, len(CORES)), folder), "device=cpu"]
        environment = os.environ | (HELD_TO_AVX2 if case.avx2 else {})
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
        rows = pd.read_csv(Path(folder, "results.csv")).query("phase == 'search'")
    if set(rows.state) != {"complete"}:
        raise RuntimeError(f"A trial did not complete: {case}")
    if len(cases) == 1:
        return [rows.seconds.mean()]
    return [rows.seconds[rows["data.batch_size"] == each.batch].mean() for each in cases]


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "cases", nargs="*", default=[""], metavar="CASE", help=f"of: {'; '.join(CASES)}"
    )
    parser.add_argument("--jax", metavar="PYTHON", help="a Python that has JAX")
    parser.add_argument("--release", metavar="CHECKOUT", help="a checkout of dropsweep 0.2.0")
    parser.add_argument(
        "--stock", action="store_true", help="time stock PyTorch too, which is slow"
    )
    parser.add_argument(
        "--all-peers", action="store_true", help="time 0.2.0 on every case, not only on its own"
    )
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for start in options.cases:
        if not any(name.startswith(start) for name in CASES):
            parser.error(f"no case starts with {start!r}")
    return options


def cell(theirs, ours):
    ratios = [other / mine for other, mine in zip(theirs, ours, strict=True)]
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def main():
    options, groups = parse_options(), defaultdict(dict)
    for name, case in CASES.items():
        if name.startswith(tuple(options.cases)):
            groups[replace(case, batch=0)][name] = case
    commands = {
        "jax": options.jax and ([options.jax, HERE / "jax_peer.py"], {}),
        "release": options.release
        and ([sys.executable, HERE / "release_peer.py"], {"PYTHONPATH": options.release}),
        "stock": options.stock and ([sys.executable, HERE / "stock.py"], {}),
    }
    print(
        f"{len(CORES)} cores of {llvmlite.binding.get_host_cpu_name()}; medians of {options.rounds} rounds\n"
    )
    print(
        "| case | ours, s a trial on its core | times JAX | times 0.2.0 | times stock PyTorch |\n"
        + "|---" * 5
        + "|"
    )
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        data, peers = {}, {}
        for shared, cases in groups.items():
            if shared.data not in data:
                data[shared.data] = write_data(shared.data, Path(folder))
            (file, overrides), seconds = data[shared.data], defaultdict(list)
            wanted = {*shared.peers, "stock", *(["release"] if options.all_peers else [])}
            rivals = [peer for peer, command in commands.items() if command and peer in wanted]
            for peer in rivals:
                if (peer, shared.avx2) not in peers:
                    command, environment = commands[peer]
                    peers[peer, shared.avx2] = Peer(
                        command, environment | (HELD_TO_AVX2 if shared.avx2 else {}), stack
                    )
            for _ in range(options.rounds):
                for name, ours in zip(
                    cases, our_seconds(list(cases.values()), overrides), strict=True
                ):
                    seconds[name, "ours"].append(ours)
                    for peer in rivals:
                        seconds[name, peer].append(
                            peers[peer, shared.avx2].seconds(file, cases[name])
                        )
            for name in cases:
                ours = seconds[name, "ours"]
                cells = [
                    cell(seconds[name, peer], ours) if peer in rivals else "" for peer in commands
                ]
                print(
                    f"| {name} | {statistics.median(ours):.2f} | {' | '.join(cells)} |", flush=True
                )


if __name__ == "__main__":
    main()
