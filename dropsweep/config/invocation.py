"""The command line as Hydra saw it."""

import os
import secrets
from datetime import datetime
from pathlib import Path
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

from dropsweep.config.command import CHOICE_OF_TRAINER, SEPARATOR, given_command
from dropsweep.config.overrides import as_typed, key_of
from dropsweep.config.usercode import allowed
from dropsweep.system.files import shorter
from dropsweep.system.redaction import redact

# conf/config.yaml names the default output folder after this environment variable.
RUN_VARIABLE = "DROPSWEEP_RUN"
DEFAULT_CONFIG_NAME = "config"
_OUTPUT_FOLDER_KEYS = ("hydra.sweep.dir", "hydra.run.dir", "hydra.mode")


def new_run_name() -> str:
    """A name that sorts by time, and differs between two commands started in the same second."""
    return f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{secrets.token_hex(3)}"


def run_name() -> str:
    """The name of the command that is running. Its workers and jobs see the same."""
    return os.environ[RUN_VARIABLE]


def start_folder() -> Path:
    """Where the command was typed. `hydra.job.chdir` may have moved this process since."""
    return Path(HydraConfig.get().runtime.cwd)


def flags(hydra_config: Any) -> list[str]:
    """The flags that it takes to compose and build the same config again."""
    words = []
    for source in hydra_config.runtime.config_sources:
        if source.provider == "command-line":
            words += ["--config-dir", shorter(source.path)]

    config_name = hydra_config.job.config_name
    if config_name != DEFAULT_CONFIG_NAME:
        words += ["--config-name", shorter(config_name)]

    for entry in allowed():
        words += ["--allow", shorter(entry)]
    return words


def typed_overrides(hydra_config: Any, kind: str = "task") -> list[str]:
    """The command's overrides as the user typed them.

    Hydra keeps two lists. `kind` is "hydra" for the overrides of its own keys, and "task" for ours.
    """
    overrides = OmegaConf.to_container(hydra_config.overrides[kind], resolve=False)
    return [as_typed(override) for override in cast(list[str], overrides)]


def arguments(hydra_config: Any, multirun: bool) -> list[str]:
    """The whole command after `dropsweep`, less the output folder and any password."""
    words = ["-m"] if multirun else []
    words += flags(hydra_config)
    overrides = typed_overrides(hydra_config) + typed_overrides(hydra_config, kind="hydra")
    for override in overrides:
        if key_of(override) not in _OUTPUT_FOLDER_KEYS:
            words.append(redact(override))

    command = given_command()
    if not command:
        return words
    ours = [word for word in words if word != CHOICE_OF_TRAINER]
    return [*ours, SEPARATOR, *command]
