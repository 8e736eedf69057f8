"""Config values as text, and when two spellings mean the same value."""

from collections.abc import Mapping
from typing import Any

from dropsweep.core.columns import column_of


def as_text(value: Any) -> str:
    """A value as an override would spell it."""
    if isinstance(value, list):
        return f"[{','.join(map(as_text, value))}]"
    return (
        "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    )


def canonical(value: Any) -> Any:
    """The same for a value and for its cell in a table, however either is spelled."""
    text = as_text(value)
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return text.lower() if text.lower() in ("true", "false") else text


def ran_under(row: Mapping[str, Any], values: Mapping[str, Any]) -> bool:
    """Whether a table's row has these values of a condition or a point."""
    return all(
        canonical(row.get(column_of(key))) == canonical(value) for key, value in values.items()
    )


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
