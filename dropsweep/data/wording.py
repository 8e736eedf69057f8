"""Pieces of the notes and messages about data."""

from collections.abc import Sequence


def listed(names: Sequence[object], most: int = 30) -> str:
    """The first names with commas between them, and how many more there are."""
    shown = ", ".join(map(str, names[:most]))
    n_hidden = len(names) - most
    if n_hidden <= 0:
        return shown
    return f"{shown} and {n_hidden:,} more"


def naming(key: str, *columns: str) -> str:
    """The override that puts columns in one of the lists, as it is typed in a shell."""
    quoted = ",".join(f"'{column}'" for column in columns)
    return f'"data.{key}=[{quoted}]"'
