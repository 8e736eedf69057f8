"""A DataFrame's columns in the types that Arrow and Parquet can hold."""

import numpy as np
import pandas as pd
import pyarrow as pa

_UNFIT = (pa.ArrowException, OverflowError)


def plain_column(column: pd.Series) -> pd.Series:
    """The same values: dense, in this machine's byte order, and with intervals as text."""
    dtype = column.dtype
    if isinstance(dtype, pd.SparseDtype):
        return column.sparse.to_dense()
    if isinstance(dtype, np.dtype) and not dtype.isnative:
        return column.astype(dtype.newbyteorder("="))
    if isinstance(dtype, pd.IntervalDtype):
        return plain_column(column.astype("category"))
    if isinstance(dtype, pd.CategoricalDtype) and isinstance(dtype.categories, pd.IntervalIndex):
        return column.cat.rename_categories(str)
    return column


def fits_arrow(column: pd.Series) -> bool:
    try:
        pa.array(column, from_pandas=True)
    except _UNFIT:
        return False
    return True


def as_arrow(column: pd.Series) -> pa.Array:
    column = plain_column(column)
    try:
        return pa.array(column, from_pandas=True)
    except _UNFIT:
        # The column holds objects of several types, which are read as a file's text would be.
        return pa.array(column.astype("str"))
