"""The command line as Hydra saw it, and the commands and table cells that follow from it."""

import os
import secrets
import shlex
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any, cast

from omegaconf import OmegaConf

from dropsweep.config.schema import Config, flatten
from dropsweep.files import shorter
from dropsweep.jobs.usercode import allowed
from dropsweep.redaction import redact
from dropsweep.results.columns import LEADING, RATES, column_of

RUN_VARIABLE = "DROPSWEEP_RUN"  # names the default output folder in conf/config.yaml
NO_DROPOUT = dict.fromkeys(RATES, 0.0)
_PLACE_KEYS = ("hydra.sweep.dir", "hydra.run.dir", "hydra.mode")


def new_run_name() -> str:
    """Sorts by time, and differs between two commands started in the same second."""
    return f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{secrets.token_hex(3)}"


def run_name() -> str:
    return os.environ[RUN_VARIABLE]


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def as_text(value: Any) -> str:
    """A value as an override would spell it."""
    if isinstance(value, list):
        return f"[{','.join(map(as_text, value))}]"
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def flags(hydra_config: Any) -> list[str]:
    """The flags that it takes to compose and build the same config again."""
    pairs = [
        ("--config-dir", source.path)
        for source in hydra_config.runtime.config_sources
        if source.provider == "command-line"
    ]
    pairs += [("--config-name", name) for name in [hydra_config.job.config_name] if name != "config"]
    pairs += [("--allow", entry) for entry in allowed()]
    return [word for flag, value in pairs for word in (flag, shorter(value))]


def overrides_as_typed(hydra_config: Any, kind: str) -> list[str]:
    return cast(list[str], OmegaConf.to_container(hydra_config.overrides[kind], resolve=False))


def arguments(hydra_config: Any, multirun: bool) -> list[str]:
    """The whole command after `dropsweep`, less the output folder and any password."""
    overrides = overrides_as_typed(hydra_config, "task") + overrides_as_typed(hydra_config, "hydra")
    kept = [redact(override) for override in overrides if key_of(override) not in _PLACE_KEYS]
    return [*["-m"] * multirun, *flags(hydra_config), *kept]


def quoted(text: str) -> str:
    """Text as one string in Hydra's override grammar."""
    plain = text.replace("/", "").replace("-", "").replace("_", "").replace(".", "").isalnum() and text.isascii()
    return text if plain else '"' + text.replace('"', '\\"') + '"'


def replay_command(flag_words: list[str], overrides: Iterable[str], config: Config) -> str:
    """The single run that gives the same numbers."""
    own = rates_by_key(config) | {"seed": config.seed}
    kept = [override for override in overrides if key_of(override) not in own]
    return shlex.join(["dropsweep", *flag_words, *kept, *(f"{key}={value}" for key, value in own.items())])


def model_node(config: Config) -> dict[str, Any]:
    return dict(config.model if isinstance(config.model, dict) else vars(config.model))


def rates(config: Config) -> dict[str, float]:
    return {rate: float(model_node(config)[rate]) for rate in RATES}


def rates_by_key(config: Config) -> dict[str, float]:
    return {f"model.{rate}": value for rate, value in rates(config).items()}


def with_rates(config: Config, values: dict[str, float]) -> Config:
    model = config.model | values if isinstance(config.model, dict) else replace(config.model, **values)
    return replace(config, model=model)


def labels(overrides: Iterable[str], config: Config) -> dict[str, str]:
    """A cell for each overridden key: its value in the config or, for a group, the option chosen."""
    values = flatten(config)
    cells = {}
    for override in overrides:
        key = key_of(override)
        if column_of(key) not in LEADING:
            cells[key] = as_text(values[key]) if key in values else override.partition("=")[2]
    return cells
