"""Columns of text: categories, and dates."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from dropsweep.errors import DropsweepError

_SPACES = "[\\s\u00a0]+"

# These match text in lower case.
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY_FORMS = (
    r"[12]\d{3}[-/.]\d\d?[-/.]\d\d?",  # 2024-01-31
    r"\d\d?[-/.]\d\d?[-/.][12]\d{3}",  # 31.1.2024
    r"\d\d?/\d\d?/\d\d",  # 1/31/24
    r"[0-3]\d[-.][0-3]\d[-.]\d\d",  # 31.01.24
    rf"\d\d?\.?[- /]{_MONTH}[- /,]+\d\d(\d\d)?",  # 31 jan 2024
    rf"{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}}",  # january 31st, 2024
)
_WEEKDAY = "[a-z]+, "
_TIME_OF_DAY = r"[t ,]+\d\d?:\d\d.*"
_DATE = f"({_WEEKDAY})?({'|'.join(_DAY_FORMS)})({_TIME_OF_DAY})?"
_SAMPLE = 1000  # about this many distinct values show whether a column holds dates

_DAY_AND_MONTH_ORDERS = (("%d", "%m"), ("%m", "%d"), ("%d", "%b"))
_CLOCK_FORMATS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_OTHER_FORMATS = {"ISO8601", "%y-%m-%d", "%H:%M", "%H:%M:%S"}


def spaced_alike(text: pd.Series) -> pd.Series:
    """The text with single plain spaces, and with one encoding for characters that look alike."""
    single_spaced = text.astype("str").str.replace(_SPACES, " ", regex=True)
    return single_spaced.str.normalize("NFKC")


def folded(text: pd.Series) -> pd.Series:
    """One spelling a category. Single letters keep their case, which may be all that they mean."""
    text = spaced_alike(text)
    is_single_letter = text.str.len() == 1
    return text.where(is_single_letter, text.str.lower())


def recoded(codes: np.ndarray | pd.Series, new_codes: np.ndarray) -> np.ndarray:
    """Look up each code in `new_codes`. The code for a missing value, -1, stays as it is."""
    return np.append(new_codes, -1)[codes]


def as_categories(cells: pd.Series) -> pd.Series:
    """The cells as a categorical column, in which the spellings of one word are one category."""
    codes, spellings = pd.factorize(cells)
    words = folded(pd.Series(spellings))
    category_of_spelling, categories = pd.factorize(words, sort=True)
    values = pd.Categorical.from_codes(recoded(codes, category_of_spelling), categories)
    return pd.Series(values, index=cells.index)


def are_dates(categories: pd.Series) -> bool:
    """Judged by the distinct values, since one word like "never" may fill many cells."""
    distinct = categories.cat.categories
    if not len(distinct):
        return False
    step = 1 + len(distinct) // _SAMPLE
    is_date = distinct[::step].str.fullmatch(_DATE)
    return bool(is_date.mean() > 0.5)


def read_times(cells: pd.Series) -> np.ndarray:
    """The rank of each row's number or date, from 0 for the earliest."""
    is_empty = cells.isna()
    if is_empty.any():
        raise DropsweepError(
            f"data.time: '{cells.name}' is empty in row {is_empty.idxmax()}. Fill or remove it."
        )
    codes, distinct = pd.factorize(cells)
    readings = _time_readings(distinct)
    complete = [reading for reading in readings if not reading.hasnans]
    if not complete:
        closest = min(readings, key=lambda reading: reading.isna().sum())
        unread = closest.isna().argmax()
        row = cells.index[(codes == unread).argmax()]
        raise DropsweepError(
            f"data.time: cannot read {distinct[unread]!r} in row {row} of '{cells.name}' like the "
            "others. Write the times as numbers, or as dates like 2024-01-31."
        )

    ranks, *other_ranks = [_ranks(reading) for reading in complete]
    if not all(np.array_equal(ranks, other) for other in other_ranks):
        raise DropsweepError(
            f"data.time: in '{cells.name}', dates like {distinct[0]!r} could have the day or the "
            "month first, and the order of the rows depends on it. Write them like 2024-01-31."
        )
    return ranks[codes]


def _time_readings(distinct: pd.Index) -> list[pd.Index]:
    """The values as numbers and, unless all are numbers, as dates in each format that may fit.

    A value that does not fit a reading is missing in it.
    """
    numbers = pd.to_numeric(distinct, errors="coerce")
    readings = [numbers]
    if numbers.hasnans:
        text = distinct.astype("str")
        for form in _date_formats(example=text[0]):
            readings.append(pd.to_datetime(text, format=form, errors="coerce", utc=True))
    return readings


def _ranks(times: pd.Index) -> np.ndarray:
    ranks, _ = pd.factorize(times, sort=True)
    return ranks


def _date_formats(example: str) -> list[str]:
    """Every format that the example may be in."""
    candidates = _guessed_formats(example) | _common_formats()
    fitting = []
    for form in sorted(candidates):
        # Where the year comes first, the month is next.
        if form.startswith("%Y") and form[3:5] == "%d":
            continue
        if pd.notna(pd.to_datetime(example, format=form, errors="coerce")):
            fitting.append(form)
    return fitting


def _guessed_formats(example: str) -> set[str]:
    guesses = set()
    for day_first in (False, True):
        # pandas warns if the day cannot be where we asked for it.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            guess = guess_datetime_format(example, dayfirst=day_first)
        if guess:
            guesses.add(guess)
            # "May" is both a month's full name and its short one.
            guesses.add(guess.replace("%B", "%b"))
    return guesses


def _common_formats() -> set[str]:
    """pandas guesses neither years of two digits nor every 12-hour clock."""
    formats = set(_OTHER_FORMATS)
    for mark, day_and_month, year in product("/.-", _DAY_AND_MONTH_ORDERS, ("%y", "%Y")):
        date = mark.join([*day_and_month, year])
        formats.update(date + clock for clock in _CLOCK_FORMATS)
    return formats
