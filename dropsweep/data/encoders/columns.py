"""Encoders for one column of a table. Their fields are its entry in inputs.json."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from dropsweep.data.encoders.scaling import fit_scale, scaled
from dropsweep.data.readers.numbers import MISSING_LABELS

MAX_CATEGORIES = 100


@dataclass(frozen=True)
class NumberColumn:
    mean: float
    scale: float
    missing_flag: bool

    @classmethod
    def fit(cls, values: pd.Series, is_train: np.ndarray) -> Self:
        training = values.to_numpy()[is_train]
        return cls(*fit_scale(training), bool(np.isnan(training).any()))

    @property
    def width(self) -> int:
        return 1 + self.missing_flag

    @property
    def how(self) -> str:
        return "numeric, standardised" + ", empty cells filled and flagged" * self.missing_flag

    def fill(self, zeros: np.ndarray, values: pd.Series) -> None:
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
        counts = (
            values[is_train]
            .value_counts(sort=False)
            .sort_index()
            .sort_values(ascending=False, kind="stable")
        )
        return cls(
            sorted(counts.index[(counts > 0) & ~counts.index.isin(MISSING_LABELS)][:MAX_CATEGORIES])
        )

    @property
    def width(self) -> int:
        return len(self.categories)

    def places(self, values: pd.Series) -> np.ndarray:
        """Each value's category number, or -1."""
        known, spellings = pd.Index(self.categories, dtype="str"), values.cat.categories
        places = known.get_indexer(spellings)
        # A code like 7 comes back from pandas or a spreadsheet as 7.0, and 007 as 7.
        codes = pd.Series(range(self.width), pd.to_numeric(known, errors="coerce").astype(float))
        codes = codes[codes.index.notna() & ~codes.index.duplicated(keep=False)]
        if len(codes) and (unseen := places < 0).any():
            places[unseen] = codes.reindex(
                pd.to_numeric(spellings[unseen], errors="coerce"), fill_value=-1
            )
        return np.append(places, -1)[values.cat.codes]

    def fill(self, zeros: np.ndarray, values: pd.Series) -> None:
        places = self.places(values)
        rows = np.flatnonzero(places >= 0)
        zeros[rows, places[rows]] = 1
