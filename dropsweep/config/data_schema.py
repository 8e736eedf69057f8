"""The `data.*` keys of each source: types, defaults and valid values."""

from dataclasses import dataclass, field
from typing import Any

from omegaconf import MISSING

from dropsweep.config.rules import BELOW_ONE, POSITIVE, Rule, one_of


@dataclass
class DataConfig:
    name: str = MISSING
    batch_size: int | None = 256  # None: from the size of the training split
    train_size: int | None = None
    holdout: float = 0.5
    max_gib: float | None = None  # None: half of the memory that the machine or container allows


@dataclass
class VisionConfig(DataConfig):
    root: str | None = None


@dataclass
class OwnDataConfig(DataConfig):
    batch_size: int | None = None
    test_share: float = 0.3
    task: str = "auto"
    copies: str = "auto"  # whether equal examples stay in one split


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
    keep: list[str] = field(default_factory=list)  # columns that no check for leaks may touch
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
    train: Any = MISSING
    test: Any = None
    keep: list[int] = field(default_factory=list)


# The options of the data group, by their schema.
DATA_NAMES: dict[type, tuple[str, ...]] = {
    DataConfig: ("fashion_sample",),
    VisionConfig: ("fashion_mnist", "mnist", "kmnist", "cifar10"),
    TableConfig: ("csv",),
    NpzConfig: ("npz",),
    ImageFolderConfig: ("image_folder",),
    DatasetConfig: ("dataset",),
}
DATA_RULES: dict[str, Rule] = {
    "data.batch_size": POSITIVE,
    "data.train_size": POSITIVE,
    "data.holdout": BELOW_ONE,
    "data.max_gib": POSITIVE,
    "data.test_share": ((lambda value: 0 < value < 1), "above 0 and below 1"),
    "data.image_size": POSITIVE,
    "data.decimal": one_of("point", "comma"),
    "data.task": one_of("auto", "classification", "regression"),
    "data.copies": one_of("auto", "together", "apart"),
}
PATH_KEYS = ("root", "path", "test_path")
# Their whole effect shows in the data's fingerprint, so a sweep that resumes compares that instead.
READING_KEYS = (
    *PATH_KEYS,
    *("max_gib", "categorical", "numeric", "decimal", "encoding", "header"),
    *("task", "copies", "group", "time", "keep"),
)
