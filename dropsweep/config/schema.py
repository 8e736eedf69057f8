"""The keys of a run, their types and their defaults. conf/ composes these."""

from dataclasses import dataclass, field, is_dataclass
from typing import Any

from omegaconf import MISSING

from dropsweep.config.data_schema import DATA_NAMES, DataConfig


@dataclass
class MLPConfig:
    _target_: str = "dropsweep.models.MLP"
    hidden: list[int] = field(default_factory=lambda: [256, 256])
    dropout1: float = 0.2
    dropout2: float = 0.5
    noise: str = "bernoulli"
    init: str = "default"


@dataclass
class CNNConfig(MLPConfig):
    _target_: str = "dropsweep.models.CNN"
    hidden: list[int] = field(default_factory=lambda: [128])
    channels: list[int] = field(default_factory=lambda: [16, 32])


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
    n_points: int = 16
    pairs: list[list[float]] | None = None


@dataclass
class Config:
    model: Any = MISSING  # a user's own model may have any keys
    data: DataConfig = MISSING
    optimizer: OptimizerConfig = MISSING
    objective: ObjectiveConfig = field(default_factory=ObjectiveConfig)
    pruner: PrunerConfig = field(default_factory=PrunerConfig)
    confirm: ConfirmConfig = field(default_factory=ConfirmConfig)
    sweep: SweepConfig = field(default_factory=SweepConfig)
    epochs: int | None = 10  # None: from the size of the training split
    seed: int = 0
    device: str = "auto"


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
    return {key: leaf for name, child in node.items() for key, leaf in flatten(child, f"{prefix}{name}.").items()}
