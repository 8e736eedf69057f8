"""Config values as text, and when two spellings mean the same value."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, Self


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def as_text(value: Any) -> str:
    """A value as an override would spell it."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        items = ",".join(as_text(item) for item in value)
        return f"[{items}]"
    return str(value)


def canonical(value: Any) -> float | str:
    """The same for a value and for its cell in a table, even if a spreadsheet has saved it."""
    if isinstance(value, float):
        return _meaning_of_number(value)
    return _meaning_of_text(as_text(value))


@lru_cache(maxsize=4096)
def _meaning_of_text(text: str) -> float | str:
    text = text.strip()
    if text.lower() in ("true", "false"):
        return text.lower()
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return text
    return _meaning_of_number(number)


def _meaning_of_number(number: float) -> float | str:
    # NaN is not equal to itself, so it stays text.
    return "nan" if math.isnan(number) else float(number)


class Values(Mapping[str, Any]):
    """Values by config key, such as {"model.dropout1": 0.2}. They cannot be changed.

    Two are equal if they mean the same: 0.2 equals "0.20", and the order of the keys does not
    count. Those of different subclasses are never equal.
    """

    def __init__(self, values: Mapping[str, Any] | Iterable[tuple[str, Any]] = ()) -> None:
        self._values = dict(values)
        self._meaning = frozenset((key, canonical(value)) for key, value in self._values.items())

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._meaning == other._meaning

    def __hash__(self) -> int:
        return hash(self._meaning)

    def __or__(self, changes: Mapping[str, Any]) -> Self:
        return type(self)({**self, **changes})

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._values})"

    def is_part_of(self, others: Mapping[str, Any]) -> bool:
        """Whether the others have all of these values."""
        return all(canonical(others.get(key)) == meaning for key, meaning in self._meaning)
