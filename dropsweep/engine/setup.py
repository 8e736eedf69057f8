"""One condition of a run, ready to train: from a trial to its config and to its row's values."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dropsweep.config import invocation
from dropsweep.config.command_keys import words_for
from dropsweep.config.schema import Config, flatten
from dropsweep.config.spec import SweepSpec
from dropsweep.core.rule import WinnerRule
from dropsweep.core.setting import Condition, Point, Setting
from dropsweep.core.trial import Trial
from dropsweep.core.values import Values, as_text
from dropsweep.engine.job import Recipe
from dropsweep.executors.variables import variable_overrides
from dropsweep.system.files import shorter
from dropsweep.trainers.interface import Trainer

_CONFIGS_KEPT = 8


@dataclass(frozen=True, eq=False)
class Setup:
    spec: SweepSpec
    condition: Condition
    trainer: Trainer
    config: Config  # settled, at the spec's base
    labels: dict[str, str]  # what rows say of the keys that are overridden but not swept
    # A point is composed for its setting and again for its first trial, and that takes a while.
    _recent_configs: dict[Values, Config] = field(default_factory=dict)

    @property
    def rule(self) -> WinnerRule:
        return _rule_of(self.config)

    def setting_at(self, point: Point) -> Setting:
        """The point, with the sites and the overridden keys that are not searched."""
        changes = {**self.condition, **point, "seed": self.spec.space.seeds[0]}
        return Setting.among(self._row_values(changes))

    def reference_at(self, point: Point) -> Setting:
        """Likewise, with every site at 0."""
        return self.setting_at(self._without_dropout(point))

    def config_of(self, trial: Trial) -> Config:
        return self._config_with(self._changes_for(trial))

    def recipe_of(self, trial: Trial, number: int, folder: Path) -> Recipe:
        """`folder` is the trial's."""
        composer = self.spec.composer
        changes = self._changes_for(trial)
        config = self._config_with(changes)

        # The command names each rate that is on, so that it can be read without the config.
        implied = {*changes, *composer.tied(changes)}
        rates = {key: rate for key, rate in config.sites.items() if rate and key not in implied}
        overrides = composer.overrides_for(rates | changes)
        if config.command:
            words = words_for(config, Path(shorter(folder)))
        else:
            flags = invocation.flags(composer.hydra_config)
            variables = variable_overrides(composer.hydra_config, number)
            words = ["dropsweep", *flags, *variables, *overrides]
        return Recipe(config, self._row_values(changes), overrides, shlex.join(words))

    def _changes_for(self, trial: Trial) -> dict[str, Any]:
        """The values that make a trial's config out of the command's."""
        point = self.spec.space.point_of(trial.setting)
        if trial.is_reference:
            point = self._without_dropout(point)
        changes = {**self.condition, **point}
        if trial.stops_early:
            changes["checkpoint"] = "best"
        changes["seed"] = trial.seed
        return changes

    def _without_dropout(self, point: Point) -> Point:
        """The point's other keys, after a 0 for every site of the model that they choose."""
        searched_sites = self.spec.space.site_keys
        others = {key: value for key, value in point.items() if key not in searched_sites}
        config = self._config_with({**self.condition, **self.spec.base, **others})
        return Point(dict.fromkeys([*config.sites, *searched_sites], 0.0)) | others

    def _config_with(self, changes: Mapping[str, Any]) -> Config:
        key = Values(changes)
        config = self._recent_configs.pop(key, None)
        if config is None:
            config = self.trainer.settle(self.spec.composer.config(changes))
        self._recent_configs[key] = config
        if len(self._recent_configs) > _CONFIGS_KEPT:
            least_recent = next(iter(self._recent_configs))
            del self._recent_configs[least_recent]
        return config

    def _row_values(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        config = self._config_with(changes)
        swept = {key: as_text(value) for key, value in changes.items() if key != "seed"}
        if "checkpoint" not in self.labels:
            swept.pop("checkpoint", None)  # the row's role says it
        values: dict[str, Any] = {**config.sites, **self.labels, **swept}
        # The sites have kept their places in front. They are to be numbers, and not text.
        values.update(config.sites)
        values.update(_rule_of(config).as_values())
        return values


def _rule_of(config: Config) -> WinnerRule:
    return WinnerRule.of(flatten(config))
