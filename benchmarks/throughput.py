"""Trials a second on the whole machine: `dropsweep -m` against its peers.

    python benchmarks/throughput.py [CASE ...] [--jax PYTHON] [--rounds N] [--compile]

Each side runs a process a core, and they take turns. A CASE is a name, such as "cnn", or else the
start of several, such as "hidden 32". A ratio above 1 means that dropsweep is faster. The case
"answer" is time_to_answer.py, with a seed for each round. The last table sets all beside the goals.

Stock PyTorch runs in whichever of its forms is fastest on this CPU. Against a user's own model it
keeps to float32, as that model does.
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
import pandas as pd
import time_to_answer
from cases import CASES
from contest import HERE, ratios_by_round, speedup, sweep_command, write_data
from goals import ANSWER, print_goals

NAMES = [*CASES, ANSWER]
CORES = sorted(os.sched_getaffinity(0))
BFLOAT16_FEATURES = ("avx512bf16", "amx-bf16", "bf16")
HELD_TO_AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+popcnt",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def environment_for(case):
    if case.avx2:
        return os.environ | HELD_TO_AVX2
    return dict(os.environ)


class Peer:
    """A process on each core, kept alive so that it imports, loads and compiles only once."""

    def __init__(self, python, script, environment, stack):
        self.warm_cases = set()
        self.processes = []
        for core in CORES:
            process = subprocess.Popen(
                ["taskset", "-c", str(core), python, HERE / script],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=environment,
            )
            self.processes.append(stack.enter_context(process))

    def seconds(self, file, case):
        """A trial's time on its core, while all cores run one."""
        self._warm_up(file, case)
        return self._run(file, case)

    def fastest(self, file, forms):
        """Of several forms of one case, judged by an epoch of each."""
        if len(forms) == 1:
            return forms[0]
        for form in forms:
            self._warm_up(file, form)
        return min(forms, key=lambda form: self._run(file, replace(form, epochs=1)))

    def _warm_up(self, file, case):
        if case not in self.warm_cases:
            self.warm_cases.add(case)
            self._run(file, replace(case, epochs=1))

    def _run(self, file, case):
        request = json.dumps([file, asdict(case)])
        for process in self.processes:
            print(request, file=process.stdin, flush=True)
        answers = [process.stdout.readline() for process in self.processes]
        if not all(answers):
            sys.exit(f"The {case.peer} peer has ended, with the error above.")
        return statistics.fmean(map(float, answers))


class PeerPool:
    """Each peer starts when a case first needs it."""

    def __init__(self, jax_python, stack):
        self.commands = {"jax": (jax_python, "jax_peer.py"), "stock": (sys.executable, "stock.py")}
        self.stack = stack
        self.started = {}

    def peer_for(self, case):
        # The instruction set is fixed when a process starts, so AVX2 needs its own processes.
        key = (case.peer, case.avx2)
        if key not in self.started:
            python, script = self.commands[case.peer]
            self.started[key] = Peer(python, script, environment_for(case), self.stack)
        return self.started[key]


def forms_of(case, may_compile):
    """The case, in each form that could be its peer's fastest."""
    if case.peer == "jax":
        return [case]
    forms = ["tuned"]
    features = llvmlite.binding.get_host_cpu_features()
    has_bfloat16 = any(features.get(name) for name in BFLOAT16_FEATURES)
    if has_bfloat16 and not case.has_own_model:
        forms.append("bfloat16")
    if may_compile:
        forms.append("compiled")
    return [replace(case, form=form) for form in forms]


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


def print_row(name, peers_case, ours, theirs):
    """`ours` and `theirs` have the seconds of each round."""
    peer = "JAX" if peers_case.peer == "jax" else f"PyTorch, {peers_case.form}"
    our_median = statistics.median(ours)
    their_median = statistics.median(theirs)
    cells = [name, f"{our_median:.2f}", peer, f"{their_median:.2f}", speedup(theirs, ours)]
    print(f"| {' | '.join(cells)} |", flush=True)


def compare(cases, data, peer, options):
    """Time some named cases that differ in batch size alone, and print a row for each.

    Returns the median ratio of each.
    """
    peers_cases = {}
    for name, case in cases.items():
        peers_cases[name] = peer.fastest(data.file, forms_of(case, options.compile))
    ours = defaultdict(list)
    theirs = defaultdict(list)
    for _ in range(options.rounds):
        our_round = our_seconds(list(cases.values()), data)
        for name, seconds in zip(cases, our_round, strict=True):
            ours[name].append(seconds)
            theirs[name].append(peer.seconds(data.file, peers_cases[name]))
    ratios = {}
    for name in cases:
        print_row(name, peers_cases[name], ours[name], theirs[name])
        ratios[name] = statistics.median(ratios_by_round(theirs[name], ours[name]))
    return ratios


def names_for(wanted):
    if wanted in NAMES:
        return [wanted]
    return [name for name in NAMES if name.startswith(wanted)]


def grouped_cases(names):
    """Those cases by name, grouped by all that they have in common but the batch size."""
    groups = defaultdict(dict)
    for name in names:
        common = replace(CASES[name], batch=0)
        groups[common][name] = CASES[name]
    return groups


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "cases", nargs="*", default=[""], metavar="CASE", help=f"of: {'; '.join(NAMES)}"
    )
    parser.add_argument(
        "--jax", metavar="PYTHON", default=sys.executable, help="one that has JAX, if not this one"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--compile", action="store_true", help="try torch.compile too, which needs a C++ compiler"
    )
    options = parser.parse_args()
    options.names = []
    for wanted in options.cases:
        if not names_for(wanted):
            parser.error(f"no case starts with {wanted!r}")
        options.names += names_for(wanted)
    return options


def compare_trials(names, options):
    print("| case | ours, s a trial on its core | peer | its seconds | times as fast |")
    print("|---|---|---|---|---|")
    ratios = {}
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        pool = PeerPool(options.jax, stack)
        written = {}
        for common, cases in grouped_cases(names).items():
            if common.data not in written:
                written[common.data] = write_data(common.data, Path(folder))
            ratios |= compare(cases, written[common.data], pool.peer_for(common), options)
    return ratios


def main():
    options = parse_options()
    cpu = llvmlite.binding.get_host_cpu_name()
    print(f"{len(CORES)} cores of {cpu}; medians of {options.rounds} rounds\n")
    ratios = {}
    if trials := [name for name in options.names if name != ANSWER]:
        ratios |= compare_trials(trials, options)
    if ANSWER in options.names:
        summary = time_to_answer.compare(n_seeds=options.rounds)
        ratios[ANSWER] = summary["sooner"].iloc[-1]
    print_goals(ratios)


if __name__ == "__main__":
    main()
