"""A site is one dropout rate: a key at any depth of a config, in dicts or in lists."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from dropsweep.core.values import is_number

# How the name of a dict ends if its entries are rates, whatever they are called.
_GROUP_OF_RATES = re.compile(r"drop(out)?(_?(rate|ratio|prob))?s?$")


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


def is_within(key: str, other: str) -> bool:
    """Whether the key is the other, or an entry of it at any depth."""
    return key == other or key.startswith(f"{other}.")


def is_numbered(key: str) -> bool:
    return bool(re.fullmatch(r"(model|trainer)\.dropout\d+", key))


def sounds_like_rate(key: str) -> bool:
    """An entry of a list goes by the list's name."""
    names = [part for part in key.lower().split(".") if not part.isdecimal()]
    holder, name = ["", "", *names][-2:]
    if _speaks_of_dropout(name):
        return True
    if not _speaks_of_dropout(holder):
        return False
    return name == "p" or bool(_GROUP_OF_RATES.search(holder))


def ends_like_rate(key: str) -> bool:
    """By its last part alone, whatever holds it."""
    return _speaks_of_dropout(key.lower().rpartition(".")[2])


def _speaks_of_dropout(name: str) -> bool:
    return "drop" in name and "lr" not in name  # lr_drop_factor is common


def is_listed(key: str, names: Collection[str]) -> bool:
    """`sweep.sites` and `sweep.fixed` may leave out the root, and may name a whole list or dict."""
    return any(is_within(key, name) or is_within(without_root(key), name) for name in names)


def entries_of(node: Any, key: str = "") -> dict[str, Any]:
    """Each value in nested dicts and lists, by the key that an override would set it with.

    A list of widths, counts or indices stays whole, so that a 0 in it is not taken for a rate.

    Example:
        >>> entries_of({"dropouts": [0.1, 0.2], "drop_layers": [0, 3]}, "model")
        {'model.dropouts.0': 0.1, 'model.dropouts.1': 0.2, 'model.drop_layers': [0, 3]}
    """
    if isinstance(node, Mapping):
        children = dict(node)
    elif isinstance(node, list | tuple) and node and not any(map(_is_count, node)):
        children = dict(enumerate(node))
    else:
        return {key: node}

    entries: dict[str, Any] = {}
    for name, child in children.items():
        entries |= entries_of(child, f"{key}.{name}" if key else str(name))
    return entries


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 1


def rates_in(
    node: Any, key: str = "", named: Collection[str] = (), fixed: Collection[str] = ()
) -> dict[str, float]:
    """The rate of each site in a resolved config, or in the part of one that stands at `key`."""
    entries = entries_of(node, key)
    return {site: float(entries[site]) for site in find_sites(entries, named, fixed)}


def find_sites(
    values: Mapping[str, Any], named: Collection[str], fixed: Collection[str]
) -> list[str]:
    """The keys of the sites among these values.

    `named` and `fixed` are the user's lists of keys that are sites, and of keys that are none.
    """
    return [key for key, value in values.items() if _is_site(key, value, named, fixed)]


def _is_site(key: str, value: Any, named: Collection[str], fixed: Collection[str]) -> bool:
    if not is_number(value) or is_listed(key, fixed):
        return False
    if is_listed(key, named):
        return True
    return is_numbered(key) or (sounds_like_rate(key) and 0 <= value < 1)
