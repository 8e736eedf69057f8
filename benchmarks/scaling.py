"""How time and memory grow: with trials, with rows in a report, and with the user's data.

python benchmarks/scaling.py {trials,report,data,predict,startup}
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from PIL import Image

import dropsweep

DROPSWEEP = [sys.executable, "-m", "dropsweep"]
TINY = [
    "data=fashion_sample",
    "data.train_size=100",
    "epochs=2",
    "model.hidden=[16,16]",
    "optimizer.lr=0.1",
]
TABLE_ROWS = (1000, 100_000, 1_000_000)
IMAGE_COUNTS = (1000, 10_000)
IMAGE_CLASSES = 4
RECENT_TRIALS = 30  # The pace of a sweep is the mean over this many.
STARTUP_ROUNDS = 6
MEGABYTE = 2**20
# When a trial ends, a sweep prints its number, padded to four places, and then its phase.
ENDED_SEARCH_TRIAL = re.compile(r"[ \d]{4} search ")

# Runs a command, and prints its peak memory in kilobytes. This small process has to stand in
# between, because a child's peak starts at the size of the process that forked it.
PRINT_PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
# Reads a table or a folder of images into the cache.
LOAD_DATA = """
import sys
from dropsweep.config import data_schema
from dropsweep.data.sources import prepare
path = sys.argv[1]
if path.endswith(".csv"):
    config = data_schema.TableConfig("csv", path=path, target="y")
else:
    config = data_schema.ImageFolderConfig("image_folder", path=path)
prepare(config, None)
"""


def time_and_memory(*command):
    """A command's seconds and its peak resident memory, as text. Workers are not counted."""
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-S", "-c", PRINT_PEAK_MEMORY, *command])
    seconds = time.perf_counter() - start
    megabytes = int(output) / 1024
    return f"{seconds:6.1f} s {megabytes:5.0f} MB"


def resident_megabytes(process):
    return process.memory_info().rss // MEGABYTE


def print_pace_and_memory(controller, ends):
    """`ends` has the time at which each search trial so far ended."""
    pace = (ends[-1] - ends[-1 - RECENT_TRIALS]) / RECENT_TRIALS
    with suppress(psutil.Error):  # A process may end while it is being measured.
        children = controller.children(recursive=True)
        largest_worker = max(resident_megabytes(child) for child in children)
        print(
            f"  trial {len(ends):4}: {pace:.3f} s a trial, all in; "
            f"worker {largest_worker} MB, controller {resident_megabytes(controller)} MB"
        )


def watch_sweep(overrides, n_trials, print_at):
    """Run a sweep, and print its pace and memory after each number of trials in `print_at`."""
    command = [*DROPSWEEP, "-m", *overrides, f"hydra.sweeper.n_trials={n_trials}"]
    command += ["confirm.seeds=0", f"hydra.sweep.dir=trials-{n_trials}"]
    ends = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as sweep:
        controller = psutil.Process(sweep.pid)
        for line in sweep.stdout:
            if not ENDED_SEARCH_TRIAL.match(line):
                continue
            ends.append(time.perf_counter())
            if len(ends) in print_at:
                print_pace_and_memory(controller, ends)
    pace = (ends[-1] - ends[0]) / (n_trials - 1)
    print(f"  whole search: {pace:.3f} s a trial")


def measure_trials():
    """Whether a long sweep slows down or grows as it goes."""
    print("1,000 trials that take next to no training, default sampler:")
    watch_sweep(TINY, n_trials=1000, print_at=(35, 100, 500, 990))
    print("300 trials of one epoch on all of Fashion-MNIST:")
    watch_sweep(["epochs=1"], n_trials=300, print_at=(35, 150, 295))


def repeated(table, copies):
    """Copies of a table of under 100 trials, each with trial numbers of its own."""
    parts = [table.assign(trial=table["trial"] + 100 * copy) for copy in range(copies)]
    return pd.concat(parts)


def write_larger_sweep(folder, results, history, copies):
    """Make up a sweep from copies of a real one. Each search trial gets new rates."""
    folder.mkdir()
    results = repeated(results, copies)
    is_search = results["phase"] == "search"
    rates = np.random.default_rng(0).random((is_search.sum(), 2))
    results.loc[is_search, ["dropout1", "dropout2"]] = rates
    results.to_csv(folder / "results.csv", index=False)
    repeated(history, copies).to_csv(folder / "history.csv", index=False)


