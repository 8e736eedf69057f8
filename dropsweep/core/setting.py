"""The three kinds of values that tell trials apart: settings, points and conditions.

A key always has its full name here, such as "model.dropout1".
"""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, Self

from dropsweep.core.sites import Site
from dropsweep.core.values import Values

_SETTING_ROOTS = ("model", "optimizer", "trainer", "app", "epochs")
_CONDITION_ROOT = "data"
# The keys of a user's Hydra app stand under this, where none can be taken for one of ours.
APP_PREFIX = "app."

BATCH_SIZE_KEY = "data.batch_size"
# A row has this entry, with the value "setting", if its sweep set or searched that key. In a table
# without it, each batch size is a condition, as any other data.* value is.
BATCH_SIZE_ROLE_KEY = "sweep.batch_size"
BATCH_SIZE_AS_SETTING = {BATCH_SIZE_ROLE_KEY: "setting"}


def _root(key: str) -> str:
    return key.partition(".")[0]


def is_app_key(key: str) -> bool:
    return key.startswith(APP_PREFIX)


def own_name(key: str) -> str:
    """The key as its user types it."""
    return key.removeprefix(APP_PREFIX)


@cache
def is_setting(key: str) -> bool:
    return _root(key) in _SETTING_ROOTS or key == BATCH_SIZE_KEY


@cache
def is_condition(key: str) -> bool:
    return _root(key) == _CONDITION_ROOT and not is_setting(key)


def condition_keys_in(row_values: Mapping[str, Any]) -> list[str]:
    """Those of a row's keys that are conditions if its sweep varies them."""
    if BATCH_SIZE_ROLE_KEY in row_values:
        return [key for key in row_values if is_condition(key)]
    return [key for key in row_values if _root(key) == _CONDITION_ROOT]


class Setting(Values):
    """What a model is trained with: every site, searched or not, and each swept or overridden key.

    Trials of equal settings differ only in their seeds. The winner is a setting.
    """

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        """The setting of a row with these values.

        Empty text is left out, as a table cannot tell it from a key that has no value.
        """
        condition_keys = condition_keys_in(values)
        keys = [key for key in values if is_setting(key) and key not in condition_keys]
        return cls((key, values[key]) for key in keys if values[key] != "")

    def rate(self, site: Site) -> float:
        """0 if the model lacks the site, as can happen when models are searched too."""
        return float(self.get(site.key, 0.0))

    def has_dropout(self, sites: Iterable[Site]) -> bool:
        return any(self.rate(site) != 0 for site in sites)

    def without_dropout(self, sites: Iterable[Site]) -> Self:
        return self | {site.key: 0.0 for site in sites if site.key in self}


class Point(Values):
    """The part of a setting that a search chooses: a value for each searched key."""


class Condition(Values):
    """Values of the swept data.* keys that are no settings. Each has its own winner."""
