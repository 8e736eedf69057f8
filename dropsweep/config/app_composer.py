"""Each trial's config, when the command is a Hydra app.

Our config then has the node `app`, with what a trial overrides: the app's sites and its swept keys.
That node is flat, as `model` may name a config group while `model.dropout` names a rate.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf, open_dict

from dropsweep.config import ranges
from dropsweep.config.app_command import AppCommand
from dropsweep.config.app_config import AppConfig, contents_of, digest_of, inspect_app
from dropsweep.config.command import COMMAND_NAME, Command, parse_command, require_passwords
from dropsweep.config.command_keys import APP_DIGEST_NAME, app_command_of, settle_seed_key
from dropsweep.config.composer import Composer, parsed_value
from dropsweep.config.messages import keys_like
from dropsweep.config.overrides import escaped, key_of
from dropsweep.core.setting import APP_PREFIX, is_app_key, own_name
from dropsweep.core.sites import is_listed
from dropsweep.core.values import is_number
from dropsweep.errors import DropsweepError


def composer_for(
    composed: DictConfig,
    hydra_config: Any,
    fixed: list[str],
    compose: Callable[[list[str]], DictConfig],
    spellings: Mapping[str, str],
) -> Composer:
    """`composed` is the command's config, less its sweeps. The rest is as for `Composer`."""
    node = composed.get("trainer") or {}
    if COMMAND_NAME in node:
        command = parse_command(str(node[COMMAND_NAME]))
        if command.is_app:
            return AppComposer(hydra_config, fixed, compose, spellings, command, node["seed_key"])
    if composed.get("app"):
        raise DropsweepError("The app.* keys are those of a Hydra app, whose command follows --.")
    return Composer(hydra_config, fixed, compose, spellings)


