"""Handing the data that `run_sweep` was given to the sweep's process.

It goes in a file that is named by its contents, so the same data gives the same command.
"""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dropsweep.config.overrides import quoted
from dropsweep.config.usercode import short_digest
from dropsweep.data.readers.frames import fits_arrow, plain_column
from dropsweep.errors import DropsweepError
from dropsweep.system.files import write_bytes


def data_arguments(data: Any, home: Path) -> list[str]:
    """Store a DataFrame or a pair (x, y) in `home`, and return the overrides that read it."""
    if isinstance(data, pd.DataFrame):
        return _table_arguments(data, home)

    is_pair = isinstance(data, tuple | list) and len(data) == 2
    if not is_pair:
        raise DropsweepError(
            f"data must be a DataFrame or a pair (x, y); got a {type(data).__name__}."
        )
    x, y = data
    task = []
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        y = plain_column(pd.Series(y))
        task = ["data.task=classification"]
    y = np.asarray(y)
    if isinstance(x, pd.DataFrame):
        return _table_and_target_arguments(x, y, home) + task
    return _array_arguments(x, y, home) + task


def _table_arguments(frame: pd.DataFrame, home: Path) -> list[str]:
    frame = frame.rename(columns=str).reset_index(drop=True)
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()]
        raise DropsweepError(f"The DataFrame has two columns named '{repeated[0]}'.")

    columns = {name: _storable(column) for name, column in frame.items()}
    content = pd.DataFrame(columns, copy=False).to_parquet()
    return ["data=csv", _store(content, home, suffix=".parquet")]


def _storable(column: pd.Series) -> pd.Series:
    """Parquet holds one type in a column. Any other becomes text, and is read as a file's is."""
    column = plain_column(column)
    has_several_types = column.dtype == object and column.dropna().map(type).nunique() > 1
    if has_several_types or not fits_arrow(column):
        return column.astype("str")
    return column


def _table_and_target_arguments(x: pd.DataFrame, y: np.ndarray, home: Path) -> list[str]:
    n_rows = len(x)
    if y.shape not in ((n_rows,), (n_rows, 1)):
        raise DropsweepError(
            f"y must have one value for each of x's {n_rows} rows; its shape is {y.shape}."
        )
    target = _free_name_for_target(x)
    frame = x.assign(**{target: y.ravel()})
    return [*_table_arguments(frame, home), f"data.target={target}"]


def _free_name_for_target(frame: pd.DataFrame) -> str:
    """`target`, with underscores that make it longer than any column whose name starts so."""
    names = [str(column) for column in frame.columns]
    lengths = [len(name) for name in names if name.startswith("target")]
    return "target" + "_" * max(lengths, default=0)


def _array_arguments(x: Any, y: np.ndarray, home: Path) -> list[str]:
    packed = io.BytesIO()
    try:
        # An array of objects could only be stored as a pickle, so both get a plain type.
        features = np.asarray(x)
        if features.dtype == object:
            features = features.astype(float)
        targets = np.array(y.tolist())
        np.savez(packed, x=features, y=targets, allow_pickle=False)
    except (ValueError, TypeError) as error:
        raise DropsweepError(
            f"x must be an array of numbers, and y one of numbers or text ({error}). "
            "A DataFrame may mix the two."
        ) from error
    return ["data=npz", _store(packed.getvalue(), home, suffix=".npz")]


def _store(content: bytes, home: Path, suffix: str) -> str:
    """Write the file unless it is there already, and return the override that names it."""
    home.mkdir(parents=True, exist_ok=True)
    path = home / f"{short_digest(content)}{suffix}"
    if not path.exists():
        write_bytes(path, content)
    return f"data.path={quoted(str(path))}"
