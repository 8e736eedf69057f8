"""The rows of a user's table that have a target, from the training file and any test file."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from dropsweep.config.data_schema import TableConfig
from dropsweep.data.ids import is_saved_index
from dropsweep.data.labels import has_label
from dropsweep.data.readers.delimited import TableRequest
from dropsweep.data.readers.names import find_columns
from dropsweep.data.readers.numbers import NumberStyle, read_numbers
from dropsweep.data.readers.tables import read_table
from dropsweep.errors import DropsweepError


@dataclass(frozen=True)
class LabelledRows:
    cells: pd.DataFrame
    given_test: np.ndarray | None  # marks the rows of the test file, if there is one


def with_exact_names(config: TableConfig, columns: list[str], path: Path) -> TableConfig:
    """The config, with each column that it names spelled as the file spells it."""
    # Without a header, the last column may also be called -1, and so on.
    aliases = {}
    if not config.header:
        for from_the_end, column in enumerate(columns, start=-len(columns)):
            aliases[str(from_the_end)] = column

    def find_all(key: str, names: list[str]) -> list[str]:
        typed = [aliases.get(name, name) for name in map(str, names)]
        return find_columns(typed, columns, key, path)

    def find(key: str, name: str) -> str:
        (column,) = find_all(key, [name])
        return column

    exact = replace(config)
    exact.target = find("data.target", config.target)
    if config.group is not None:
        exact.group = find("data.group", config.group)
    if config.time is not None:
        exact.time = find("data.time", config.time)
    exact.drop = find_all("data.drop", config.drop)
    exact.keep = find_all("data.keep", config.keep)
    exact.categorical = find_all("data.categorical", config.categorical)
    exact.numeric = find_all("data.numeric", config.numeric)
    if exact.target in (exact.group, exact.time):
        raise DropsweepError(f"The target '{exact.target}' cannot also be data.group or data.time.")
    return exact


def labelled_rows(
    cells: pd.DataFrame,
    files: list[Path],
    request: TableRequest,
    config: TableConfig,
    notes: list[str],
) -> LabelledRows:
    """Add any test file's rows to the training file's `cells`, and keep those with a target."""
    cells = _without_empty_columns(cells, config, notes)
    n_train = len(cells)
    if config.test_path:
        _, test_file = files
        cells = _with_test_rows(cells, test_file, request, config, notes)

    name = config.target
    if name in config.numeric:
        cells[name] = _numbers_only(cells[name], config.decimal)
    is_labelled = has_label(
        cells[name],
        is_categorical=name in config.categorical,
        is_kept=name in config.keep,
        notes=notes,
    ).to_numpy()

    by_file = np.split(is_labelled, [n_train])
    for path, is_labelled_in_file in zip(files, by_file, strict=False):
        if not is_labelled_in_file.any():
            raise DropsweepError(f"No row of {path} has a value in the target column '{name}'.")

    given_test = None
    if config.test_path:
        given_test = np.flatnonzero(is_labelled) >= n_train
    if not is_labelled.all():
        cells = cells[is_labelled]
    return LabelledRows(cells, given_test)


def _is_needed(name: str, config: TableConfig) -> bool:
    return name in (config.target, config.group, config.time)


def _without_empty_columns(
    cells: pd.DataFrame, config: TableConfig, notes: list[str]
) -> pd.DataFrame:
    empty = []
    for name, has_a_value in cells.notna().any().items():
        if not has_a_value and not _is_needed(name, config):
            empty.append(name)
    if config.header:
        notes.extend(f"{name}: left out, as it is empty" for name in empty)
    return cells.drop(columns=empty)


def _with_test_rows(
    cells: pd.DataFrame, path: Path, request: TableRequest, config: TableConfig, notes: list[str]
) -> pd.DataFrame:
    test = read_table(path, request)
    notes.extend(test.notes)
    names = [name for name in cells if name in test.cells or not _test_file_may_lack(name, config)]
    its_names = find_columns(names, list(test.cells), "data.test_path", path)
    test_cells = test.cells[its_names].set_axis(names, axis=1)
    # Messages quote a row's label, which has to say that the row is in the other file.
    row_labels = test_cells.index.astype("str") + f" of {path.name}"
    test_cells = test_cells.set_axis(row_labels)

    # A column that is text in one file is made text in both.
    text_types = {}
    for name in names:
        if "str" in (cells[name].dtype, test_cells[name].dtype):
            text_types[name] = "str"
    return pd.concat([cells.astype(text_types), test_cells.astype(text_types)])


def _test_file_may_lack(name: str, config: TableConfig) -> bool:
    if _is_needed(name, config):
        return False
    return name in config.drop or is_saved_index(name)


def _numbers_only(cells: pd.Series, decimal: str | None) -> pd.Series:
    """The cells, with any that hold other text than a number emptied."""
    # Here it matters only which cells are numbers, so either decimal mark will do.
    style = NumberStyle(stated=decimal or "point")
    numbers = read_numbers(cells.to_frame(), style, lenient=[cells.name])
    is_number = numbers.columns[cells.name].notna()
    return cells.where(is_number)
