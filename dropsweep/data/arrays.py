"""Data that arrives as arrays: an .npz file, or a torch Dataset."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from dropsweep.config.data_schema import DatasetConfig, NpzConfig, OwnDataConfig
from dropsweep.data.decoded import SPLIT_SEED, Decoded, check_size, label_and_split, name_classes, standardise
from dropsweep.errors import DropsweepError
from dropsweep.seeding import seed_everything


def decode_npz(path: Path, config: NpzConfig) -> Decoded:
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), str(path), config)
        with np.load(path, allow_pickle=False) as stored:
            names = {name.lower(): name for name in stored.files}
            x, y = config.features.lower(), config.target.lower()
            ends = [""] if x in names else ["_train", "_test"] if f"{x}_test" in names else ["_train"]
            if not {part + end for part in (x, y) for end in ends} <= names.keys():
                raise DropsweepError(
                    f"{path} holds {', '.join(stored.files)}. Expected {x} and {y}, or {x}_train, {y}_train, "
                    f"{x}_test and {y}_test; data.features and data.target set other names."
                )
            features, targets = ([np.atleast_1d(stored[names[part + end]]) for end in ends] for part in (x, y))
    except zipfile.BadZipFile as error:
        raise DropsweepError(f"{path} is truncated or is not an .npz file. Save it with numpy.savez.") from error
    except ValueError as error:
        raise DropsweepError(
            f"{path} holds pickled objects or is damaged ({error}). Save plain arrays of numbers or text."
        ) from error
    if list(map(len, features)) != list(map(len, targets)) or len({part.shape[1:] for part in features}) > 1:
        shapes = ", ".join(str(part.shape) for part in features + targets)
        raise DropsweepError(f"The arrays in {path} do not fit together; their shapes are {shapes}.")
    joined = features[0] if len(features) == 1 else np.concatenate(features)
    return _decode(joined, np.concatenate(targets), len(targets[0]), config, str(path))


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
            for example, label, *_ in dataset if streamed else map(dataset.__getitem__, range(len(dataset))):
                features.append(np.array(np.asarray(example)))
                targets.append(np.asarray(label))
                if len(features) % 1024 == 1:
                    # The examples are held twice while they are joined.
                    check_size(2 * max(total, len(features)) * features[0].nbytes, "The Dataset", config)
            n_train = n_train or len(features)
    except DropsweepError:
        raise
    except Exception as error:
        raise DropsweepError(f"Reading (example, label) pairs from the Dataset failed: {error!r}") from error
    if len(shapes := {example.shape for example in features}) != 1:
        sizes = " and ".join(map(str, sorted(shapes)[:2])) or "nothing"
        raise DropsweepError(f"The Dataset's examples must have one shape, but it gave {sizes}.")
    return _decode(np.stack(features), np.stack(targets), n_train, config, "the Dataset")


def _decode(features: np.ndarray, targets: np.ndarray, n_train: int, config: OwnDataConfig, what: str) -> Decoded:
    if features.dtype.kind not in "biuf" or not features.size:
        raise DropsweepError(f"The features in {what} must be numbers; got {features.shape} of {features.dtype}.")
    if targets.size != len(targets):
        raise DropsweepError(f"The labels in {what} have shape {targets.shape}. Give one class an example.")
    if features.dtype.kind == "f" and np.isinf(features).any():
        raise DropsweepError(f"Example {np.argwhere(np.isinf(features))[0][0] + 1} in {what} has an infinite value.")
    given = np.arange(len(targets)) >= n_train if n_train < len(targets) else None
    labels, classes, is_test = label_and_split(targets.ravel(), given, config.test_share, f"The label in {what}")

    if features.ndim == 3:
        features = features[:, None]
    elif features.ndim == 4 and features.shape[3] in (1, 3, 4) and features.shape[1] not in (1, 3, 4):
        features = features.transpose(0, 3, 1, 2)
    if features.ndim == 4 and features.dtype == np.uint8:
        return Decoded(features, labels, is_test, classes, [name_classes(classes), "8-bit images, scaled to [0, 1]"])

    check_size(4 * features.size, what, config)
    if features.ndim == 1:
        features = features[:, None]
    scaled, means, scales = np.empty(features.shape, np.float32), [], []
    for index in range(features.shape[1]):
        scaled[:, index], mean, scale = standardise(features[:, index].astype(np.float64), is_test)
        means.append(mean)
        scales.append(scale)
    note = f"each {'column' if features.ndim == 2 else 'channel'} standardised on the training split"
    return Decoded(scaled, labels, is_test, classes, [name_classes(classes), note], {"mean": means, "scale": scales})
