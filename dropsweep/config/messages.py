"""Hydra's and OmegaConf's errors, shortened to the cause and the fix."""

import re
from difflib import get_close_matches
from typing import Any

from hydra.errors import MissingConfigException, OverrideParseException
from omegaconf import OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from dropsweep.config.data_schema import VisionConfig
from dropsweep.config.schema import Config, SGDConfig, flatten

_LAUNCHER_EXTRAS = {"joblib": "joblib", "submitit_slurm": "slurm", "submitit_local": "slurm"}
_SWEEPER_KEYS = ("n_trials", "n_jobs", "storage", "study_name")


def install_hint(extra: str) -> str:
    return f'Install the {extra} extra: pip install ".[{extra}]" in dropsweep\'s folder.'


def unknown_key_message(key: str, known: list[str]) -> str:
    others = [
        name
        for name in [*known, *(f"hydra.sweeper.{name}" for name in _SWEEPER_KEYS)]
        if name != key
    ]
    same_leaf = [name for name in others if name.split(".")[-1] == key.split(".")[-1]]
    guesses = same_leaf or get_close_matches(
        key, [*others, "model", "data", "optimizer", "experiment"], n=1, cutoff=0.75
    )
    advice = (
        f"Did you mean {' or '.join(guesses)}?"
        if guesses
        else "Add --cfg job to list the keys of your groups."
    )
    return f"Unknown key '{key}'. {advice}"


def explain_config_error(error: BaseException, composed: Any = None) -> str:
    text = str(error)
    if isinstance(error, MissingConfigException) and error.missing_cfg_file:
        group, _, option = error.missing_cfg_file.rpartition("/")
        if group == "hydra/launcher" and option in _LAUNCHER_EXTRAS:
            return f"hydra/launcher={option} is not installed. {install_hint(_LAUNCHER_EXTRAS[option])}"
        if error.options:
            return f"There is no {group}={option}. Choose from: {', '.join(error.options)}."
    if isinstance(error, OverrideParseException):
        return (
            f"Cannot read the override {error.override} ({text.splitlines()[0]}). Write key=value, and quote a value "
            """with special characters twice: 'key="a (b)"'."""
        )
    cause = error if isinstance(error, OmegaConfBaseException) else error.__cause__
    if isinstance(cause, OmegaConfBaseException):
        named = re.match(r"Could not override '(.*?)'", text)
        key = named[1] if named else cause.full_key
        if isinstance(cause, ConfigAttributeError | ConfigKeyError) and key:
            default = Config(
                {}, dict.fromkeys(("hidden", "dropout1", "dropout2")), VisionConfig(), SGDConfig()
            )
            return unknown_key_message(
                key,
                list(flatten(default if composed is None else OmegaConf.to_container(composed))),
            )
        return f"{key or text.splitlines()[0]}: {str(cause).splitlines()[0]}"
    return text.partition("\nConfig search path:")[0].strip()
