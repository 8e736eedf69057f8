"""The `data.*` keys of each source: types, defaults and valid values."""

from dataclasses import dataclass, field
from typing import Any

from omegaconf import MISSING

from dropsweep.config.rules import BELOW_ONE, POSITIVE, SHARE, Rule, one_of


@dataclass
class DataConfig:
    """The keys that every source has."""

    name: str = MISSING
    # None means that the size follows from that of the training split.
    batch_size: int | None = 256
    train_size: int | None = None
    holdout: float = 0.5
    # None means half of the memory that the machine or container allows.
    max_gib: float | None = None


@dataclass
class VisionConfig(DataConfig):
    """One of torchvision's sets of images."""

    root: str | None = None


@dataclass
class OwnDataConfig(DataConfig):
    """The keys that all of a user's own data has."""

    batch_size: int | None = None
    test_share: float = 0.3
    task: str = "auto"
    # Whether equal examples stay together in one split.
    copies: str = "auto"
    folds: int | str = "auto"
    # These two are for rows of numbers, and not for images.
    clip: float | None = 3.0
    bins: int | str = "auto"


@dataclass
class FileConfig(OwnDataConfig):
    path: str = MISSING


@dataclass
class TableConfig(FileConfig):
    target: str = MISSING
    test_path: str | None = None
    group: str | None = None
    time: str | None = None
    header: bool = True
    drop: list[str] = field(default_factory=list)
    # The columns that no check for leaks may touch.
    keep: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    numeric: list[str] = field(default_factory=list)
    decimal: str | None = None
    encoding: str = "utf-8"


@dataclass
class NpzConfig(FileConfig):
    features: str = "x"
    target: str = "y"
    keep: list[int] = field(default_factory=list)


@dataclass
class ImageFolderConfig(FileConfig):
    image_size: int = 32


@dataclass
class DatasetConfig(OwnDataConfig):
    """PyTorch datasets, each built from a node with a `_target_`."""

    train: Any = MISSING
    test: Any = None
    keep: list[int] = field(default_factory=list)


# For each schema of the data group, the options that use it.
DATA_NAMES: dict[type, tuple[str, ...]] = {
    DataConfig: ("fashion_sample",),
    VisionConfig: ("fashion_mnist", "mnist", "kmnist", "cifar10"),
    TableConfig: ("csv",),
    NpzConfig: ("npz",),
    ImageFolderConfig: ("image_folder",),
    DatasetConfig: ("dataset",),
}

_MOST_FOLDS_OR_BINS = 100


def _is_auto_off_or_several(value: int | str) -> bool:
    if isinstance(value, str):
        return value == "auto"
    return value == 0 or 2 <= value <= _MOST_FOLDS_OR_BINS


_AUTO_OFF_OR_SEVERAL = Rule(_is_auto_off_or_several, f"auto, 0, or from 2 to {_MOST_FOLDS_OR_BINS}")

DATA_RULES: dict[str, Rule] = {
    "data.batch_size": POSITIVE,
    "data.train_size": POSITIVE,
    "data.holdout": BELOW_ONE,
    "data.max_gib": POSITIVE,
    "data.test_share": SHARE,
    "data.image_size": POSITIVE,
    "data.decimal": one_of("point", "comma"),
    "data.task": one_of("auto", "classification", "regression"),
    "data.copies": one_of("auto", "together", "apart"),
    "data.folds": _AUTO_OFF_OR_SEVERAL,
    "data.bins": _AUTO_OFF_OR_SEVERAL,
    "data.clip": POSITIVE,
}

SHARE_KEYS = ("data.test_share", "data.holdout")
PATH_KEYS = ("root", "path", "test_path")

# The whole effect of these keys shows in the data's fingerprint. So a sweep that resumes compares
# the fingerprint instead of their values.
READING_KEYS = (
    *PATH_KEYS,
    "max_gib",
    "categorical",
    "numeric",
    "decimal",
    "encoding",
    "header",
    "task",
    "copies",
    "group",
    "time",
    "keep",
)