class AppComposer(Composer):
    """The app is inspected once for each choice of its swept groups."""

    def __init__(
        self,
        hydra_config: Any,
        fixed: list[str],
        compose: Callable[[list[str]], DictConfig],
        spellings: Mapping[str, str],
        command: Command,
        seed_key: str | None,
    ) -> None:
        super().__init__(hydra_config, fixed, compose, spellings)
        require_passwords(command)
        self._command = app_command_of(command.with_secrets())
        self._sweeps = self._command.sweeps
        self._seed_key = seed_key
        self._inspected: dict[AppCommand, AppConfig] = {}
        for key in (*map(key_of, fixed), *spellings):
            if is_app_key(key):
                raise DropsweepError(
                    f"Put {own_name(key)}=... after --, among the app's overrides."
                )

    def sweeps(self) -> dict[str, Override]:
        """What the app's own overrides sweep, by our keys."""
        swept = {}
        for key, override in self._sweeps.items():
            swept["seed" if key == self._seed_key else APP_PREFIX + key] = override
        return swept

    @property
    def pinned(self) -> list[str]:
        return [APP_PREFIX + key for key in self._command.pinned_keys]

    def is_group(self, key: str) -> bool:
        if is_app_key(key):
            return own_name(key) in self._swept_groups
        return super().is_group(key)

    def own_choice(self, group: str) -> str | None:
        """None if the app cannot be composed without a choice."""
        if not is_app_key(group):
            return super().own_choice(group)
        with suppress(DropsweepError):
            return self._app_with({}).choices.get(own_name(group))
        return None

    def as_typed(self, values: Mapping[str, Any]) -> dict[str, Any]:
        typed = {}
        for key, value in super().as_typed(values).items():
            typed[self._command.spelling_of(own_name(key)) if is_app_key(key) else key] = value
        return typed

    def overrides_for(self, values: Mapping[str, Any]) -> list[str]:
        return super().overrides_for(_ours_among(values))

    def unresolved(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """With the app's own value of each swept key that `values` leave out."""
        app = self._app_for(values)
        own = {APP_PREFIX + key: _own_value(app, key, sweep) for key, sweep in self._sweeps.items()}
        return own | super().unresolved(values)

    def tied(self, values: Mapping[str, Any]) -> dict[str, str]:
        """The app resolves its own interpolations, so none of its keys counts as tied."""
        return {}

    def outside_values(self, values: Mapping[str, Any]) -> dict[str, Any]:
        contents = contents_of(self._app_for(values).tree, left_out=[])
        return {f"the app's {key}": value for key, value in contents.items()}

    def _composed(self, values: Mapping[str, Any]) -> DictConfig:
        composed = super()._composed(_ours_among(values))
        app = self._app_for(values)
        named = list(composed.sweep.sites or [])
        fixed = list(composed.sweep.fixed)
        self._require_known_keys(app, named, fixed)
        self._take_seed(composed, app, values)
        if app.maximizes and "trainer.direction" not in map(key_of, self.fixed):
            composed.trainer.direction = "maximize"

        # A saved experiment has values of its own here.
        chosen = {own_name(key): value for key, value in values.items() if is_app_key(key)}
        # Entries of a swept list are overridden after it, so they must have its values.
        changed = {
            key: parsed_value(value) for key, value in chosen.items() if key not in app.choices
        }
        saved: Any = OmegaConf.to_container(composed.app)
        overridden = app.rates(named, fixed, changed) | saved | escaped(chosen)
        composed.app = overridden
        seed_keys = [composed.trainer.seed_key] if composed.trainer.seed_key else []
        compared = contents_of(app.tree, left_out=[*overridden, *seed_keys])
        with open_dict(composed.trainer):
            composed.trainer[APP_DIGEST_NAME] = digest_of(compared)
        return composed

    def _take_seed(self, composed: Any, app: AppConfig, values: Mapping[str, Any]) -> None:
        """A seed among the app's overrides is ours too, unless we are given another."""
        settle_seed_key(composed.trainer, known=[*app.nodes, *self._sweeps])
        seed_key = composed.trainer.seed_key
        is_given = "seed" in values or "seed" in map(key_of, self.fixed)
        if is_given or seed_key not in map(key_of, self._command.overrides):
            return
        is_saved_experiment = bool(composed.app)
        if is_number(app.value_of(seed_key)) and not is_saved_experiment:
            composed.seed = app.value_of(seed_key)

    def _require_known_keys(self, app: AppConfig, named: list[str], fixed: list[str]) -> None:
        for key in self._sweeps:
            is_added = self._command.spelling_of(key) != key
            if key not in app.nodes and key not in app.choices and not is_added:
                raise _unknown_key(key, app)
        keys = [APP_PREFIX + key for key in (*app.nodes, *self._sweeps)]
        for name in (*named, *fixed):
            if not any(is_listed(key, [name]) for key in keys):
                raise _unknown_key(name, app)

    @cached_property
    def _swept_groups(self) -> set[str]:
        """Only the app can tell a config group from a key whose values are text."""
        first_values = {key: ranges.first_value(sweep) for key, sweep in self._sweeps.items()}
        texts = {key: value for key, value in first_values.items() if isinstance(value, str)}
        if not texts:
            return set()
        return texts.keys() & self._app_with(texts).choices.keys()

    def _app_for(self, values: Mapping[str, Any]) -> AppConfig:
        """Under the choices of groups among these values."""
        groups = [key for key in values if is_app_key(key) and self.is_group(key)]
        return self._app_with({own_name(key): values[key] for key in sorted(groups)})

    def _app_with(self, values: Mapping[str, Any]) -> AppConfig:
        """With these values of the app's keys, and its own for all others that are swept."""
        command = self._command.with_values(values).without(self._sweeps.keys() - values.keys())
        if command not in self._inspected:
            self._inspected[command] = inspect_app(command, Path(self.hydra_config.runtime.cwd))
        return self._inspected[command]


def _ours_among(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if not is_app_key(key)}


def _own_value(app: AppConfig, key: str, sweep: Override) -> Any:
    """YAML has no types, so `weight_decay: 0` does not rule out `interval(0,0.1)`."""
    value = app.value_of(key)
    if not is_number(value) or not sweep.is_interval_sweep():
        return value
    interval: Any = sweep.value()
    has_fractions = interval.start % 1 or interval.end % 1
    return float(value) if has_fractions else value


def _unknown_key(key: str, app: AppConfig) -> DropsweepError:
    message = f"The app's config has no key '{key}'."
    guesses = keys_like(key, list(app.nodes))
    if guesses:
        message += f" Did you mean {' or '.join(guesses)}?"
    return DropsweepError(message)
