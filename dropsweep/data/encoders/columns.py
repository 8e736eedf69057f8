"""Encoders for one column of a table. Their fields are its entry in inputs.json."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from dropsweep.data.encoders.scaling import fit_scale, scaled
from dropsweep.data.readers.numbers import MISSING_LABELS
from dropsweep.data.readers.text import recoded

MAX_CATEGORIES = 100


@dataclass(frozen=True)
class NumberColumn:
    """Standardised. If training rows had empty cells, a second feature flags those."""

    mean: float
    scale: float
    missing_flag: bool

    @classmethod
    def fit(cls, values: pd.Series, is_train: np.ndarray) -> Self:
        training = values.to_numpy()[is_train]
        mean, scale = fit_scale(training)
        return cls(mean, scale, missing_flag=bool(np.isnan(training).any()))

    @property
    def width(self) -> int:
        return 2 if self.missing_flag else 1

    @property
    def how(self) -> str:
        if self.missing_flag:
            return "numeric, standardised, empty cells filled and flagged"
        return "numeric, standardised"

    def fill(self, zeros: np.ndarray, values: pd.Series) -> None:
        """Write the encoded values into `zeros`, which has `width` columns."""
        zeros[:, 0] = scaled(values.to_numpy(), self.mean, self.scale)
        if self.missing_flag:
            zeros[:, 1] = values.isna()


@dataclass(frozen=True)
class CategoryColumn:
    """One-hot. A value that is empty, rare or not in the training rows is all zeros."""

    categories: list[str]
    how = "categorical, one-hot"

    @classmethod
    def fit(cls, values: pd.Series, is_train: np.ndarray) -> Self:
        # Among equally common categories, those first in the alphabet are kept.
        counts = values[is_train].value_counts(sort=False).sort_index()
        counts = counts.sort_values(ascending=False, kind="stable")
        is_usable = (counts > 0) & ~counts.index.isin(MISSING_LABELS)
        commonest = counts.index[is_usable][:MAX_CATEGORIES]
        return cls(sorted(commonest))

    @property
    def width(self) -> int:
        return len(self.categories)

    def places(self, values: pd.Series) -> np.ndarray:
        """Each value's category number, or -1."""
        known = pd.Index(self.categories, dtype="str")
        spellings = values.cat.categories
        places = known.get_indexer(spellings)

        # A code like 7 comes back from pandas or a spreadsheet as 7.0, and 007 as 7.
        place_of_number = _places_by_number(known)
        is_unknown = places < 0
        if len(place_of_number) and is_unknown.any():
            numbers = pd.to_numeric(spellings[is_unknown], errors="coerce")
            places[is_unknown] = place_of_number.reindex(numbers, fill_value=-1)
        return recoded(values.cat.codes, places)

    def fill(self, zeros: np.ndarray, values: pd.Series) -> None:
        """Write the encoded values into `zeros`, which has `width` columns."""
        places = self.places(values)
        rows = np.flatnonzero(places >= 0)
        zeros[rows, places[rows]] = 1


def _places_by_number(categories: pd.Index) -> pd.Series:
    """The places of the categories that are numbers, by those. Two like 7 and 07 have none."""
    numbers = pd.to_numeric(categories, errors="coerce").astype(float)
    places = pd.Series(range(len(categories)), index=numbers)
    is_unambiguous = numbers.notna() & ~numbers.duplicated(keep=False)
    return places[is_unambiguous]
