"""Hydra's and OmegaConf's errors, shortened to the cause and the fix."""

import re
from difflib import get_close_matches
from typing import Any

from hydra.errors import InstantiationException, MissingConfigException, OverrideParseException
from omegaconf import OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from dropsweep.config.data_schema import VisionConfig
from dropsweep.config.schema import Config, SGDConfig, flatten
from dropsweep.config.usercode import cause_inside_wrappers
from dropsweep.system.redaction import describe_error

_EXTRA_OF_LAUNCHER = {"joblib": "joblib", "submitit_slurm": "slurm", "submitit_local": "slurm"}

# Besides the keys of the config, these are what an unknown key may have been meant as.
_SWEEPER_KEYS = (
    "hydra.sweeper.n_trials",
    "hydra.sweeper.n_jobs",
    "hydra.sweeper.storage",
    "hydra.sweeper.study_name",
)
_GROUPS = ("model", "data", "optimizer", "experiment")
_LEAST_SIMILARITY = 0.75

_FAILED_OVERRIDE = re.compile(r"Could not override '(?P<key>.*?)'")


def install_hint(extra: str) -> str:
    return f'Install the {extra} extra: pip install ".[{extra}]" in dropsweep\'s folder.'


def unknown_key_message(key: str, known: list[str]) -> str:
    guesses = keys_like(key, known)
    if not guesses:
        return f"Unknown key '{key}'. Add --cfg job to list the keys of your groups."
    return f"Unknown key '{key}'. Did you mean {' or '.join(guesses)}?"


def keys_like(key: str, known: list[str]) -> list[str]:
    """Those with the same last part, as `model.dropout1` for `dropout1`. Else the most similar."""
    others = [other for other in [*known, *_SWEEPER_KEYS] if other != key]
    same_ending = [other for other in others if _last_part(other) == _last_part(key)]
    if same_ending:
        return same_ending
    return get_close_matches(key, [*others, *_GROUPS], n=1, cutoff=_LEAST_SIMILARITY)


def _last_part(key: str) -> str:
    _, _, last = key.rpartition(".")
    return last


def explain_config_error(error: BaseException, composed: Any = None) -> str:
    """`composed` is the config, if there is one yet. Its keys are offered for an unknown one."""
    if isinstance(error, MissingConfigException):
        explanation = _explain_missing_option(error)
        if explanation is not None:
            return explanation

    if isinstance(error, OverrideParseException):
        return (
            f"Cannot read the override {error.override} ({_first_line(error)}). Write key=value, "
            """and quote a value with special characters twice: 'key="a (b)"'."""
        )

    cause = error if isinstance(error, OmegaConfBaseException) else error.__cause__
    if isinstance(cause, OmegaConfBaseException):
        return _explain_bad_key_or_value(error, cause, composed)

    if isinstance(error, InstantiationException) and cause is not None:
        # Hydra builds callbacks itself, and leaves out why one failed.
        return f"{_first_line(error)}: {describe_error(cause_inside_wrappers(error))}"

    explanation, _, _ = str(error).partition("\nConfig search path:")
    return explanation.strip()


def _explain_missing_option(error: MissingConfigException) -> str | None:
    """None if we have nothing to add to Hydra's own words."""
    if not error.missing_cfg_file:
        return None
    group, _, option = error.missing_cfg_file.rpartition("/")
    if group == "hydra/launcher" and option in _EXTRA_OF_LAUNCHER:
        hint = install_hint(_EXTRA_OF_LAUNCHER[option])
        return f"hydra/launcher={option} is not installed. {hint}"
    if error.options:
        return f"There is no {group}={option}. Choose from: {', '.join(error.options)}."
    return None


def _explain_bad_key_or_value(
    error: BaseException, cause: OmegaConfBaseException, composed: Any
) -> str:
    """`error` is OmegaConf's `cause` itself, or Hydra's wrapper around it."""
    failed_override = _FAILED_OVERRIDE.match(str(error))
    key = failed_override["key"] if failed_override else cause.full_key
    if not key:
        return f"{_first_line(error)}: {_first_line(cause)}"
    if isinstance(cause, ConfigAttributeError | ConfigKeyError):
        return unknown_key_message(key, _known_keys(composed))
    return f"{key}: {_first_line(cause)}"


def _known_keys(composed: Any) -> list[str]:
    if composed is not None:
        return list(flatten(OmegaConf.to_container(composed)))
    # Hydra failed before it had a config, so the keys of the default groups have to do.
    model = dict.fromkeys(["hidden", "dropout1", "dropout2"])
    default = Config(trainer={}, model=model, data=VisionConfig(), optimizer=SGDConfig())
    return list(flatten(default))


def _first_line(error: BaseException) -> str:
    return str(error).splitlines()[0]
