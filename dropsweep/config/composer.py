"""Each trial's config. Hydra composes once for each choice of groups; values are then set on a copy."""

import copy
import os
import pickle
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from dropsweep.config.data_schema import PATH_KEYS
from dropsweep.config.invocation import typed_overrides
from dropsweep.config.messages import explain_config_error
from dropsweep.config.overrides import as_overrides, key_of, with_open_keys, with_values
from dropsweep.config.schema import Config, flatten
from dropsweep.config.signatures import fit_to_signature
from dropsweep.config.validate import require_values, validate
from dropsweep.core.trial import Point
from dropsweep.errors import DropsweepError


@lru_cache(maxsize=1024)
def _parsed(text: str) -> Any:
    return OverridesParser.create().parse_override(f"key={text}").value()


class Composer:
    def __init__(
        self, hydra_config: Any, fixed: list[str], compose: Callable[[list[str]], DictConfig]
    ) -> None:
        self.hydra_config, self.fixed, self.compose = hydra_config, fixed, compose
        self.groups = set(hydra_config.runtime.choices)
        self.implied: set[str] = set()  # the keys that only a signature gave
        self._tied: dict[tuple[str, ...], dict[str, str]] = {}
        self._packed: dict[tuple[str, ...], bytes] = {}

    @classmethod
    def of_job(cls, composed: DictConfig, hydra_config: Any) -> Self:
        """For a config that Hydra has already composed."""
        return cls(
            hydra_config, typed_overrides(hydra_config), lambda overrides: copy.deepcopy(composed)
        )

    def is_group(self, key: str) -> bool:
        return key.lstrip("+") in self.groups

    def _choices(self, values: Point) -> tuple[str, ...]:
        return tuple(
            as_overrides({key: value for key, value in values.items() if self.is_group(key)})
        )

    def _with(self, values: Point) -> DictConfig:
        choices = self._choices(values)
        if choices not in self._packed:
            composed = self.compose([*map(with_open_keys, self.fixed), *choices])
            with open_dict(composed):
                composed.pop("hydra", None)
            self._packed[choices] = pickle.dumps(composed)
        composed = pickle.loads(self._packed[choices])  # ten times as quick as a deep copy
        for key, value in values.items():
            if not self.is_group(key):
                parsed = _parsed(value) if isinstance(value, str) else value
                is_new = with_open_keys(f"{key}=").startswith("+")
                try:
                    OmegaConf.update(composed, key.lstrip("+"), parsed, force_add=is_new)
                except OmegaConfBaseException as error:
                    raise DropsweepError(explain_config_error(error, composed)) from error
        return composed

    def unresolved(self, values: Point) -> dict[str, Any]:
        """Every key's value before interpolation, and before any check."""
        return flatten(OmegaConf.to_container(self._with(values)))

    def tied(self, values: Point) -> dict[str, str]:
        """The keys that follow another key, with their interpolations."""
        if (choices := self._choices(values)) not in self._tied:
            given = self.unresolved(
                {key: value for key, value in values.items() if self.is_group(key)}
            )
            self._tied[choices] = {
                key: raw for key, raw in given.items() if isinstance(raw, str) and "${" in raw
            }
        return {
            key: raw for key, raw in self._tied[choices].items() if key not in map(key_of, values)
        }

    def config(self, values: Point) -> Config:
        composed, typed = self._with(values), set(map(key_of, with_values(self.fixed, values)))
        require_values(composed)
        self.implied |= fit_to_signature(composed, typed)
        config = validate(composed)
        for key in sorted(key for key in typed if not config.is_used(key)):
            if f"${{{key}" not in str(OmegaConf.to_container(composed.trainer)):
                raise DropsweepError(
                    f"{key} has no effect on a training function, which gets only the trainer.* keys. "
                    f"Set one of those, or pass the value on: 'trainer.NAME=${{{key}}}'."
                )
        paths: dict[str, Any] = {
            key: os.path.normpath(Path(self.hydra_config.runtime.cwd, Path(path).expanduser()))
            for key in PATH_KEYS
            if config.is_used("data") and (path := getattr(config.data, key, None))
        }
        return replace(config, data=replace(config.data, **paths)) if paths else config
