"""The command line as Hydra saw it."""

import os
import secrets
from datetime import datetime
from typing import Any, cast

from omegaconf import OmegaConf

from dropsweep.config.overrides import as_typed, key_of
from dropsweep.config.usercode import allowed
from dropsweep.system.files import shorter
from dropsweep.system.redaction import redact

RUN_VARIABLE = "DROPSWEEP_RUN"  # names the default output folder in conf/config.yaml
_PLACE_KEYS = ("hydra.sweep.dir", "hydra.run.dir", "hydra.mode")


def new_run_name() -> str:
    """Sorts by time, and differs between two commands started in the same second."""
    return f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{secrets.token_hex(3)}"


def run_name() -> str:
    return os.environ[RUN_VARIABLE]


def flags(hydra_config: Any) -> list[str]:
    """The flags that it takes to compose and build the same config again."""
    pairs = [
        ("--config-dir", source.path)
        for source in hydra_config.runtime.config_sources
        if source.provider == "command-line"
    ]
    pairs += [
        ("--config-name", name) for name in [hydra_config.job.config_name] if name != "config"
    ]
    pairs += [("--allow", entry) for entry in allowed()]
    return [word for flag, value in pairs for word in (flag, shorter(value))]


def typed_overrides(hydra_config: Any, kind: str = "task") -> list[str]:
    return list(
        map(
            as_typed,
            cast(list[str], OmegaConf.to_container(hydra_config.overrides[kind], resolve=False)),
        )
    )


def arguments(hydra_config: Any, multirun: bool) -> list[str]:
    """The whole command after `dropsweep`, less the output folder and any password."""
    overrides = typed_overrides(hydra_config) + typed_overrides(hydra_config, "hydra")
    kept = [redact(override) for override in overrides if key_of(override) not in _PLACE_KEYS]
    return [*["-m"] * multirun, *flags(hydra_config), *kept]
