"""Resolved configs as YAML: each trial's own, and the experiment that trains a model again."""

from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from dropsweep.config.overrides import escaped, unescaped
from dropsweep.config.schema import BUILT_IN_MODELS, Config, as_dict
from dropsweep.errors import DropsweepError

_GLOBAL_PACKAGE = "# @package _global_\n"


def config_yaml(values: dict[str, Any]) -> str:
    return OmegaConf.to_yaml(escaped(values))


def experiment_yaml(config: Config) -> str:
    return _GLOBAL_PACKAGE + config_yaml(experiment_of(config))


def experiment_of(config: Config) -> dict[str, Any]:
    """The part of a config that decides what is trained, as an option of the experiment group."""
    if config.command:
        options = {"trainer": "command"}
    elif config.trainer:
        options = {"trainer": "function"}
    else:
        options = {
            "optimizer": config.optimizer.name,
            "model": BUILT_IN_MODELS.get(config.target, "custom"),
            "data": config.data.name,
        }
    defaults = [{f"override /{group}": option} for group, option in options.items()]
    experiment: dict[str, Any] = {"defaults": defaults}

    values = as_dict(config)
    for key in (*options, "app", "epochs", "checkpoint", "seed"):
        if key in values:
            experiment[key] = values[key]
    if config.objective.score:
        experiment["objective"] = {"score": config.objective.score}
    return experiment


def read_config(path: Path) -> dict[str, Any]:
    """A config that we wrote. Nothing in it is resolved, so someone else's reaches no resolver."""
    try:
        return unescaped(OmegaConf.to_container(OmegaConf.load(path), resolve=False))
    except Exception as error:
        raise DropsweepError(f"Cannot read {path}: {str(error).splitlines()[0]}") from error
