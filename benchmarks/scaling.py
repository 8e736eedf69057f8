"""How time and memory grow: with trials, with rows in a report, and with the size of the user's data.

python benchmarks/scaling.py {trials,report,data,accuracy}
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
from dropsweep.config.data_schema import TableConfig
from dropsweep.data.sources import prepare

DROPSWEEP = [sys.executable, "-m", "dropsweep"]
TINY = ["data=fashion_sample", "data.train_size=100", "epochs=2", "model.hidden=[16,16]", "optimizer.lr=0.1"]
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
    """Seconds, and the peak resident memory of the largest process."""
    start = time.perf_counter()
    kilobytes = int(subprocess.check_output([sys.executable, "-S", "-c", PEAK, *command]))
    return f"{time.perf_counter() - start:6.1f} s {kilobytes / 1024:5.0f} MB"


def watch(n_trials, marks, *overrides):
    command = [*DROPSWEEP, "-m", *overrides, f"hydra.sweeper.n_trials={n_trials}", "confirm.seeds=0"]
    with subprocess.Popen([*command, f"hydra.sweep.dir=trials-{n_trials}"], stdout=subprocess.PIPE, text=True) as sweep:
        controller, stamps = psutil.Process(sweep.pid), []
        for line in sweep.stdout:
            if line[5:].startswith("search "):
                stamps.append(time.perf_counter())
                if len(stamps) in marks:
                    with suppress(psutil.Error):
                        worker = max(child.memory_info().rss for child in controller.children())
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
    dropsweep.run_sweep([*TINY, "epochs=10", "sweep=random", "pruner=none", "hydra.sweeper.n_trials=30"], "small")
    results, history = dropsweep.load_results("small").query("phase != 'confirm'"), dropsweep.load_history("small")
    for copies in (1, 10, 100):
        folder = Path(f"copies-{copies}")
        folder.mkdir()
        for name, frame in (("results", results), ("history", history)):
            table = pd.concat(frame.assign(trial=frame["trial"] + 100 * copy) for copy in range(copies))
            if name == "results":
                searched = table["phase"] == "search"
                table.loc[searched, ["dropout1", "dropout2"]] = np.random.default_rng(0).random((searched.sum(), 2))
            table.to_csv(folder / f"{name}.csv", index=False)
        start = time.perf_counter()
        dropsweep.load_results(folder), dropsweep.load_history(folder)
        loading = time.perf_counter() - start
        print(f"{30 * copies:5} trials: loading {loading:.3f} s; report {measured(*DROPSWEEP, 'report', folder)}")


def data():
    random, inputs = np.random.default_rng(0), {}
    for rows in (1000, 100_000, 1_000_000):
        table = pd.DataFrame(random.normal(size=(rows, 18)).round(4)).add_prefix("x")
        table["colour"], table["size"] = random.choice(list("rgb"), rows), random.choice(["small", "large"], rows)
        table["y"] = np.where(table["x0"] * table["x1"] + random.normal(size=rows) / 2 > 0, "yes", "no")
        table.to_csv(f"{rows}.csv", index=False)
        inputs[f"{rows}.csv"] = ["data=csv", "data.target=y"]
    for count in (1000, 10_000):
        for index in range(count):
            folder = Path(f"{count}-images", str(index % 4))
            folder.mkdir(parents=True, exist_ok=True)
            pixels = random.integers(0, 150 + 20 * (index % 4), (*random.integers(40, 160, 2), 3), np.uint8)
            Image.fromarray(pixels).save(folder / f"{index}.jpg")
        inputs[f"{count}-images"] = ["data=image_folder"]
    for path, overrides in inputs.items():
        loading = measured(sys.executable, "-c", LOAD, Path(path).absolute())
        sweep = measured(
            *DROPSWEEP, "-m", *overrides, f"data.path={path}", "hydra.sweeper.n_trials=3", "confirm.seeds=0"
        )
        print(f"{path:13} first load {loading}; 3 reference and 3 search trials {sweep}", flush=True)


def accuracy():
    """Default flags on scikit-learn's tables, beside its own MLP on the same scaled features and split."""
    from sklearn import datasets
    from sklearn.neural_network import MLPClassifier

    for name in ("wine", "breast_cancer", "digits"):
        getattr(datasets, f"load_{name}")(as_frame=True).frame.to_csv(f"{name}.csv", index=False)
        cost = measured(
            *DROPSWEEP, "-m", "data=csv", f"data.path={name}.csv", "data.target=target", f"hydra.sweep.dir={name}"
        )
        table = prepare(TableConfig("csv", path=str(Path(f"{name}.csv").absolute()), target="target"), None)
        (x, y), (train, test, holdout) = table.arrays(), table.rows()
        fits = [MLPClassifier(max_iter=2000, random_state=seed).fit(x[train], y[train]) for seed in range(5)]
        theirs = [np.mean([fit.score(x[rows], y[rows]) for fit in fits]) for rows in (test, holdout)]
        confirmed = dropsweep.load_results(name).query("phase == 'confirm'")
        print(f"{name} ({cost}): scikit-learn test {theirs[0]:.3f}, holdout {theirs[1]:.3f}")
        print(confirmed.groupby(["dropout1", "dropout2"])[["test_acc", "holdout_acc"]].mean().round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    benchmarks = {each.__name__: each for each in (trials, report, data, accuracy)}
    parser.add_argument("what", choices=benchmarks)
    chosen = benchmarks[parser.parse_args().what]
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["DROPSWEEP_CACHE"] = scratch
        chosen()
