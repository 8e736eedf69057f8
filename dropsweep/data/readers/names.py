"""Finding a column by the name that a user typed."""

from difflib import get_close_matches
from pathlib import Path
from unicodedata import normalize

from dropsweep.data.wording import listed
from dropsweep.errors import DropsweepError


def same_name(name: str) -> str:
    return " ".join(normalize("NFC", name).split()).casefold()


def find_columns(names: list[str], columns: list[str], key: str, path: Path | str) -> list[str]:
    """Case and spacing count only where they tell two columns apart."""
    exact, wanted = set(columns), set(names)
    loose = {same_name(column): column for column in columns if column not in wanted}
    if missing := [name for name in names if name not in exact and same_name(name) not in loose]:
        close = get_close_matches(same_name(missing[0]), loose, n=1)
        advice = (
            f"Did you mean '{loose[close[0]]}'?"
            if close
            else f"Its columns: {listed(columns)[:600]}."
        )
        raise DropsweepError(
            f"{key}: {path} has no column {listed([repr(name) for name in missing], 10)}. {advice}"
        )
    return [name if name in exact else loose[same_name(name)] for name in names]
