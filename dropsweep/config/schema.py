"""The keys of a run, their types and their defaults. The YAML files in conf/ compose these.

A new key is a field here. Its valid values go in validate.py. If it changes results,
storage/migrations.py needs the value under which older trials ran. The `data.*` keys are in
data_schema.py, and the `model.*` and `trainer.*` keys come from signatures.py.
"""

from dataclasses import asdict, dataclass, field, is_dataclass
from typing import Any

from omegaconf import MISSING

from dropsweep.config.command import COMMAND_NAME, Command, parse_command
from dropsweep.config.data_schema import DATA_NAMES, DataConfig
from dropsweep.core.rule import DEFAULT_WORTHWHILE
from dropsweep.core.sites import rates_in

# A function or a command brings its own model, data and loop, so these keys have no effect on it.
_BUILT_IN_TRAINER_KEYS = ("model", "data", "optimizer", "epochs", "checkpoint")


@dataclass
class OptimizerConfig:
    name: str = MISSING
    lr: float | None = MISSING
    schedule: str = "linear"
    weight_decay: float = 0.0


@dataclass
class SGDConfig(OptimizerConfig):
    momentum: float = 0.0


@dataclass
class AdamConfig(OptimizerConfig):
    """None for `lr` or `beta2` means that it follows from the data and the model."""

    beta1: float = 0.9
    beta2: float | None = 0.999
    eps: float = 1e-8


@dataclass
class ObjectiveConfig:
    name: str = "gap"
    # This becomes None once the score is known to be a training function's own.
    score: str | None = "auto"
    # None means 0.01, or the share of two test examples if that is more.
    tolerance: float | None = 0.01
    # This is for the stock Optuna sweeper.
    direction: Any = "minimize"


@dataclass
class PrunerConfig:
    name: str = MISSING


@dataclass
class ConfirmConfig:
    seeds: int | str = "auto"
    worthwhile: float = DEFAULT_WORTHWHILE


@dataclass
class SweepConfig:
    name: str = MISSING
    rates: str = "interval(0.0,0.9)"
    # None means that more workers get more points.
    n_points: int | None = 16
    pairs: list[list[float]] | None = None
    # None means dropout1 and dropout2 where those exist, and otherwise every site.
    sites: list[str] | None = None
    fixed: list[str] = field(default_factory=list)


@dataclass
class TimeoutConfig:
    """In seconds. None means no limit."""

    trial: float | None = None
    sweep: float | None = None


@dataclass
class Config:
    """Everything that decides one trial, and the keys that steer its sweep."""

    # A training function or a command, with its arguments. It is empty for the built-in trainer.
    trainer: Any = MISSING
    # If the command is a Hydra app, the values that a trial overrides, by the app's dotted keys.
    app: Any = field(default_factory=dict)
    # A class or function that builds the network, and its arguments.
    model: Any = MISSING
    data: DataConfig = MISSING
    optimizer: OptimizerConfig = MISSING
    objective: ObjectiveConfig = field(default_factory=ObjectiveConfig)
    pruner: PrunerConfig = field(default_factory=PrunerConfig)
    confirm: ConfirmConfig = field(default_factory=ConfirmConfig)
    sweep: SweepConfig = field(default_factory=SweepConfig)
    timeout: TimeoutConfig = field(default_factory=TimeoutConfig)
    checkpoint: str = "last"
    # None means that the number follows from the size of the training split.
    epochs: int | None = 10
    seed: int = 0
    device: str = "auto"

    @property
    def command(self) -> Command | None:
        if COMMAND_NAME not in self.trainer:
            return None
        return parse_command(self.trainer[COMMAND_NAME])

    @property
    def root(self) -> str:
        """The group that holds the sites."""
        if self.command and self.command.is_app:
            return "app"
        return "trainer" if self.trainer else "model"

    @property
    def target(self) -> str:
        """The dotted name of the training function, or else of the model."""
        if self.command:
            return "the command"  # as a message calls it
        node = getattr(self, self.root)
        return node["_target_"]

    @property
    def sites(self) -> dict[str, float]:
        """Each dropout rate, searched or not, by its full key."""
        node = getattr(self, self.root)
        return rates_in(node, self.root, self.sweep.sites or (), self.sweep.fixed)

    def is_used(self, key: str) -> bool:
        """Whether a key, or a whole group such as `data`, has an effect under this trainer."""
        if not self.trainer:
            return True
        top_level_key, _, _ = key.partition(".")
        return top_level_key not in _BUILT_IN_TRAINER_KEYS


# For the target of each of our own networks, the option of the model group that builds it.
BUILT_IN_MODELS = {
    "dropsweep.models.MLP": "mlp",
    "dropsweep.models.ScratchMLP": "scratch",
    "dropsweep.models.CNN": "cnn",
}

# For each schema of the optimizer and data groups, the options that use it.
OPTIONS_OF_SCHEMA: dict[type, tuple[str, ...]] = {
    SGDConfig: ("sgd",),
    AdamConfig: ("adam", "adamw"),
    **DATA_NAMES,
}


def flatten(node: Any, prefix: str = "") -> dict[str, Any]:
    """The leaves of nested dataclasses and dicts, by dotted key. A list is one leaf.

    Example:
        >>> flatten({"model": {"hidden": [64, 64]}, "seed": 0})
        {'model.hidden': [64, 64], 'seed': 0}
    """
    if is_dataclass(node):
        node = vars(node)
    if not isinstance(node, dict):
        return {prefix.removesuffix("."): node}

    leaves: dict[str, Any] = {}
    for name, child in node.items():
        leaves |= flatten(child, prefix=f"{prefix}{name}.")
    return leaves


def as_dict(config: Config) -> dict[str, Any]:
    """The keys that have an effect, as nested dicts. An empty group is left out."""
    used = {}
    for key, value in asdict(config).items():
        if config.is_used(key) and value != {}:
            used[key] = value
    return used
