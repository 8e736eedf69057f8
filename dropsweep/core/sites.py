"""A site is one dropout rate: a key at any depth under `model` or `trainer`."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from dropsweep.core.values import is_number


@dataclass(frozen=True)
class Site:
    """A rate's full key, and the range over which it is searched or was tried."""

    key: str
    low: float
    high: float

    @property
    def name(self) -> str:
        return without_root(self.key)


def without_root(key: str) -> str:
    """For "model.encoder.dropout", this is "encoder.dropout"."""
    return key.split(".", 1)[-1]


def is_numbered(key: str) -> bool:
    return bool(re.fullmatch(r"(model|trainer)\.dropout\d+", key))


def sounds_like_rate(key: str) -> bool:
    name = key.rpartition(".")[2].lower()
    return "drop" in name and "lr" not in name  # lr_drop_factor is common


def is_listed(key: str, names: Collection[str]) -> bool:
    """`sweep.sites` and `sweep.fixed` may leave out the root."""
    return key in names or without_root(key) in names


def find_sites(
    values: Mapping[str, Any], named: Collection[str], fixed: Collection[str]
) -> list[str]:
    """The keys of the sites among the values of a model or a training function.

    `named` and `fixed` are the user's lists of keys that are sites, and of keys that are none.
    """
    return [key for key, value in values.items() if _is_site(key, value, named, fixed)]


def _is_site(key: str, value: Any, named: Collection[str], fixed: Collection[str]) -> bool:
    if is_listed(key, fixed):
        return False
    if is_listed(key, named):
        return True
    if not is_number(value):
        return False
    return is_numbered(key) or (sounds_like_rate(key) and 0 <= value < 1)
