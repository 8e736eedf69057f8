"""A site is one dropout rate: a key under `model` or `trainer`, given here by its full name."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from dropsweep.core.values import is_number


def is_numbered(key: str) -> bool:
    return bool(re.fullmatch(r"(model|trainer)\.dropout\d+", key))


def sounds_like_rate(key: str) -> bool:
    name = key.rpartition(".")[2].lower()
    return "drop" in name and "lr" not in name  # lr_drop_factor is common


def is_listed(key: str, names: Collection[str]) -> bool:
    """`sweep.sites` and `sweep.fixed` may leave out the root."""
    return key in names or key.split(".", 1)[-1] in names


def find_sites(
    values: Mapping[str, Any], named: Collection[str], fixed: Collection[str]
) -> list[str]:
    """The sites among the values of a model or a training function."""
    return [
        key
        for key, value in values.items()
        if not is_listed(key, fixed)
        and (
            is_listed(key, named)
            or (
                is_number(value)
                and (is_numbered(key) or (sounds_like_rate(key) and 0 <= value < 1))
            )
        )
    ]
