"""The keys of a run, their types and their defaults. conf/ composes these."""

from dataclasses import asdict, dataclass, field, is_dataclass
from typing import Any

from omegaconf import MISSING

from dropsweep.config.data_schema import DATA_NAMES, DataConfig
from dropsweep.core.sites import find_sites


@dataclass
class OptimizerConfig:
    name: str = MISSING
    lr: float = MISSING
    schedule: str = "linear"
    weight_decay: float = 0.0


@dataclass
class SGDConfig(OptimizerConfig):
    momentum: float = 0.0


@dataclass
class AdamConfig(OptimizerConfig):
    beta1: float = 0.9
    beta2: float = 0.999
    eps: float = 1e-8


@dataclass
class ObjectiveConfig:
    name: str = "gap"
    score: str | None = "auto"  # None once it is known to be a training function's own
    tolerance: float | None = 0.01  # None: 0.01, or two test examples if that is more
    direction: Any = "minimize"  # for the stock Optuna sweeper


@dataclass
class PrunerConfig:
    name: str = MISSING


@dataclass
class ConfirmConfig:
    seeds: int = 5


@dataclass
class SweepConfig:
    name: str = MISSING
    rates: str = "interval(0.0,0.9)"
    n_points: int | None = 16  # None: more on more workers
    pairs: list[list[float]] | None = None
    sites: list[str] | None = None  # None: dropout1 and dropout2 where those exist, else every site
    fixed: list[str] = field(default_factory=list)


@dataclass
class TimeoutConfig:
    """In seconds."""

    trial: float | None = None
    sweep: float | None = None


@dataclass
class Config:
    trainer: Any = MISSING  # empty for the built-in loop; else a function and its arguments
    model: Any = MISSING  # a class or function, and its arguments
    data: DataConfig = MISSING
    optimizer: OptimizerConfig = MISSING
    objective: ObjectiveConfig = field(default_factory=ObjectiveConfig)
    pruner: PrunerConfig = field(default_factory=PrunerConfig)
    confirm: ConfirmConfig = field(default_factory=ConfirmConfig)
    sweep: SweepConfig = field(default_factory=SweepConfig)
    timeout: TimeoutConfig = field(default_factory=TimeoutConfig)
    checkpoint: str = "last"
    epochs: int | None = 10  # None: from the size of the training split
    seed: int = 0
    device: str = "auto"

    @property
    def root(self) -> str:
        """The group that holds the sites."""
        return "trainer" if self.trainer else "model"

    @property
    def target(self) -> str:
        return getattr(self, self.root)["_target_"]

    @property
    def sites(self) -> dict[str, float]:
        values = flatten(getattr(self, self.root), f"{self.root}.")
        return {
            key: float(values[key])
            for key in find_sites(values, self.sweep.sites or (), self.sweep.fixed)
        }

    def is_used(self, key: str) -> bool:
        """A training function brings its own model, data and optimizer."""
        return not self.trainer or key.split(".")[0] not in (
            "model",
            "data",
            "optimizer",
            "epochs",
            "checkpoint",
        )


# The option of the model group that builds each of our own networks.
BUILT_IN_MODELS = {
    "dropsweep.models.MLP": "mlp",
    "dropsweep.models.ScratchMLP": "scratch",
    "dropsweep.models.CNN": "cnn",
}


# The options of the optimizer and data groups, by their schema.
NAMES: dict[type, tuple[str, ...]] = {
    SGDConfig: ("sgd",),
    AdamConfig: ("adam", "adamw"),
    **DATA_NAMES,
}


def flatten(node: Any, prefix: str = "") -> dict[str, Any]:
    """The leaves of nested dataclasses and dicts, by dotted key."""
    if is_dataclass(node):
        node = vars(node)
    if not isinstance(node, dict):
        return {prefix[:-1]: node}
    return {
        key: leaf
        for name, child in node.items()
        for key, leaf in flatten(child, f"{prefix}{name}.").items()
    }


def as_dict(config: Config) -> dict[str, Any]:
    """The keys that have an effect."""
    return {
        key: value for key, value in asdict(config).items() if config.is_used(key) and value != {}
    }
