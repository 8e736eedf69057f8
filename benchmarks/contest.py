"""What throughput.py and gpu.py share: a case's data, dropsweep's command, and a ratio of times."""

import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from stock import split_arrays

from dropsweep.config.data_schema import NpzConfig, TableConfig, VisionConfig

HERE = Path(__file__).parent
TABLE_PREFIX = "table of "
COLOUR_PREFIX = "colour "
FIRST_PREFIX = "first "
FASHION_TRAIN_SIZE = 60_000
FASHION_DIVISORS = {"all": 1, "fifth": 5, "twentieth": 20}


@dataclass(frozen=True)
class CaseData:
    """The same examples for both sides."""

    file: str  # The arrays, for a peer.
    overrides: list[str]  # For dropsweep.


def random_table(n_rows):
    """Twenty columns of numbers, and a noisy label that depends on three of them."""
    random = np.random.default_rng(0)
    values = random.normal(size=(n_rows, 20)).round(3)
    table = pd.DataFrame(values).add_prefix("x")
    signal = table["x0"] * table["x1"] + table["x2"]
    noise = random.normal(size=n_rows)
    table["y"] = np.where(signal > noise, "yes", "no")
    return table


def colour_images(count):
    """Fashion-MNIST's clothes in random colours on noise, of 32 by 32 pixels, and their labels."""
    grey, labels, *_ = split_arrays(VisionConfig("fashion_mnist", train_size=count))
    padded = np.pad(grey, [(0, 0), (0, 0), (2, 2), (2, 2)])
    random = np.random.default_rng(0)
    tints = random.uniform(0.25, 0.75, size=(count, 3, 1, 1))
    noise = random.integers(64, size=(count, 3, 32, 32))
    return (padded * tints + noise).astype(np.uint8), labels


def write_data(name, folder):
    """Store in `folder` the data that a case names."""
    if name.startswith(TABLE_PREFIX):
        n_rows = int(name.removeprefix(TABLE_PREFIX))
        path = folder / f"{n_rows}.csv"
        random_table(n_rows).to_csv(path, index=False)
        keys = {"path": str(path), "target": "y", "holdout": 0, "folds": 0}
        config = TableConfig("csv", **keys)
    elif name.startswith(COLOUR_PREFIX):
        count = int(name.removeprefix(COLOUR_PREFIX))
        path = folder / f"{count}.npz"
        images, labels = colour_images(count)
        np.savez(path, x=images, y=labels)
        keys = {"path": str(path), "holdout": 0, "folds": 0}
        config = NpzConfig("npz", **keys)
    elif name.startswith(FIRST_PREFIX):
        keys = {"train_size": int(name.removeprefix(FIRST_PREFIX)), "holdout": 0}
        config = VisionConfig("fashion_mnist", **keys)
    else:
        # The holdout is never scored, so a larger one shrinks the test split in proportion.
        divisor = FASHION_DIVISORS[name]
        keys = {"train_size": FASHION_TRAIN_SIZE // divisor, "holdout": 1 - 1 / divisor}
        config = VisionConfig("fashion_mnist", **keys)

    file = folder / f"{name}.npz"
    np.savez(file, *split_arrays(config))
    overrides = [f"data.{key}={value}" for key, value in keys.items()]
    return CaseData(file=str(file), overrides=[f"data={config.name}", *overrides])


def _model_choice(case):
    if not case.has_own_model:
        return [f"model={case.model}"]
    return [
        f"--allow={HERE / 'stock.py'}",
        "model=custom",
        "model._target_=stock.own_model",
        f"+model.kind={case.model}",
    ]


def sweep_command(cases, data, n_seeds, folder):
    """One sweep over some cases that differ in batch size alone."""
    batch_sizes = ",".join(str(case.batch) for case in cases)
    seeds = ",".join(str(seed) for seed in range(n_seeds))
    case = cases[0]
    command = [sys.executable, "-m", "dropsweep", "-m"]
    command += _model_choice(case)
    command += data.overrides
    if case.channels:
        command.append(f"++model.channels={list(case.channels)}")
    command += [
        f"++model.hidden={list(case.hidden)}",
        f"++model.dropout0={case.dropout0}",
        f"++model.dropout1={case.dropout1}",
        f"++model.dropout2={case.dropout2}",
    ]
    command += [f"optimizer={case.optimizer}", f"optimizer.lr={case.lr}", f"epochs={case.epochs}"]
    command += [f"data.batch_size={batch_sizes}", f"seed={seeds}"]
    command += ["sweep=grid", "pruner=none", "confirm.seeds=0", f"hydra.sweep.dir={folder}"]
    return command


def ratios_by_round(theirs, ours):
    """From the seconds of each round, how many times as fast we are."""
    return [other / mine for other, mine in zip(theirs, ours, strict=True)]


def speedup(theirs, ours):
    """The median of those ratios, and their range."""
    ratios = ratios_by_round(theirs, ours)
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
