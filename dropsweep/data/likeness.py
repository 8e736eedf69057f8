"""Measures of what the rows that share a column's value have in common."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from dropsweep.data.leaks import MIN_ROWS, as_array, is_text

_MAX_COMPARED_COLUMNS = 500
_MAX_EXPLAINING_COLUMNS = 50
_FEW_VALUES = 12
_FITTING_PASSES = 3
_NEIGHBOURS = 8  # how many consecutive values of a column count as neighbouring
_ALIKE_VARIANCE_RATIO = 0.5
_NOTABLE_SHARE = 0.1
_SLIGHT_SHARE = 0.04
_STANDARD_ERRORS = 3
_STRETCHES = 8
_STRAY_SHARE = 0.1
# Two columns are a panel's key only if chance would have repeated this many of their pairs.
_PAIRS_BY_CHANCE = 10


class _Share(NamedTuple):
    """Of a signal's variance."""

    measured: float
    by_chance: float  # the most that chance gives


@dataclass(frozen=True)
class Grouping:
    """The rows of a column, gathered by their values.

    Attributes:
        codes: The rank of each row's value among the distinct ones, or -1 if it has none.
        sizes: How many rows have each value.
        is_ordered: Whether the values are numbers, so that each has neighbours.
    """

    codes: np.ndarray
    sizes: np.ndarray
    is_ordered: bool

    @classmethod
    def of(cls, values: pd.Series) -> Self:
        codes, _ = pd.factorize(as_array(values), sort=True)
        sizes = np.bincount(codes[codes >= 0])
        return cls(codes, sizes, is_ordered=not is_text(values))

    @property
    def n_repeated(self) -> int:
        return int((self.sizes > 1).sum())

    @property
    def usual_size(self) -> float:
        """The size of an average row's group, which a tail of rare values does not pull down."""
        return float(np.average(self.sizes, weights=self.sizes))

    @property
    def usual_count(self) -> float:
        """How many groups of the usual size the rows would fill."""
        return float(self.sizes.sum() / self.usual_size)

    def comes_in_blocks(self) -> bool:
        """Whether the rows of each value follow one another in the file, but for a few."""
        codes = self.codes[self.codes >= 0]
        n_blocks = 1 + np.count_nonzero(np.diff(codes))
        n_values = len(self.sizes)
        n_strays = n_blocks - n_values
        # Values that seldom repeat cannot stray often, in whatever order they come.
        return bool(n_strays <= _STRAY_SHARE * min(n_values, len(codes) - n_values))

    def accounts_for(self, signal: np.ndarray) -> bool:
        """Whether rows with one value are clearly closer in `signal` than other rows are."""
        share = self._share_of(signal)
        return share.measured > _NOTABLE_SHARE + share.by_chance

    def accounts_slightly_for(self, signal: np.ndarray) -> bool:
        share = self._share_of(signal)
        return share.measured > max(_SLIGHT_SHARE, share.by_chance)

    def _share_of(self, signal: np.ndarray) -> _Share:
        """How much closer rows with one value are than rows with different ones.

        Numbers are compared with their neighbours. Patient 17 is no more like patient 18 than like
        any other, but a length of 17 is much like one of 18.
        """
        is_known = (self.codes >= 0) & ~np.isnan(signal)
        codes, _ = pd.factorize(self.codes[is_known], sort=True)
        signal = signal[is_known]
        sizes = np.bincount(codes)
        n_later_rows = len(codes) - len(sizes)
        if not n_later_rows or len(sizes) < 2 or np.ptp(signal) == 0:
            return _Share(measured=0, by_chance=0)

        means = np.bincount(codes, signal) / sizes
        squares = np.bincount(codes, (signal - means[codes]) ** 2)
        within = squares.sum() / n_later_rows
        between = signal.var()
        if self.is_ordered:
            between = min(between, _variance_between_neighbours(means, squares / sizes, sizes))
        return _Share(
            measured=float((between - within) / signal.var()),
            by_chance=_STANDARD_ERRORS / math.sqrt(n_later_rows),
        )

    def rows_are_alike(self, others: pd.DataFrame, strata: np.ndarray) -> bool:
        """Whether, in most other columns, rows with one value are much closer than neighbours."""
        if others.empty or self.n_repeated < MIN_ROWS:
            return False
        numbers = pd.DataFrame(dict(enumerate(_arrays(others))))
        ranks = np.where(self.codes < 0, np.nan, self.codes + 1)
        neighbourhoods = ranks // _NEIGHBOURS
        within_a_value = numbers.groupby(ranks).var().mean()
        among_neighbours = numbers.groupby([neighbourhoods, strata]).var().mean()
        ratios = (within_a_value / among_neighbours).fillna(1)
        return bool(ratios.median() < _ALIKE_VARIANCE_RATIO)

    def accounts_for_any(self, others: pd.DataFrame) -> bool:
        return any(self.accounts_for(column) for column in _arrays(others))

    def is_panel(self, others: pd.DataFrame) -> bool:
        """Whether each value is seen at most once on each occasion, which another column names."""
        return any(self._never_twice_with(column) for column in _arrays(others))

    def _never_twice_with(self, column: np.ndarray) -> bool:
        is_known = (self.codes >= 0) & ~np.isnan(column)
        occasions, distinct = pd.factorize(column[is_known])
        if len(distinct) < 2:
            return False
        codes = self.codes[is_known]
        n_pairs_within_groups = _count_pairs(np.bincount(codes))
        chance_of_a_match = _count_pairs(np.bincount(occasions)) / math.comb(len(occasions), 2)
        if n_pairs_within_groups * chance_of_a_match < _PAIRS_BY_CHANCE:
            return False
        return pd.Index(codes * len(distinct) + occasions).is_unique


