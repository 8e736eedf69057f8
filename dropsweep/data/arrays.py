"""Data that arrives as arrays: an .npz file, or a torch Dataset."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from dropsweep.config.data_schema import DatasetConfig, NpzConfig
from dropsweep.data.copies import find_copies
from dropsweep.data.decoded import Decoded
from dropsweep.data.dividing import assemble, divide
from dropsweep.data.encoders.arrays import ArrayEncoder, PixelEncoder
from dropsweep.data.leaks import copies_target
from dropsweep.data.memory import check_size
from dropsweep.data.readers.arrays import as_examples, open_npz
from dropsweep.data.splits import SPLIT_SEED
from dropsweep.data.targets import Target, read_target
from dropsweep.errors import DropsweepError
from dropsweep.system.seeding import seed_everything


def decode_npz(path: Path, config: NpzConfig) -> Decoded:
    with open_npz(path, config.max_gib) as (stored, names):
        x, y = config.features.lower(), config.target.lower()
        ends = [""] if x in names else ["_train", "_test"] if f"{x}_test" in names else ["_train"]
        if not {part + end for part in (x, y) for end in ends} <= names.keys():
            raise DropsweepError(
                f"{path} holds {', '.join(stored.files)}. Expected {x} and {y}, or {x}_train, {y}_train, "
                f"{x}_test and {y}_test; data.features and data.target set other names."
            )
        features, targets = (
            [np.atleast_1d(stored[names[part + end]]) for end in ends] for part in (x, y)
        )
    alike = all(len({part.shape[1:] for part in parts}) == 1 for parts in (features, targets))
    if list(map(len, features)) != list(map(len, targets)) or not alike:
        shapes = ", ".join(str(part.shape) for part in features + targets)
        raise DropsweepError(
            f"The arrays in {path} do not fit together; their shapes are {shapes}."
        )
    joined = features[0] if len(features) == 1 else np.concatenate(features)
    return _decode(
        joined,
        np.concatenate(targets),
        len(targets[0]),
        config,
        str(path),
        {"features": config.features},
    )


def decode_datasets(config: DatasetConfig, instantiate: Callable[[Any], Any]) -> Decoded:
    import torch

    seed_everything(SPLIT_SEED)  # a random transform is drawn once, and the same each time
    datasets = [instantiate(node) for node in (config.train, config.test) if node is not None]
    try:
        sized = [dataset for dataset in datasets if hasattr(dataset, "__len__")]
        total = sum(map(len, sized))
        features: list[np.ndarray] = []
        targets: list[np.ndarray] = []
        n_train = 0
        for dataset in datasets:
            streamed = isinstance(dataset, torch.utils.data.IterableDataset)
            for example, label, *_ in (
                dataset if streamed else map(dataset.__getitem__, range(len(dataset)))
            ):
                features.append(np.array(np.asarray(example)))
                targets.append(np.asarray(label))
                if len(features) % 1024 == 1:
                    # The examples are held twice while they are joined.
                    check_size(
                        2 * max(total, len(features)) * features[0].nbytes,
                        "The Dataset",
                        config.max_gib,
                    )
            n_train = n_train or len(features)
    except DropsweepError:
        raise
    except Exception as error:
        raise DropsweepError(
            f"Reading (example, label) pairs from the Dataset failed: {error!r}"
        ) from error
    if len(shapes := {example.shape for example in features}) != 1:
        sizes = " and ".join(map(str, sorted(shapes)[:2])) or "nothing"
        raise DropsweepError(f"The Dataset's examples must have one shape, but it gave {sizes}.")
    return _decode(np.stack(features), np.stack(targets), n_train, config, "the Dataset", {})


def _read_labels(targets: np.ndarray, given: np.ndarray | None, task: str, what: str) -> Target:
    if targets.size == len(targets):
        return read_target(targets.ravel(), given, task, f"The label in {what}")
    if (
        task == "regression"
        or targets.ndim != 2
        or not np.isin(targets, (0, 1)).all()
        or (targets.sum(1) != 1).any()
    ):
        raise DropsweepError(
            f"The labels in {what} have shape {targets.shape}, and are not one-hot. "
            "Give one class an example, or one number to predict."
        )
    return read_target(
        targets.argmax(axis=1), given, "classification", f"The one-hot label in {what}"
    )


def _decode(
    features: np.ndarray,
    targets: np.ndarray,
    n_train: int,
    config: NpzConfig | DatasetConfig,
    what: str,
    reading: dict[str, Any],
) -> Decoded:
    features = as_examples(features, what)
    given = np.arange(len(targets)) >= n_train if 0 < n_train < len(targets) else None
    target = _read_labels(targets, given, config.task, what)
    are_pixels = features.ndim == 4 and features.dtype == np.uint8
    check_size(features.size * (1 if are_pixels else 4), what, config.max_gib)
    scaling = (
        f"each {'column' if features.ndim == 2 else 'channel'} standardised on the training split"
    )
    notes = ["8-bit images, scaled to [0, 1]" if are_pixels else scaling]
    split = divide(target, given, config, notes, copies=find_copies(features, config.copies, notes))
    if are_pixels:
        return assemble(PixelEncoder(features.shape[1:], reading), features, target, split, notes)

    train = np.flatnonzero(~split.is_test)
    for index in range(features.shape[1] if features.ndim == 2 else 0):
        if index not in config.keep and copies_target(features[:, index], target, train):
            raise DropsweepError(
                f"Column {index} (from 0) of the features in {what} is a copy of the label, so any model would look "
                f"perfect. Remove it. If it really is known before the label is, add 'data.keep=[{index}]'."
            )
    encoder = ArrayEncoder.fit(features, ~split.is_test, reading)
    may_be_ids = features.ndim == 2 and features.dtype.kind in "iu" and features.min() >= 0
    notes[0] += ", unless the model has an Embedding and takes them as token IDs" * bool(may_be_ids)
    return assemble(
        encoder, encoder.transform(features), target, split, notes, features if may_be_ids else None
    )
