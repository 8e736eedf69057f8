"""`hydra/sweeper=dropsweep` in a user's own Hydra app, turned into `dropsweep -m -- THE APP`."""

import json
import os
import sys
from typing import Any, NoReturn

from hydra.core.config_store import ConfigStore
from omegaconf import DictConfig, OmegaConf

from dropsweep.config.app_command import AppCommand
from dropsweep.config.command import SEPARATOR, escape_placeholders
from dropsweep.config.overrides import key_of, quoted
from dropsweep.core.sites import entries_of

_OUR_COMMAND = ("-P", "-m", "dropsweep", "-m")
_SHARED_OPTIONS = ("n_trials", "n_jobs", "storage", "study_name", "max_failure_rate")
_LAUNCHERS = "hydra/launcher"
# The overrides that steer the sweep, and mean nothing to one trial.
_SWEEP_KEYS = ("hydra/sweeper", "hydra.sweep", _LAUNCHERS, "hydra.launcher", "hydra.mode")


def hand_over(config: DictConfig) -> NoReturn:
    """Become that command, so that signals and the exit status are its own."""
    arguments = [*_our_overrides(config.hydra), SEPARATOR, *_app_words(config.hydra)]
    sys.stdout.flush()
    sys.stderr.flush()
    os.execv(sys.executable, [sys.executable, *_OUR_COMMAND, *arguments])


def _our_overrides(hydra: Any) -> list[str]:
    # An interpolation stays one, as it may lead to a password.
    sweeper: Any = OmegaConf.to_container(hydra.sweeper, resolve=False)
    overrides = [f"hydra.sweep.dir={quoted(str(hydra.sweep.dir))}"]
    for name in _SHARED_OPTIONS:
        if sweeper[name] is not None:
            overrides.append(f"hydra.sweeper.{name}={_in_hydras_grammar(sweeper[name])}")
    if sweeper["direction"] is not None:
        overrides.append(f"trainer.direction={hydra.sweeper.direction}")
    return [*overrides, *_launcher_overrides(hydra), *sweeper["overrides"]]


def _launcher_overrides(hydra: Any) -> list[str]:
    """The app may have chosen its launcher in a YAML file, which our command does not read."""
    store = ConfigStore.instance()
    chosen: Any = OmegaConf.to_container(hydra.launcher, resolve=False)
    for file in store.list(_LAUNCHERS):
        usual: Any = OmegaConf.to_container(store.load(f"{_LAUNCHERS}/{file}").node)
        if usual["_target_"] != chosen["_target_"] or file == "basic.yaml":
            continue
        overrides = [f"{_LAUNCHERS}={file.removesuffix('.yaml')}"]
        for name, value in chosen.items():
            if value != usual.get(name):
                overrides.append(f"++hydra.launcher.{name}={_in_hydras_grammar(value)}")
        return overrides
    return []


def _in_hydras_grammar(value: Any) -> str:
    if isinstance(value, dict):
        items = [f"{name}:{_in_hydras_grammar(item)}" for name, item in value.items()]
        return "{" + ",".join(items) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_in_hydras_grammar, value)) + "]"
    if isinstance(value, str):
        return quoted(value, keeps_interpolations=True)
    return json.dumps(value)


def _app_words(hydra: Any) -> list[str]:
    """The command that started this Python, less what asked it for a sweep."""
    command = AppCommand.of([sys.executable, *sys.orig_argv[1:]])
    keys = set(map(key_of, command.overrides))
    # A file has `model.lr` as one key, and an override makes it two.
    params = entries_of(OmegaConf.to_container(hydra.sweeper.params))
    searched = [f"{key}={sweep}" for key, sweep in params.items() if key not in keys]
    command = command.without([key for key in keys if key.startswith(_SWEEP_KEYS)])
    return [escape_placeholders(word) for word in command.adding(*searched).words]
