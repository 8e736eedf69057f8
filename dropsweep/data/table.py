"""A table as features and a target: read, screen for leaks, divide, then fit the encoders on the training rows."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from dropsweep.config.data_schema import TableConfig
from dropsweep.data.copies import number_groups
from dropsweep.data.decoded import Decoded
from dropsweep.data.dividing import assemble, divide, plain_test
from dropsweep.data.encoders.scaling import are_ids
from dropsweep.data.encoders.table import TableEncoder
from dropsweep.data.labels import class_values, has_label
from dropsweep.data.leaks import is_saved_index, is_text
from dropsweep.data.memory import check_size
from dropsweep.data.readers.delimited import Request
from dropsweep.data.readers.names import find_columns
from dropsweep.data.readers.numbers import MAX_DISTINCT_VALUES, NumberStyle, read_numbers
from dropsweep.data.readers.tables import read_table
from dropsweep.data.readers.text import as_categories, read_times
from dropsweep.data.screening import Screening
from dropsweep.data.splits import Split
from dropsweep.data.targets import Target, read_target
from dropsweep.errors import DropsweepError


def decode_table(files: list[Path], config: TableConfig) -> Decoded:
    request = Request(
        [config.target], "data.target", config.header, (config.encoding,), config.max_gib
    )
    table = read_table(files[0], request)
    notes, columns = table.notes, list(table.cells)
    config = _with_exact_names(config, columns, files[0])
    reading = {
        "columns": columns,
        "target": config.target,
        "header": config.header,
        "delimiter": table.delimiter,
    }
    cells, given = _labelled_rows(table.cells, files, request, config, notes)
    del table

    times = read_times(cells[config.time]) if config.time else None
    groups = number_groups(as_categories(cells[config.group])) if config.group else None
    values, target, decimal = _parse(cells, given, config, notes)
    del cells

    train = np.flatnonzero(~plain_test(target, given, config.test_share, times))
    trusted = {*config.keep, *config.categorical, *config.numeric}
    screening = Screening(
        values, target, train, trusted, [name for name in config.drop if name in values]
    )
    split = _screen_and_divide(screening, given, groups, times, config, notes)

    values = screening.features
    reading |= {"encoding": config.encoding, "decimal": decimal, "lenient": config.numeric}
    encoder = TableEncoder.fit(values, ~split.is_test, reading)
    (width,) = encoder.shape
    if not width:
        raise DropsweepError(
            f"{files[0]} has no column to learn from: no training row has a value in any."
        )
    check_size(
        4 * len(values) * width, f"{len(values):,} rows of {width:,} features", config.max_gib
    )
    may_be_ids = all(
        not is_text(column) and are_ids(column.to_numpy()) for _, column in values.items()
    )
    ids = values.to_numpy() if may_be_ids else None
    return assemble(
        encoder, encoder.transform(values), target, split, encoder.describe() + notes, ids
    )


def _with_exact_names(config: TableConfig, columns: list[str], path: Path) -> TableConfig:
    from_the_end = (
        {}
        if config.header
        else {str(index - len(columns)): name for index, name in enumerate(columns)}
    )

    def find(key: str, names: list[str]) -> list[str]:
        return find_columns(
            [from_the_end.get(str(name), str(name)) for name in names], columns, f"data.{key}", path
        )

    asked = {key: getattr(config, key) for key in ("target", "group", "time")}
    single = {key: find(key, [name])[0] for key, name in asked.items() if name is not None}
    lists = {
        key: find(key, getattr(config, key)) for key in ("drop", "keep", "categorical", "numeric")
    }
    if single["target"] in (single.get("group"), single.get("time")):
        raise DropsweepError(
            f"The target '{single['target']}' cannot also be data.group or data.time."
        )
    return replace(config, **single, **lists)  # type: ignore[arg-type]


def _labelled_rows(
    cells: pd.DataFrame, files: list[Path], request: Request, config: TableConfig, notes: list[str]
) -> tuple[pd.DataFrame, np.ndarray | None]:
    """The rows of both files that have a target, and which of them come from the test file."""
    needed = (config.target, config.group, config.time)
    empty = [
        name for name, filled in cells.notna().any().items() if not filled and name not in needed
    ]
    notes += [f"{name}: left out, as it is empty" for name in empty if config.header]
    cells, n_train = cells.drop(columns=empty), len(cells)
    if config.test_path:
        test = read_table(files[1], request)
        notes += test.notes
        optional = {
            name
            for name in cells
            if name not in needed and (name in config.drop or is_saved_index(name))
        }
        names = [name for name in cells if name not in optional or name in test.cells]
        rows = test.cells[
            find_columns(names, list(test.cells), "data.test_path", files[1])
        ].set_axis(names, axis=1)
        rows = rows.set_axis(rows.index.astype("str") + f" of {files[1].name}")
        mixed = {name: "str" for name in names if "str" in (cells[name].dtype, rows[name].dtype)}
        cells = pd.concat([cells.astype(mixed), rows.astype(mixed)])

    name = config.target
    if name in config.numeric:  # any other text counts as missing, whichever the decimal mark is
        numbers = read_numbers(cells[[name]], NumberStyle(config.decimal or "point"), [name])[0]
        cells[name] = cells[name].where(numbers[name].notna())
    labelled = has_label(
        cells[name], name in config.categorical, name in config.keep, notes
    ).to_numpy()
    for path, rows in zip(files, np.split(labelled, [n_train]), strict=False):
        if not rows.any():
            raise DropsweepError(f"No row of {path} has a value in the target column '{name}'.")
    given = np.flatnonzero(labelled) >= n_train if config.test_path else None
    return cells if labelled.all() else cells[labelled], given


def _parse(
    cells: pd.DataFrame, given: np.ndarray | None, config: TableConfig, notes: list[str]
) -> tuple[pd.DataFrame, Target, str | None]:
    """The columns as floats or categories, the target, and the file's decimal mark."""
    name, task = config.target, config.task
    if task == "auto" and name in config.categorical:
        task = "classification"
    is_known = np.ones(len(cells), bool) if given is None else ~given
    many = task == "auto" and cells[name][is_known].nunique() > MAX_DISTINCT_VALUES
    splitters = [
        column for column in (config.group, config.time) if column and column not in config.keep
    ]
    cells = cells.drop(columns=splitters)
    as_text = {*config.categorical, *config.drop} - {name} | (
        set() if many or task == "regression" else {name}
    )
    numbers, decimal = read_numbers(
        cells.drop(columns=list(as_text & set(cells))), NumberStyle(config.decimal), config.numeric
    )
    if name in numbers:
        labels = numbers.pop(name).to_numpy()
    else:
        labels = class_values(cells[name], is_known, name in config.keep, notes)
    target = read_target(labels, given, task, f"The target column '{name}'")
    values = {
        key: numbers[key] if key in numbers else as_categories(cells[key])
        for key in cells
        if key != name
    }
    return pd.DataFrame(values, copy=False), target, decimal


