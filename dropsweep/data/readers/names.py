"""Finding a column by the name that a user typed."""

from difflib import get_close_matches
from pathlib import Path
from unicodedata import normalize

from dropsweep.data.wording import listed
from dropsweep.errors import DropsweepError

_MAX_LISTED_CHARACTERS = 600


def same_name(name: str) -> str:
    """One spelling for names that differ only in case, spacing or how accents are encoded."""
    words = normalize("NFC", name).split()
    return " ".join(words).casefold()


def find_columns(names: list[str], columns: list[str], key: str, path: Path | str) -> list[str]:
    """The column that each name stands for.

    Case and spacing count only where they tell two columns apart. If a column is missing, the
    message says that `key` asked for it in `path`.
    """
    exact = set(columns)
    wanted = set(names)
    # A column that one name matches exactly cannot also stand for another name.
    loose = {same_name(column): column for column in columns if column not in wanted}

    found = []
    missing = []
    for name in names:
        if name in exact:
            found.append(name)
        elif same_name(name) in loose:
            found.append(loose[same_name(name)])
        else:
            missing.append(name)
    if missing:
        quoted = listed([repr(name) for name in missing], most=10)
        advice = _advice(missing[0], loose, columns)
        raise DropsweepError(f"{key}: {path} has no column {quoted}. {advice}")
    return found


def _advice(missing: str, loose: dict[str, str], columns: list[str]) -> str:
    close = get_close_matches(same_name(missing), loose, n=1)
    if close:
        return f"Did you mean '{loose[close[0]]}'?"
    return f"Its columns: {listed(columns)[:_MAX_LISTED_CHARACTERS]}."
