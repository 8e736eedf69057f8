"""What has to be settled before training: the data, the values left open, and the output folder."""

import math
import os
import platform
import tempfile
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from dropsweep.config.data_schema import PATH_KEYS
from dropsweep.config.schema import Config
from dropsweep.data.prepared import PreparedData
from dropsweep.data.sources import prepare
from dropsweep.errors import DropsweepError
from dropsweep.jobs.usercode import instantiate
from dropsweep.results.columns import HISTORY_FILE, REPORT_FILE, RESULTS_FILE
from dropsweep.results.manifest import DataFacts, Manifest, load_manifest

TARGET_STEPS = 1500
_KINDS = {"single": "a single run", "sweep": "a sweep", "stock": "a sweep by one of Hydra's stock sweepers"}


def with_absolute_paths(config: Config, launch_folder: str) -> Config:
    paths: dict[str, Any] = {
        key: os.path.normpath(Path(launch_folder, Path(path).expanduser()))
        for key in PATH_KEYS
        if (path := getattr(config.data, key, None))
    }
    return replace(config, data=replace(config.data, **paths))


def prepare_data(config: Config) -> PreparedData:
    return prepare(config.data, instantiate)


@cache
def _counts(data: PreparedData) -> tuple[int, int, int, float]:
    train, test, holdout = data.rows()
    return len(train), len(test), len(holdout), float(np.bincount(data.arrays()[1][test]).max() / len(test))


def facts_of(data: PreparedData, condition: dict[str, str]) -> DataFacts:
    n_train, n_test, n_holdout, majority_share = _counts(data)
    return DataFacts(condition, data.fingerprint, n_train, n_test, n_holdout, len(data.classes), majority_share)


def with_automatic_values(config: Config, data: PreparedData) -> Config:
    """Fill in a null batch size, number of epochs and tolerance from the size of the data."""
    n_train, n_test, *_ = _counts(data)
    batch_size = config.data.batch_size or min(256, max(16, 2 ** int(math.log2(n_train / 16))))
    epochs = config.epochs or min(100, max(10, round(TARGET_STEPS / math.ceil(n_train / batch_size))))
    tolerance = config.objective.tolerance
    if tolerance is None:
        tolerance = min(1.0, max(0.01, math.ceil(2e4 / n_test) / 1e4))
    return replace(
        config,
        epochs=epochs,
        data=replace(config.data, batch_size=batch_size),
        objective=replace(config.objective, tolerance=tolerance),
    )


def describe_data(config: Config, data: PreparedData) -> list[str]:
    n_train, n_test, n_holdout, _ = _counts(data)
    return [
        f"Data: {config.data.name}, {n_train:,} training, {n_test:,} test and {n_holdout:,} holdout examples of "
        f"{'x'.join(map(str, data.shape))}, {len(data.classes)} classes",
        *(f"  {note}" for note in data.notes),
        f"Training: {config.epochs} epochs, batch {config.data.batch_size}, "
        f"{config.optimizer.name} at {config.optimizer.lr:g} ({config.optimizer.schedule})",
    ]


def versions() -> dict[str, str]:
    packages = ("dropsweep", "torch", "numba", "hydra-core", "optuna")
    return {"python": platform.python_version()} | {package: version(package) for package in packages}


def open_folder(folder: Path, kind: str) -> Manifest | None:
    """Make sure that we can write to the folder and spoil nothing in it. Returns any earlier manifest."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise DropsweepError(
            f"Cannot write to {folder}: {error.strerror}. Choose another folder with "
            f"hydra.{'run' if kind == 'single' else 'sweep'}.dir=..."
        ) from error
    ours = [name for name in (RESULTS_FILE, HISTORY_FILE, REPORT_FILE, "trials", "winner") if (folder / name).exists()]
    manifest = load_manifest(folder)
    if manifest is None and ours:
        raise DropsweepError(
            f"{folder} already has a '{ours[0]}', and no sweep.json to say whose. Choose another folder."
        )
    if manifest and manifest.kind != kind:
        raise DropsweepError(f"{folder} holds {_KINDS[manifest.kind]}. Choose another folder for {_KINDS[kind]}.")
    return manifest
