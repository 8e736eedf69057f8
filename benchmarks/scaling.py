"""How time and memory grow: with trials, with rows in a report, and with the size of the user's data.

python benchmarks/scaling.py {trials,report,data,predict,startup}
"""

import argparse
import os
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
# A small process in between, because a child's peak starts at the size of the process that forked it.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
LOAD = """
import sys
from dropsweep.config import data_schema
from dropsweep.data.sources import prepare
config = data_schema.TableConfig("csv", path=sys.argv[1], target="y")
if not sys.argv[1].endswith(".csv"):
    config = data_schema.ImageFolderConfig("image_folder", path=sys.argv[1])
prepare(config, None)
"""


def measured(*command):
    """Seconds, and the peak resident memory of the command itself. A sweep's workers are not counted."""
    start = time.perf_counter()
    kilobytes = int(subprocess.check_output([sys.executable, "-S", "-c", PEAK, *command]))
    return f"{time.perf_counter() - start:6.1f} s {kilobytes / 1024:5.0f} MB"


def watch(n_trials, marks, *overrides):
    command = [
        *DROPSWEEP,
        "-m",
        *overrides,
        f"hydra.sweeper.n_trials={n_trials}",
        "confirm.seeds=0",
    ]
    with subprocess.Popen(
        [*command, f"hydra.sweep.dir=trials-{n_trials}"], stdout=subprocess.PIPE, text=True
    ) as sweep:
        controller, stamps = psutil.Process(sweep.pid), []
        for line in sweep.stdout:
            if line[5:].startswith("search "):
                stamps.append(time.perf_counter())
                if len(stamps) in marks:
                    with suppress(psutil.Error):
                        worker = max(
                            child.memory_info().rss for child in controller.children(recursive=True)
                        )
                        print(
                            f"  trial {len(stamps):4}: {(stamps[-1] - stamps[-31]) / 30:.3f} s a trial, all in; "
                            f"worker {worker >> 20} MB, controller {controller.memory_info().rss >> 20} MB"
                        )
    print(f"  whole search: {(stamps[-1] - stamps[0]) / (n_trials - 1):.3f} s a trial")


def trials():
    print("1,000 trials that take next to no training, default sampler:")
    watch(1000, (35, 100, 500, 990), *TINY)
    print("300 trials of one epoch on all of Fashion-MNIST:")
    watch(300, (35, 150, 295), "epochs=1")


def report():
    dropsweep.run_sweep(
        [*TINY, "epochs=10", "sweep=random", "pruner=none", "hydra.sweeper.n_trials=30"], "small"
    )
    results, history = (
        dropsweep.load_results("small").query("phase != 'confirm'"),
        dropsweep.load_history("small"),
    )
    for copies in (1, 10, 100):
        folder = Path(f"copies-{copies}")
        folder.mkdir()
        for name, frame in (("results", results), ("history", history)):
            table = pd.concat(
                frame.assign(trial=frame["trial"] + 100 * copy) for copy in range(copies)
            )
            if name == "results":
                searched = table["phase"] == "search"
                table.loc[searched, ["dropout1", "dropout2"]] = np.random.default_rng(0).random(
                    (searched.sum(), 2)
                )
            table.to_csv(folder / f"{name}.csv", index=False)
        start = time.perf_counter()
        dropsweep.load_results(folder), dropsweep.load_history(folder)
        loading = time.perf_counter() - start
        print(
            f"{30 * copies:5} trials: loading {loading:.3f} s; report {measured(*DROPSWEEP, 'report', folder)}"
        )


def made_up(rows):
    random = np.random.default_rng(rows)
    table = pd.DataFrame(random.normal(size=(rows, 18)).round(4)).add_prefix("x")
    table["colour"], table["size"] = (
        random.choice(list("rgb"), rows),
        random.choice(["small", "large"], rows),
    )
    return table.assign(
        y=np.where(table["x0"] * table["x1"] + random.normal(size=rows) / 2 > 0, "yes", "no")
    )


def data():
    random, inputs = np.random.default_rng(0), {}
    for rows in (1000, 100_000, 1_000_000):
        made_up(rows).to_csv(f"{rows}.csv", index=False)
        inputs[f"{rows}.csv"] = ["data=csv", "data.target=y"]
    for count in (1000, 10_000):
        for index in range(count):
            folder = Path(f"{count}-images", str(index % 4))
            folder.mkdir(parents=True, exist_ok=True)
            pixels = random.integers(
                0, 150 + 20 * (index % 4), (*random.integers(40, 160, 2), 3), np.uint8
            )
            Image.fromarray(pixels).save(folder / f"{index}.jpg")
        inputs[f"{count}-images"] = ["data=image_folder"]
    for path, overrides in inputs.items():
        loading = measured(sys.executable, "-c", LOAD, Path(path).absolute())
        sweep = measured(
            *DROPSWEEP,
            "-m",
            *overrides,
            f"data.path={path}",
            "hydra.sweeper.n_trials=3",
            "confirm.seeds=0",
        )
        print(
            f"{path:13} first load {loading}; 3 reference and 3 search trials {sweep}", flush=True
        )


def predict():
    """A run on 1,000 rows, applied to many more."""
    made_up(1000).to_csv("train.csv", index=False)
    measured(*DROPSWEEP, "data=csv", "data.path=train.csv", "data.target=y", "hydra.run.dir=run")
    for rows in (1000, 100_000, 1_000_000):
        made_up(rows).to_csv("new.csv", index=False)
        print(
            f"{rows:9,} rows: {measured(*DROPSWEEP, 'predict', 'run', 'new.csv', '-o', 'out.csv')}",
            flush=True,
        )


def startup():
    """Whole commands with next to no training, against `import torch`, taking turns."""
    sweep = [*DROPSWEEP, "-m", *TINY]
    commands = {
        "import torch": [sys.executable, "-c", "import torch"],
        "3 reference and 2 search trials": [*sweep, "hydra.sweeper.n_trials=2", "confirm.seeds=0"],
        "the default number of trials": sweep,
    }

    def seconds(command):
        start = time.perf_counter()
        subprocess.run(command, capture_output=True, check=True)
        return time.perf_counter() - start

    rounds = pd.DataFrame(
        [{name: seconds(command) for name, command in commands.items()} for _ in range(6)]
    )[1:]
    print(
        pd.DataFrame(
            {
                "seconds": rounds.median(),
                "ratio": rounds.div(rounds["import torch"], axis=0).median(),
            }
        )
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    benchmarks = {each.__name__: each for each in (trials, report, data, predict, startup)}
    parser.add_argument("what", choices=benchmarks)
    chosen = benchmarks[parser.parse_args().what]
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["DROPSWEEP_CACHE"] = scratch
        chosen()
