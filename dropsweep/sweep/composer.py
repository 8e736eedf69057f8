"""Each trial's config. Hydra composes once for each choice of groups; values are then set on a copy."""

import copy
from functools import lru_cache
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from dropsweep.config.messages import explain_config_error
from dropsweep.config.schema import Config
from dropsweep.config.validate import validate
from dropsweep.errors import DropsweepError
from dropsweep.jobs.invocation import as_text
from dropsweep.jobs.setup import with_absolute_paths


def as_overrides(values: dict[str, Any]) -> list[str]:
    return [f"{key}={as_text(value)}" for key, value in values.items()]


@lru_cache(maxsize=1024)
def _parsed(text: str) -> Any:
    return OverridesParser.create().parse_override(f"key={text}").value()


class Composer:
    def __init__(self, master: DictConfig, config_loader: Any, fixed: list[str]) -> None:
        self.master, self.config_loader, self.fixed = master, config_loader, fixed
        self.groups = set(master.hydra.runtime.choices)
        self._composed: dict[tuple[str, ...], DictConfig] = {}

    def is_group(self, key: str) -> bool:
        return key.lstrip("+") in self.groups

    def composed(self, values: dict[str, Any]) -> DictConfig:
        """The shared config for the groups among `values`. Not to be changed."""
        choices = tuple(as_overrides({key: value for key, value in values.items() if self.is_group(key)}))
        if choices not in self._composed:
            composed = self.config_loader.load_sweep_config(self.master, [*self.fixed, *choices])
            with open_dict(composed):
                del composed["hydra"]
            self._composed[choices] = composed
        return self._composed[choices]

    def config(self, values: dict[str, Any]) -> Config:
        composed = copy.deepcopy(self.composed(values))
        for key, value in values.items():
            if not self.is_group(key):
                parsed = _parsed(value) if isinstance(value, str) else value
                try:
                    OmegaConf.update(composed, key.lstrip("+"), parsed, force_add=key.startswith("+"))
                except OmegaConfBaseException as error:
                    raise DropsweepError(explain_config_error(error, composed)) from error
        return with_absolute_paths(validate(composed), self.master.hydra.runtime.cwd)