def _screen_and_divide(
    screening: Screening,
    given: np.ndarray | None,
    groups: np.ndarray | None,
    times: np.ndarray | None,
    config: TableConfig,
    notes: list[str],
) -> Split:
    screening.leave_out_ids_and_dates()
    before, copy_notes = len(screening.left_out), list[str]()
    copies = screening.copies(config.copies, copy_notes)
    repeated = screening.leave_out_repeated_ids(copies)
    if len(screening.left_out) > before:  # rows that differed only in an ID are equal now
        copy_notes.clear()
        copies = screening.copies(config.copies, copy_notes)
    screening.refuse_target_copies(config.keep, config.target)
    notes += screening.notes() + copy_notes

    group = config.group
    if repeated and not group and times is None:
        group = screening.widest_group(repeated)
        groups = number_groups(screening.values[group])
    if groups is not None:
        way_back = (
            "as data.group asks"
            if config.group
            else "unless data.keep names it, or data.group another column"
        )
        notes.append(
            f"{group}: each of its {groups.max() + 1:,} groups of rows stays in one split, {way_back}"
        )
    if times is not None:
        notes.append(f"{config.time}: the latest rows are test and holdout, as data.time asks")
        if repeated and not group:
            notes.append(
                f"{repeated[0]}: one may be in several splits; \"data.group='{repeated[0]}'\" prevents it"
            )
    return divide(screening.target, given, config, notes, copies, groups, times)
