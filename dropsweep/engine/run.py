"""A run that is ready to train, and the job that it makes of each trial."""

import shlex
from dataclasses import dataclass
from typing import Any

from dropsweep.config import invocation
from dropsweep.config.overrides import key_of, with_values
from dropsweep.config.schema import Config, flatten
from dropsweep.config.spec import SweepSpec
from dropsweep.core.columns import LEADING, RULE_KEYS, column_of
from dropsweep.core.trial import Point, Role, Row, Trial
from dropsweep.core.values import as_text
from dropsweep.engine.job import Job
from dropsweep.storage.folder import Folder
from dropsweep.storage.identity import Identity
from dropsweep.storage.manifest import Manifest
from dropsweep.trainers.interface import Trainer


@dataclass(frozen=True)
class Condition:
    values: Point
    trainer: Trainer
    config: Config  # settled, at the spec's base


@dataclass(frozen=True)
class Run:
    spec: SweepSpec
    folder: Folder
    conditions: list[Condition]
    manifest: Manifest
    labels: dict[str, str]  # the cells of overridden keys that are not swept
    identity: Identity
    most_at_once: int | None

    def config(self, condition: Condition, trial: Trial) -> Config:
        return condition.trainer.settle(self.spec.composer.config(_values(condition, trial)))

    def job(self, condition: Condition, trial: Trial, number: int, **options: Any) -> Job:
        config, values = self.config(condition, trial), _values(condition, trial)
        named = {*map(key_of, values), *self.spec.composer.tied(values)}
        values = {
            key: rate for key, rate in config.sites.items() if rate and key not in named
        } | values
        overrides = with_values(self.spec.composer.fixed, values)
        swept = {
            column_of(key): as_text(value)
            for key, value in values.items()
            if column_of(key) not in LEADING
        }
        if "checkpoint" not in self.labels:
            swept.pop("checkpoint", None)  # the role says it
        cells = {
            "sweep": self.manifest.name,
            "trial": number,
            "phase": trial.phase,
            "seed": config.seed,
        }
        # The sites come first, and as numbers.
        cells |= site_cells(config) | self.labels | swept | site_cells(config) | rule_cells(config)
        command = shlex.join(
            ["dropsweep", *invocation.flags(self.spec.composer.hydra_config), *overrides]
        )
        cells |= {"role": trial.role, "command": command}
        return Job(
            self.folder, number, trial, config, condition.trainer, cells, overrides, **options
        )


def _values(condition: Condition, trial: Trial) -> Point:
    at_best = {"checkpoint": "best"} if trial.role == Role.EARLY_STOP else {}
    return condition.values | trial.point | at_best | {"seed": trial.seed}


def site_cells(config: Config) -> Row:
    return {column_of(key): rate for key, rate in config.sites.items()}


def rule_cells(config: Config) -> Row:
    """What the winner rule needs to know of the config."""
    values = flatten(config)
    listed = {key: as_text(values[key]) for key in ("sweep.sites", "sweep.fixed") if values[key]}
    return {key: values[key] for key in RULE_KEYS} | listed
