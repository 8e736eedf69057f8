"""Noticing the row of totals that ends many a spreadsheet."""

import numpy as np

_FEWEST_ROWS = 10
_FEWEST_COLUMNS = 2  # unless the table has only one of numbers
_ROUNDING = 1e-3


def ends_with_totals(columns: list[np.ndarray]) -> bool:
    """Whether the last row holds the sums of the rows above it. The columns hold numbers."""
    n_sums = sum(map(_ends_with_its_sum, columns))
    return n_sums > 0 and n_sums >= min(_FEWEST_COLUMNS, len(columns))


def _ends_with_its_sum(column: np.ndarray) -> bool:
    above = column[:-1]
    above = above[~np.isnan(above)]
    # A column that is mostly 0, or that sums to 0, could match by chance.
    if np.count_nonzero(above) < _FEWEST_ROWS or abs(column[-1]) <= np.abs(above).max():
        return False
    return bool(np.isclose(column[-1], above.sum(), rtol=_ROUNDING, atol=0))
