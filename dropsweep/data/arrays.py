"""Data that arrives as arrays: an .npz file, or a torch Dataset."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from dropsweep.config.data_schema import DatasetConfig, NpzConfig
from dropsweep.data.assembling import assemble
from dropsweep.data.copies import find_copies
from dropsweep.data.decoded import Decoded
from dropsweep.data.dividing import divide
from dropsweep.data.encoders.arrays import ArrayEncoder, PixelEncoder
from dropsweep.data.leaks import copies_target
from dropsweep.data.memory import FLOAT32_BYTES, check_size
from dropsweep.data.readers.arrays import NpzArchive, as_examples, open_npz
from dropsweep.data.splits import SPLIT_SEED
from dropsweep.data.targets import TargetValues, read_target
from dropsweep.errors import DropsweepError
from dropsweep.system.seeding import seed_everything

_EXAMPLES_BETWEEN_SIZE_CHECKS = 1024


@dataclass(frozen=True)
class _GivenArrays:
    """The user's examples as they came. Any after the first `n_train` are for testing."""

    features: np.ndarray
    targets: np.ndarray
    n_train: int

    def given_test(self) -> np.ndarray | None:
        """Marks the test examples, if the user set some apart."""
        n_examples = len(self.targets)
        if not 0 < self.n_train < n_examples:
            return None
        return np.arange(n_examples) >= self.n_train


@dataclass
class _CollectedExamples:
    """The examples of the Datasets, one by one."""

    features: list[np.ndarray] = field(default_factory=list)
    targets: list[np.ndarray] = field(default_factory=list)
    n_train: int = 0


def decode_npz(path: Path, config: NpzConfig) -> Decoded:
    arrays = _read_npz(path, config)
    return _decode(arrays, config, what=str(path), reading={"features": config.features})


def _read_npz(path: Path, config: NpzConfig) -> _GivenArrays:
    x = config.features.lower()
    y = config.target.lower()
    with open_npz(path, config.max_gib) as archive:
        endings = _endings(archive, x)
        feature_names = [x + ending for ending in endings]
        target_names = [y + ending for ending in endings]
        if not all(name in archive for name in feature_names + target_names):
            held = ", ".join(archive.names)
            in_splits = f"{x}_train, {y}_train, {x}_test and {y}_test"
            raise DropsweepError(
                f"{path} holds {held}. Expected {x} and {y}, or {in_splits}; "
                "data.features and data.target set other names."
            )
        features = [np.atleast_1d(archive[name]) for name in feature_names]
        targets = [np.atleast_1d(archive[name]) for name in target_names]

    if not _fit_together(features, targets):
        shapes = ", ".join(str(part.shape) for part in features + targets)
        raise DropsweepError(
            f"The arrays in {path} do not fit together; their shapes are {shapes}."
        )
    # Joining copies the features, which a single array can be spared.
    all_features = features[0] if len(features) == 1 else np.concatenate(features)
    return _GivenArrays(all_features, np.concatenate(targets), n_train=len(targets[0]))


def _endings(archive: NpzArchive, features_name: str) -> list[str]:
    """How the names of the arrays end: those of the training data, then any of the test data."""
    if features_name in archive:
        return [""]
    if f"{features_name}_test" in archive:
        return ["_train", "_test"]
    return ["_train"]


def _fit_together(features: list[np.ndarray], targets: list[np.ndarray]) -> bool:
    """Whether each example has a target, and the training and test parts are shaped alike."""
    for part, its_targets in zip(features, targets, strict=True):
        if len(part) != len(its_targets):
            return False
    feature_shapes = {part.shape[1:] for part in features}
    target_shapes = {part.shape[1:] for part in targets}
    return len(feature_shapes) == len(target_shapes) == 1


def decode_datasets(config: DatasetConfig, instantiate: Callable[[Any], Any]) -> Decoded:
    # A random transform is drawn once, and should be the same each time.
    seed_everything(SPLIT_SEED)
    datasets = [instantiate(node) for node in (config.train, config.test) if node is not None]
    try:
        collected = _collect(datasets, config.max_gib)
    except DropsweepError:
        raise
    except Exception as error:
        raise DropsweepError(
            f"Reading (example, label) pairs from the Dataset failed: {error!r}"
        ) from error
    return _decode(_stacked(collected), config, what="the Dataset", reading={})


