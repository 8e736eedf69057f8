"""The three kinds of values that tell trials apart: settings, points and conditions.

A key always has its full name here, such as "model.dropout1".
"""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, Self

from dropsweep.core.sites import Site
from dropsweep.core.values import Values

_SETTING_ROOTS = ("model", "optimizer", "trainer", "epochs")
_CONDITION_ROOT = "data"


def _root(key: str) -> str:
    return key.partition(".")[0]


@cache
def is_setting(key: str) -> bool:
    return _root(key) in _SETTING_ROOTS


@cache
def is_condition(key: str) -> bool:
    return _root(key) == _CONDITION_ROOT


class Setting(Values):
    """What a model is trained with: every site, searched or not, and each swept or overridden key.

    Trials of equal settings differ only in their seeds. The winner is a setting.
    """

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        """Empty text is left out, as a table cannot tell it from a key that has no value."""
        return cls((key, value) for key, value in values.items() if is_setting(key) and value != "")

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
    """Values of the swept data.* keys. Each condition has its own reference and winner."""
