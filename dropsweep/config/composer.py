"""Each trial's config.

Composing is slow, so Hydra does it once for each choice of groups, such as `optimizer=adam`.
A trial's other values, such as `model.dropout1=0.3`, are then set on a copy.
"""

import os
import pickle
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from dropsweep.config.command import COMMAND_NAME
from dropsweep.config.command_keys import fit_to_command
from dropsweep.config.data_schema import PATH_KEYS, SHARE_KEYS, OwnDataConfig
from dropsweep.config.messages import explain_config_error
from dropsweep.config.overrides import (
    as_overrides,
    entries_last,
    is_open_key,
    key_of,
    with_open_keys,
    with_values,
)
from dropsweep.config.schema import Config, flatten
from dropsweep.config.signatures import fit_to_signature
from dropsweep.config.validate import require_values, validate
from dropsweep.core.sites import entries_of
from dropsweep.errors import DropsweepError
from dropsweep.system.files import users_path

# The overrides that choose an option of a group, such as ("model=cnn", "optimizer=adam").
_GroupChoices = tuple[str, ...]


class Composer:
    """Makes the config of any trial of one command.

    The `values` that its methods take are those that set one trial apart from the others.

    Attributes:
        hydra_config: The `hydra` node of the command's config.
        fixed: The overrides that every trial shares.
        compose: Has Hydra compose a config from a list of overrides.
        spellings: How the command typed each swept key, which may be with a `+`.
        implied: The keys seen so far whose value came only from a default in a signature.
    """

    def __init__(
        self,
        hydra_config: Any,
        fixed: list[str],
        compose: Callable[[list[str]], DictConfig],
        spellings: Mapping[str, str],
    ) -> None:
        self.hydra_config = hydra_config
        self.fixed = fixed
        self.compose = compose
        self.spellings = spellings
        self.implied: set[str] = set()
        self._groups = set(hydra_config.runtime.choices)
        self._pickled_configs: dict[_GroupChoices, bytes] = {}
        self._shared_values: dict[_GroupChoices, dict[str, Any]] = {}

    def also_fixing(self, override: str) -> Self:
        return type(self)(self.hydra_config, [*self.fixed, override], self.compose, self.spellings)

    def as_typed(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The values with their keys as the command spells them, for use in an override."""
        return {self.spellings.get(key, key): value for key, value in values.items()}

    def overrides_for(self, values: Mapping[str, Any]) -> list[str]:
        """Those from which Hydra composes the config of the trial that has these values."""
        return with_values(self.fixed, self.as_typed(values))

    def sweeps(self) -> dict[str, Override]:
        """By key, any sweeps that are not among our own overrides."""
        return {}

    def outside_values(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Anything that decides a trial as its config does, and is not in that."""
        return {}

    def config(self, values: Mapping[str, Any]) -> Config:
        """The checked and resolved config of the trial that has these values."""
        composed = self._composed(values)
        overrides = with_values(self.fixed, dict(values))
        typed_keys = {key_of(override) for override in overrides}

        require_values(composed)
        if COMMAND_NAME in composed.trainer:
            self.implied |= fit_to_command(composed)
        else:
            self.implied |= fit_to_signature(composed, typed_keys, self._stated_keys(values))
        config = validate(composed)
        _refuse_keys_without_effect(typed_keys, config, composed)
        config = _with_typed_split(config, typed_keys)
        return self._with_absolute_paths(config)

    def unresolved(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Every key's value before interpolation, and before any check."""
        composed = OmegaConf.to_container(self._composed(values))
        return flatten(composed) | entries_of(composed)

    def tied(self, values: Mapping[str, Any]) -> dict[str, str]:
        """The keys that follow another key, each with its interpolation, such as `${epochs}`."""
        interpolations = _interpolations_in(self._shared(values))
        # A key that the trial sets itself no longer follows another.
        return {key: text for key, text in interpolations.items() if key not in values}

    def is_group(self, key: str) -> bool:
        """Whether the key chooses an option of a config group, as `optimizer` does."""
        return key in self._groups

    def own_choice(self, group: str) -> str | None:
        """The option that the group would have if it were not searched."""
        return self.hydra_config.runtime.choices[group]

    @property
    def pinned(self) -> list[str]:
        """The keys that the command holds at one value. "+key=value" only adds a key."""
        return [key_of(override) for override in self.fixed if not override.startswith("+")]

    def _shared(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The unresolved values of all the trials that choose the same groups as these do."""
        choices = self._group_choices(values)
        if choices not in self._shared_values:
            self._shared_values[choices] = self.unresolved(self._group_values(values))
        return self._shared_values[choices]

    def _stated_keys(self, values: Mapping[str, Any]) -> set[str]:
        """Those that the user has given a value or a range, other than to switch them off."""
        shared = self._shared(values)
        switched_off = {key for key in self.pinned if shared.get(key) == 0}
        return {*shared, *self.spellings} - switched_off

    def _group_values(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in values.items() if self.is_group(key)}

    def _group_choices(self, values: Mapping[str, Any]) -> _GroupChoices:
        return tuple(as_overrides(self.as_typed(self._group_values(values))))

    def _composed(self, values: Mapping[str, Any]) -> DictConfig:
        """A config with these values, which the caller may change."""
        composed = self._copy_for(self._group_choices(values))
        for key, value in entries_last(values).items():
            if not self.is_group(key):
                _set_value(composed, self.spellings.get(key, key), value)
        return composed

    def _copy_for(self, choices: _GroupChoices) -> DictConfig:
        if choices not in self._pickled_configs:
            fixed = [with_open_keys(override) for override in self.fixed]
            composed = self.compose([*fixed, *choices])
            with open_dict(composed):
                composed.pop("hydra", None)
            self._pickled_configs[choices] = pickle.dumps(composed)
        # Unpickling is ten times as quick as a deep copy.
        return pickle.loads(self._pickled_configs[choices])

    def _with_absolute_paths(self, config: Config) -> Config:
        """A path to data starts from the folder where the command was typed."""
        if not config.is_used("data"):
            return config

        start = Path(self.hydra_config.runtime.cwd)
        paths: dict[str, Any] = {}
        for key in PATH_KEYS:
            path = getattr(config.data, key, None)
            if path:
                paths[key] = os.path.normpath(start / users_path(path))
        if not paths:
            return config
        return replace(config, data=replace(config.data, **paths))


def _with_typed_split(config: Config, typed_keys: set[str]) -> Config:
    """A command that names a share of one split wants that split, even at the usual share."""
    data = config.data
    names_a_share = not typed_keys.isdisjoint(SHARE_KEYS)
    if names_a_share and isinstance(data, OwnDataConfig) and data.folds == "auto":
        return replace(config, data=replace(data, folds=0))
    return config


def _set_value(composed: DictConfig, key: str, value: Any) -> None:
    """Do what the override `key=value` would have done. The key may start with `+`."""
    value = parsed_value(value)
    may_be_new = key.startswith("+") or is_open_key(key)
    try:
        OmegaConf.update(composed, key.lstrip("+"), value, force_add=may_be_new)
    except OmegaConfBaseException as error:
        raise DropsweepError(explain_config_error(error, composed)) from error


def parsed_value(value: Any) -> Any:
    """A searched value that is no number is text in Hydra's grammar."""
    return _parsed_text(value) if isinstance(value, str) else value


@lru_cache(maxsize=1024)
def _parsed_text(text: str) -> Any:
    """What the text means in Hydra's grammar: `[64,64]` is a list, for instance."""
    override = OverridesParser.create().parse_override(f"key={text}")
    return override.value()


def _interpolations_in(unresolved: dict[str, Any]) -> dict[str, str]:
    interpolations = {}
    for key, value in unresolved.items():
        if isinstance(value, str) and "${" in value:
            interpolations[key] = value
    return interpolations


def _refuse_keys_without_effect(typed_keys: set[str], config: Config, composed: DictConfig) -> None:
    """A user's own training sees a key such as `epochs` only if a `trainer.*` key refers to it."""
    for key in sorted(typed_keys):
        if config.is_used(key):
            continue
        unresolved_trainer = str(OmegaConf.to_container(composed.trainer))
        is_passed_on = "${" + key in unresolved_trainer
        if not is_passed_on:
            if config.command:
                raise DropsweepError(
                    f"{key} has no effect on a command. The command's own arguments go after --."
                )
            raise DropsweepError(
                f"{key} has no effect on a training function, which gets only the trainer.* keys. "
                f"Set one of those, or pass the value on: 'trainer.NAME=${{{key}}}'."
            )
