"""Columns of text: categories, and dates."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from dropsweep.errors import DropsweepError

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY_FORMS = (
    r"[12]\d{3}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.][12]\d{3}",
    r"\d\d?/\d\d?/\d\d",
    r"[0-3]\d[-.][0-3]\d[-.]\d\d",
    rf"\d\d?\.?[- /]{_MONTH}[- /,]+\d\d(\d\d)?",
    rf"{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}}",
)
_DATE = rf"([a-z]+, )?({'|'.join(_DAY_FORMS)})([t ,]+\d\d?:\d\d.*)?"


def spaced_alike(text: pd.Series) -> pd.Series:
    return text.astype("str").str.replace("[\\s\u00a0]+", " ", regex=True).str.normalize("NFKC")


def folded(text: pd.Series) -> pd.Series:
    """One spelling a category. Single letters keep their case, which may be all that they mean."""
    text = spaced_alike(text)
    return text.where(text.str.len() == 1, text.str.lower())


def as_categories(cells: pd.Series) -> pd.Series:
    codes, spellings = pd.factorize(cells)
    merged, categories = pd.factorize(folded(pd.Series(spellings)), sort=True)
    return pd.Series(
        pd.Categorical.from_codes(np.append(merged, -1)[codes], categories), cells.index
    )


def are_dates(categories: pd.Series) -> bool:
    """Judged by the distinct values, since one word like "never" may fill many cells."""
    distinct = categories.cat.categories
    return (
        len(distinct) > 0
        and distinct[:: 1 + len(distinct) // 1000].str.fullmatch(_DATE).mean() > 0.5
    )


def read_times(cells: pd.Series) -> np.ndarray:
    """The rank of each row's number or date, from 0 for the earliest."""
    if cells.isna().any():
        raise DropsweepError(
            f"data.time: '{cells.name}' is empty in row {cells.isna().idxmax()}. Fill or remove it."
        )
    codes, distinct = pd.factorize(cells)
    readings = [pd.to_numeric(distinct, errors="coerce")]
    if readings[0].hasnans:
        text = distinct.astype("str")
        readings += [
            pd.to_datetime(text, format=form, errors="coerce", utc=True)
            for form in _date_formats(text[0])
        ]
    orders = [pd.factorize(reading, sort=True)[0] for reading in readings if not reading.hasnans]
    if not orders:
        unread = min((reading.isna() for reading in readings), key=np.sum).argmax()
        raise DropsweepError(
            f"data.time: cannot read {distinct[unread]!r} in row {cells.index[(codes == unread).argmax()]} of "
            f"'{cells.name}' like the others. Write the times as numbers, or as dates like 2024-01-31."
        )
    if any((order != orders[0]).any() for order in orders):
        raise DropsweepError(
            f"data.time: in '{cells.name}', dates like {distinct[0]!r} could have the day or the month first, and "
            "the order of the rows depends on it. Write them like 2024-01-31."
        )
    return orders[0][codes]


def _date_formats(example: str) -> list[str]:
    """Every format that the example may be in. Where the year comes first, the month is next."""
    with warnings.catch_warnings(
        action="ignore", category=UserWarning
    ):  # that the day cannot be where we asked
        guesses = {
            guess_datetime_format(example, dayfirst=first) or "ISO8601" for first in (False, True)
        }
    guesses |= {form.replace("%B", "%b") for form in guesses}  # "May" is both
    # pandas guesses neither years of two digits nor every 12-hour clock.
    orders = (("%d", "%m"), ("%m", "%d"), ("%d", "%b"))
    days = [mark.join((*order, year)) for mark, order, year in product("/.-", orders, ("%y", "%Y"))]
    guesses |= set(
        map("".join, product(days, ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")))
    )
    forms = [
        form
        for form in guesses | {"ISO8601", "%y-%m-%d", "%H:%M", "%H:%M:%S"}
        if form[:2] + form[3:5] != "%Y%d"
    ]
    return [
        form
        for form in sorted(forms)
        if pd.notna(pd.to_datetime(example, format=form, errors="coerce"))
    ]