def _count_pairs(sizes: np.ndarray) -> float:
    return float((sizes * (sizes - 1)).sum() / 2)


def _arrays(columns: pd.DataFrame) -> list[np.ndarray]:
    compared = columns.iloc[:, :_MAX_COMPARED_COLUMNS]
    return [as_array(column) for _, column in compared.items()]


def _variance_between_neighbours(
    means: np.ndarray, variances: np.ndarray, sizes: np.ndarray
) -> float:
    """Half the mean squared difference between a row of one value and a row of the next."""
    squared_differences = np.diff(means) ** 2 + variances[1:] + variances[:-1]
    weights = np.minimum(sizes[1:], sizes[:-1])
    return float(np.average(squared_differences, weights=weights) / 2)


def standard_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks with a mean of 0 and a variance of 1. A missing value gets the mean."""
    ranks = pd.Series(values).rank()
    standardised = (ranks - ranks.mean()) / ranks.std(ddof=0)
    return standardised.fillna(0).to_numpy()


def unexplained(signal: np.ndarray, columns: pd.DataFrame) -> np.ndarray:
    """What is left of `signal` after a rough fit, in which each column adds its own effect."""
    lines = []
    levels = []
    for _, column in columns.iloc[:, :_MAX_EXPLAINING_COLUMNS].items():
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        if len(distinct) <= _FEW_VALUES:
            levels.append(codes.astype(np.int8))
        elif not is_text(column):
            lines.append(standard_ranks(column.to_numpy()).astype(np.float32))

    left = signal.copy()
    for _ in range(_FITTING_PASSES):
        for codes in levels:
            left -= _means_by(codes, left)
        for ranks in lines:
            left -= ranks * np.mean(ranks * left)
    return left


def drift(signal: np.ndarray, order: np.ndarray) -> float:
    """The variance of `signal` between long stretches of `order`, beyond what chance gives."""
    places = np.argsort(np.argsort(order))
    stretches = places * _STRETCHES // len(places)
    by_chance = signal.var() * _STRETCHES / len(signal)
    return float(_means_by(stretches, signal).var() - by_chance)


def _means_by(codes: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """For each row, the mean of the rows with its code. No code below the largest is unused."""
    means = np.bincount(codes, signal) / np.bincount(codes)
    return means[codes]
