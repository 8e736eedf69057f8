"""Trials a second on the whole machine: `dropsweep -m` against its peers.

    python benchmarks/throughput.py [CASE ...] --jax PYTHON --release CHECKOUT
                                    [--stock] [--rounds N]

Each side runs a process a core, and they take turns. A CASE is the start of a name, such as
"default" or "hidden 32". A ratio above 1 means that dropsweep is faster.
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
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import llvmlite.binding
import pandas as pd
from cases import CASES
from contest import HERE, speedup, sweep_command, write_data

CORES = sorted(os.sched_getaffinity(0))
PEER_COLUMNS = ("jax", "release", "stock")
HELD_TO_AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+popcnt",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


@dataclass(frozen=True)
class PeerCommand:
    """How to start one process of a peer."""

    python: str
    script: str
    environment: dict[str, str] = field(default_factory=dict)


def environment_for(case):
    if case.avx2:
        return os.environ | HELD_TO_AVX2
    return dict(os.environ)


class Peer:
    """A process on each core, kept alive so that it imports, loads and compiles only once."""

    def __init__(self, command, environment, stack):
        self.warm_cases = set()
        self.processes = []
        for core in CORES:
            process = subprocess.Popen(
                ["taskset", "-c", str(core), command.python, HERE / command.script],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=environment | command.environment,
            )
            self.processes.append(stack.enter_context(process))

    def seconds(self, file, case):
        """A trial's time on its core, while all cores run one."""
        if case not in self.warm_cases:
            self.warm_cases.add(case)
            self._run(file, replace(case, epochs=1))
        return self._run(file, case)

    def _run(self, file, case):
        request = json.dumps([file, asdict(case)])
        for process in self.processes:
            print(request, file=process.stdin, flush=True)
        answers = [float(process.stdout.readline()) for process in self.processes]
        return statistics.fmean(answers)


class PeerPool:
    """The peers that the options ask for. Each starts when a case first needs it."""

    def __init__(self, options, stack):
        self.stack = stack
        self.always_wanted = {"stock"}
        if options.all_peers:
            self.always_wanted.add("release")

        self.commands = {}
        if options.jax:
            self.commands["jax"] = PeerCommand(options.jax, "jax_peer.py")
        if options.release:
            environment = {"PYTHONPATH": options.release}
            self.commands["release"] = PeerCommand(sys.executable, "release_peer.py", environment)
        if options.stock:
            self.commands["stock"] = PeerCommand(sys.executable, "stock.py")
        self.started = {}

    def peers_for(self, case):
        """Those to time on this case, by name."""
        wanted = self.always_wanted.union(case.peers)
        peers = {}
        for name, command in self.commands.items():
            if name not in wanted:
                continue
            # The instruction set is fixed when a process starts, so AVX2 needs its own processes.
            key = (name, case.avx2)
            if key not in self.started:
                self.started[key] = Peer(command, environment_for(case), self.stack)
            peers[name] = self.started[key]
        return peers


def our_seconds(cases, data):
    """For each case, a trial's time on its core, from the rows of one real sweep."""
    first_case = cases[0]
    with tempfile.TemporaryDirectory() as folder:
        command = sweep_command(cases, data, n_seeds=max(2, len(CORES)), folder=folder)
        subprocess.run(
            [*command, "device=cpu"],
            env=environment_for(first_case),
            stdout=subprocess.DEVNULL,
            check=True,
        )
        results = pd.read_csv(Path(folder, "results.csv"))

    rows = results.query("phase == 'search'")
    if set(rows["state"]) != {"complete"}:
        raise RuntimeError(f"A trial did not complete: {first_case}")
    if len(cases) == 1:  # Then the batch size is not swept, and has no column.
        return [rows["seconds"].mean()]
    mean_by_batch = rows.groupby("data.batch_size")["seconds"].mean()
    return [mean_by_batch[case.batch] for case in cases]


def print_row(name, ours, theirs):
    """`ours` has the seconds of each round, and `theirs` has the same for each timed peer."""
    cells = [name, f"{statistics.median(ours):.2f}"]
    for peer_name in PEER_COLUMNS:
        if peer_name in theirs:
            cells.append(speedup(theirs[peer_name], ours))
        else:
            cells.append("")
    print(f"| {' | '.join(cells)} |", flush=True)


def compare(cases, data, peers, rounds):
    """Time some named cases that differ in batch size alone, and print a row for each."""
    ours = {name: [] for name in cases}
    theirs = {name: defaultdict(list) for name in cases}
    for _ in range(rounds):
        our_round = our_seconds(list(cases.values()), data)
        for name, seconds in zip(cases, our_round, strict=True):
            ours[name].append(seconds)
            for peer_name, peer in peers.items():
                theirs[name][peer_name].append(peer.seconds(data.file, cases[name]))
    for name in cases:
        print_row(name, ours[name], theirs[name])


def grouped_cases(prefixes):
    """The chosen cases by name, grouped by all that they have in common but the batch size."""
    groups = defaultdict(dict)
    for name, case in CASES.items():
        if name.startswith(tuple(prefixes)):
            common = replace(case, batch=0)
            groups[common][name] = case
    return groups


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
    for prefix in options.cases:
        if not any(name.startswith(prefix) for name in CASES):
            parser.error(f"no case starts with {prefix!r}")
    return options


def main():
    options = parse_options()
    cpu = llvmlite.binding.get_host_cpu_name()
    print(f"{len(CORES)} cores of {cpu}; medians of {options.rounds} rounds\n")
    print("| case | ours, s a trial on its core | times JAX | times 0.2.0 | times stock PyTorch |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        pool = PeerPool(options, stack)
        written = {}
        for common, cases in grouped_cases(options.cases).items():
            if common.data not in written:
                written[common.data] = write_data(common.data, Path(folder))
            compare(cases, written[common.data], pool.peers_for(common), options.rounds)


if __name__ == "__main__":
    main()