def _collect(datasets: list[Any], max_gib: float | None) -> _CollectedExamples:
    n_announced = sum(len(dataset) for dataset in datasets if hasattr(dataset, "__len__"))
    collected = _CollectedExamples()
    features = collected.features
    for dataset in datasets:
        for example, label, *_ in _items(dataset):
            # It is copied, because a Dataset may put its next example in the same memory.
            features.append(np.asarray(example).copy(order="K"))
            collected.targets.append(np.asarray(label))
            if len(features) % _EXAMPLES_BETWEEN_SIZE_CHECKS == 1:
                n_bytes = max(n_announced, len(features)) * features[0].nbytes
                # The examples are held twice while they are joined.
                check_size(2 * n_bytes, "The Dataset", max_gib)
        if not collected.n_train:
            collected.n_train = len(features)
    return collected


def _items(dataset: Any) -> Iterable[Any]:
    from torch.utils.data import IterableDataset

    if isinstance(dataset, IterableDataset):
        return dataset
    return map(dataset.__getitem__, range(len(dataset)))


def _stacked(collected: _CollectedExamples) -> _GivenArrays:
    shapes = sorted({example.shape for example in collected.features})
    if len(shapes) != 1:
        gave = " and ".join(map(str, shapes[:2])) if shapes else "nothing"
        raise DropsweepError(f"The Dataset's examples must have one shape, but it gave {gave}.")
    return _GivenArrays(
        features=np.stack(collected.features),
        targets=np.stack(collected.targets),
        n_train=collected.n_train,
    )


def _decode(
    arrays: _GivenArrays, config: NpzConfig | DatasetConfig, what: str, reading: dict[str, Any]
) -> Decoded:
    """`what` names the source in messages, and `reading` is stored for reading new examples."""
    features = as_examples(arrays.features, what)
    given_test = arrays.given_test()
    target = _read_labels(arrays.targets, given_test, config.task, what)

    are_pixels = features.ndim == 4 and features.dtype == np.uint8
    bytes_per_value = 1 if are_pixels else FLOAT32_BYTES
    check_size(features.size * bytes_per_value, what, config.max_gib)

    notes = ["8-bit images, scaled to [0, 1]" if are_pixels else _describe_scaling(features)]
    copies = find_copies(features, config.copies, notes)
    division = divide(target, given_test, config, notes, features[0].size, copies)
    if are_pixels:
        pixel_encoder = PixelEncoder(features.shape[1:], reading)
        return assemble(pixel_encoder, features, target, division, config, notes)

    if features.ndim == 2:
        _refuse_label_copies(features, target, division.is_train, config.keep, what)
    encoder = ArrayEncoder.fit(features, division.is_train, reading)
    ids = None
    if _may_be_ids(features):
        ids = features
        # This continues the first note, which is the one about scaling.
        notes[0] += ", unless the model has an Embedding and takes them as token IDs"
    return assemble(encoder, encoder.transform(features), target, division, config, notes, ids)


def _read_labels(
    targets: np.ndarray, given_test: np.ndarray | None, task: str, what: str
) -> TargetValues:
    has_one_value_each = targets.size == len(targets)
    if has_one_value_each:
        # Long-tailed data sets number their classes by size, and so look just like counts.
        named = f"The label in {what}"
        return read_target(targets.ravel(), given_test, task, named, may_be_counts=False)
    if task == "regression" or not _are_one_hot(targets):
        raise DropsweepError(
            f"The labels in {what} have shape {targets.shape}, and are not one-hot. "
            "Give one class an example, or one number to predict."
        )
    classes = targets.argmax(axis=1)
    return read_target(classes, given_test, "classification", f"The one-hot label in {what}")


def _are_one_hot(targets: np.ndarray) -> bool:
    if targets.ndim != 2:
        return False
    if not np.isin(targets, (0, 1)).all():
        return False
    return bool((targets.sum(axis=1) == 1).all())


def _describe_scaling(features: np.ndarray) -> str:
    part = "column" if features.ndim == 2 else "channel"
    return f"each {part} standardised on the training examples"


def _may_be_ids(features: np.ndarray) -> bool:
    are_rows_of_integers = features.ndim == 2 and features.dtype.kind in "iu"
    return are_rows_of_integers and features.min() >= 0


def _refuse_label_copies(
    features: np.ndarray, target: TargetValues, is_train: np.ndarray, kept: list[int], what: str
) -> None:
    train = np.flatnonzero(is_train)
    for index, column in enumerate(features.T):
        if index not in kept and copies_target(column, target, train):
            raise DropsweepError(
                f"Column {index} (from 0) of the features in {what} is a copy of the label, so "
                "any model would look perfect. Remove it. If it really is known before the label "
                f"is, add 'data.keep=[{index}]'."
            )
