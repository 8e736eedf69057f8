"""The trainer that a config asks for."""

from dropsweep.config.schema import Config
from dropsweep.storage.manifest import DataFacts
from dropsweep.trainers.builtin.trainer import BuiltinTrainer
from dropsweep.trainers.command.trainer import CommandTrainer
from dropsweep.trainers.function.trainer import FunctionTrainer
from dropsweep.trainers.interface import Trainer


def trainer_for(config: Config, earlier: DataFacts | None) -> Trainer:
    """`earlier` is what a resumed sweep settled for the same condition."""
    if config.command:
        return CommandTrainer.of(config)
    if config.trainer:
        return FunctionTrainer.of(config)
    return BuiltinTrainer.of(config, earlier)
