"""Pieces of the notes and messages about data."""

from collections.abc import Sequence


def listed(names: Sequence[object], most: int = 30) -> str:
    return ", ".join(map(str, names[:most])) + f" and {len(names) - most:,} more" * (
        len(names) > most
    )


def naming(key: str, *columns: str) -> str:
    """The override that puts columns in one of the lists, as it is typed in a shell."""
    quoted = ",".join(f"'{column}'" for column in columns)
    return f'"data.{key}=[{quoted}]"'