def measure_report():
    """Loading and reporting on sweeps of more and more trials."""
    n_trials = 30
    overrides = ["epochs=10", "sweep=random", "pruner=none", f"hydra.sweeper.n_trials={n_trials}"]
    dropsweep.run_sweep([*TINY, *overrides], "small")
    results = dropsweep.load_results("small").query("phase != 'confirm'")
    history = dropsweep.load_history("small")
    for copies in (1, 10, 100):
        folder = Path(f"copies-{copies}")
        write_larger_sweep(folder, results, history, copies)
        start = time.perf_counter()
        dropsweep.load_results(folder)
        dropsweep.load_history(folder)
        loading = time.perf_counter() - start
        reporting = time_and_memory(*DROPSWEEP, "report", folder)
        print(f"{n_trials * copies:5} trials: loading {loading:.3f} s; report {reporting}")


def write_table(path, n_rows):
    """Make up 18 columns of numbers, two of categories, and a noisy label `y`."""
    random = np.random.default_rng(n_rows)
    values = random.normal(size=(n_rows, 18)).round(4)
    table = pd.DataFrame(values).add_prefix("x")
    table["colour"] = random.choice(["r", "g", "b"], n_rows)
    table["size"] = random.choice(["small", "large"], n_rows)
    signal = table["x0"] * table["x1"]
    noise = random.normal(size=n_rows) / 2
    table["y"] = np.where(signal + noise > 0, "yes", "no")
    table.to_csv(path, index=False)


def write_images(path, count, random):
    """Make up images of noise, in mixed sizes. Each class is brighter than the one before."""
    for index in range(count):
        label = index % IMAGE_CLASSES
        folder = Path(path, str(label))
        folder.mkdir(parents=True, exist_ok=True)
        height, width = random.integers(40, 160, size=2)
        brightest = 150 + 20 * label
        pixels = random.integers(0, brightest, size=(height, width, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / f"{index}.jpg")


def measure_data():
    """The first load and a short sweep, for larger and larger tables and folders of images."""
    overrides_by_path = {}
    for n_rows in TABLE_ROWS:
        path = f"{n_rows}.csv"
        write_table(path, n_rows)
        overrides_by_path[path] = ["data=csv", "data.target=y"]
    random = np.random.default_rng(0)
    for count in IMAGE_COUNTS:
        path = f"{count}-images"
        write_images(path, count, random)
        overrides_by_path[path] = ["data=image_folder"]

    short = ["hydra.sweeper.n_trials=3", "confirm.seeds=0"]
    for path, overrides in overrides_by_path.items():
        loading = time_and_memory(sys.executable, "-c", LOAD_DATA, Path(path).absolute())
        sweep = time_and_memory(*DROPSWEEP, "-m", *overrides, f"data.path={path}", *short)
        line = f"{path:13} first load {loading}; 3 reference and 3 search trials {sweep}"
        print(line, flush=True)


def measure_predict():
    """A run on 1,000 rows, applied to many more."""
    write_table("train.csv", n_rows=1000)
    training = ["data=csv", "data.path=train.csv", "data.target=y", "hydra.run.dir=run"]
    subprocess.run([*DROPSWEEP, *training], stdout=subprocess.DEVNULL, check=True)
    for n_rows in TABLE_ROWS:
        write_table("new.csv", n_rows)
        predicting = time_and_memory(*DROPSWEEP, "predict", "run", "new.csv", "-o", "out.csv")
        print(f"{n_rows:9,} rows: {predicting}", flush=True)


def seconds_of(command):
    start = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - start


def measure_startup():
    """Whole commands with next to no training, against `import torch`, taking turns."""
    sweep = [*DROPSWEEP, "-m", *TINY]
    commands = {
        "import torch": [sys.executable, "-c", "import torch"],
        "3 reference and 2 search trials": [*sweep, "hydra.sweeper.n_trials=2", "confirm.seeds=0"],
        "the default number of trials": sweep,
    }
    rounds = []
    for _ in range(STARTUP_ROUNDS):
        rounds.append({name: seconds_of(command) for name, command in commands.items()})
    seconds = pd.DataFrame(rounds[1:])  # The first round only warms the caches.
    ratios = seconds.div(seconds["import torch"], axis="index")
    print(pd.DataFrame({"seconds": seconds.median(), "ratio": ratios.median()}))


BENCHMARKS = {
    "trials": measure_trials,
    "report": measure_report,
    "data": measure_data,
    "predict": measure_predict,
    "startup": measure_startup,
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=BENCHMARKS)
    measure = BENCHMARKS[parser.parse_args().what]
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["DROPSWEEP_CACHE"] = scratch
        measure()


if __name__ == "__main__":
    main()
