"""Times of day and durations that are written as on a clock. Both are read as seconds."""

import pandas as pd

from dropsweep.errors import DropsweepError

_MINUTE = 60
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR

# This matches text in lower case: 8:30, 8:30:15.5, 8:30 pm, 36:00:00, and 1 day, 12:00:00.
CLOCK = (
    r"(?:(?P<days>-?\d+) days?,? )?"
    r"(?P<sign>[+-])?"
    r"(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?"
    "(?:[ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]?(?P<half>[ap])\\.?m\\.?)?"
)


def as_seconds(text: pd.Series, name: str) -> pd.Series:
    """Text that matches `CLOCK`, from the column `name`. A time of day counts from midnight."""
    parts = text.str.extract(f"^{CLOCK}$")
    days = parts["days"].astype("float64").fillna(0)
    hours = parts["hours"].astype("float64")
    minutes = parts["minutes"].astype("float64")
    seconds = parts["seconds"].str.replace(",", ".").astype("float64")
    _require_one_meaning(text, name, hours, has_seconds=seconds.notna())

    is_of_12_hours = parts["half"].notna()
    is_afternoon = parts["half"] == "p"
    hours = hours.mask(is_of_12_hours, hours % 12)
    hours = hours.mask(is_afternoon, hours + 12)

    on_the_clock = hours * _HOUR + minutes * _MINUTE + seconds.fillna(0)
    signed = on_the_clock.mask(parts["sign"] == "-", -on_the_clock)
    return days * _DAY + signed


def _require_one_meaning(
    text: pd.Series, name: str, hours: pd.Series, has_seconds: pd.Series
) -> None:
    """A stopwatch shows 59:30 before 1:00:30, and a timesheet means hours by it."""
    is_in_doubt = ~has_seconds & (hours > 24)
    if has_seconds.any() and is_in_doubt.any():
        short = text[is_in_doubt].iloc[0]
        long = text[has_seconds].iloc[0]
        raise DropsweepError(
            f"Column '{name}': beside '{long}', '{short}' could be hours or minutes. "
            "Write each with hours, minutes and seconds."
        )
