"""A table as features and a target.

It is read, screened for leaks and divided. Then the encoders are fitted on the training rows.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dropsweep.config.data_schema import TableConfig
from dropsweep.data.assembling import assemble
from dropsweep.data.copies import count_groups, number_groups
from dropsweep.data.decoded import Decoded
from dropsweep.data.dividing import divide, plain_test
from dropsweep.data.encoders.columns import MAX_CATEGORIES
from dropsweep.data.encoders.scaling import are_ids
from dropsweep.data.encoders.table import TableEncoder
from dropsweep.data.folds import Folds
from dropsweep.data.gaps import check_gaps
from dropsweep.data.labels import class_values
from dropsweep.data.leaks import is_text
from dropsweep.data.memory import FLOAT32_BYTES, check_size
from dropsweep.data.readers.delimited import TableRequest
from dropsweep.data.readers.numbers import MAX_DISTINCT_VALUES, NumberStyle, read_numbers
from dropsweep.data.readers.tables import read_table, typed_columns
from dropsweep.data.readers.text import as_categories, read_times
from dropsweep.data.screening import Screening
from dropsweep.data.splits import Division
from dropsweep.data.table_rows import LabelledRows, labelled_rows, with_exact_names
from dropsweep.data.targets import TargetValues, read_target
from dropsweep.data.totals import ends_with_totals
from dropsweep.errors import DropsweepError


@dataclass(frozen=True)
class _ParsedTable:
    """What the cells of a table mean.

    Attributes:
        values: The columns that may become features, as floats or categories.
        target: What is to be predicted.
        given_test: Marks the rows of the test file, if there is one.
        groups: Each row's number by the column `data.group`, if that is set.
        times: Each row's rank by the column `data.time`, if that is set.
        decimal: The table's decimal mark, if it has one.
    """

    values: pd.DataFrame
    target: TargetValues
    given_test: np.ndarray | None
    groups: np.ndarray | None
    times: np.ndarray | None
    decimal: str | None


@dataclass(frozen=True)
class _Kinship:
    """What screening found out about which rows belong together."""

    copies: np.ndarray | None  # a number for each row, shared by those that equal it
    groups: np.ndarray | None  # a number for each row, shared by those with its ID


def decode_table(files: list[Path], config: TableConfig) -> Decoded:
    """`files` are the training file, and then the test file if there is one."""
    path = files[0]
    request = TableRequest(
        wanted=[config.target],
        key="data.target",
        header=config.header,
        encodings=(config.encoding,),
        max_gib=config.max_gib,
        ignored=config.drop,
    )
    table = read_table(path, request)
    notes = table.notes
    columns = list(table.cells)
    delimiter = table.delimiter
    config = with_exact_names(config, columns, path)
    # Unlike data.categorical, a column's type does not spare it the checks for leaks.
    typed_as_categories = set(table.categorical) - set(config.numeric)
    if config.task == "auto" and config.target in typed_as_categories:
        config.task = "classification"

    # Text takes much memory, so each form of the table is let go as soon as the next is made.
    rows = labelled_rows(table.cells, files, request, config, notes)
    del table
    parsed = _parse_without_totals(rows, config, typed_as_categories, notes)
    del rows

    screening = _start_screening(parsed, config)
    division = _screen_and_divide(screening, parsed, config, notes)

    values = screening.features
    reading = _reading(config, columns, delimiter, parsed.decimal)
    encoder = TableEncoder.fit(values, division.is_train, reading)
    _check_width(encoder, len(values), path, config.max_gib)
    ids = values.to_numpy() if _may_be_ids(values) else None
    features = encoder.transform(values)
    notes = encoder.describe() + notes
    return assemble(encoder, features, parsed.target, division, config, notes, ids)


def _parse_without_totals(
    rows: LabelledRows, config: TableConfig, typed_as_categories: set[str], notes: list[str]
) -> _ParsedTable:
    """Only once the cells are read as numbers can it show that the last row sums them."""
    its_notes: list[str] = []
    parsed = _parse(rows, config, typed_as_categories, its_notes)
    numbers = [column.to_numpy() for _, column in parsed.values.items() if not is_text(column)]
    if not parsed.target.labels:
        numbers.append(parsed.target.values)
    if rows.given_test is not None or not ends_with_totals(numbers):
        notes.extend(its_notes)
        return parsed

    notes.append("skipped the last row, which holds the totals of the others")
    above = LabelledRows(rows.cells.iloc[:-1], given_test=None)
    return _parse(above, config, typed_as_categories, notes)


def _parse(
    rows: LabelledRows, config: TableConfig, typed_as_categories: set[str], notes: list[str]
) -> _ParsedTable:
    cells = rows.cells
    times = read_times(cells[config.time]) if config.time else None
    groups = None
    if config.group:
        check_gaps(cells[config.group], notes)
        groups = number_groups(as_categories(cells[config.group]))
    # The columns that divide the rows are no features, unless the user keeps them.
    dividers = [name for name in (config.group, config.time) if name and name not in config.keep]
    cells = cells.drop(columns=dividers)

    name = config.target
    task = _task(config)
    is_known = np.ones(len(cells), bool) if rows.given_test is None else ~rows.given_test
    as_text = {*config.categorical, *typed_as_categories, *config.drop} - {name}
    if not _may_be_quantities(cells[name], is_known, task):
        as_text.add(name)
    maybe_numeric = cells.drop(columns=list(as_text & set(cells)))
    numbers = read_numbers(maybe_numeric, NumberStyle(config.decimal), lenient=config.numeric)
    notes.extend(numbers.notes)

    if name in numbers.columns:
        labels = numbers.columns[name].to_numpy()
    else:
        labels = class_values(cells[name], is_known, is_kept=name in config.keep, notes=notes)
    target = read_target(labels, rows.given_test, task, what=f"The target column '{name}'")
    values = typed_columns(cells.drop(columns=name), numbers.columns)
    return _ParsedTable(
        values=values,
        target=target,
        given_test=rows.given_test,
        groups=groups,
        times=times,
        decimal=numbers.decimal,
    )


def _task(config: TableConfig) -> str:
    if config.task == "auto" and config.target in config.categorical:
        return "classification"
    return config.task


def _may_be_quantities(target_cells: pd.Series, is_known: np.ndarray, task: str) -> bool:
    if task == "auto":
        return target_cells[is_known].nunique() > MAX_DISTINCT_VALUES
    return task == "regression"


def _start_screening(parsed: _ParsedTable, config: TableConfig) -> Screening:
    # The real division depends on what screening finds, so screening goes by the plain one.
    is_test = plain_test(parsed.target, parsed.given_test, config.test_share, parsed.times)
    trusted = {*config.keep, *config.categorical, *config.numeric}
    dropped = [name for name in config.drop if name in parsed.values]
    return Screening(
        values=parsed.values,
        target=parsed.target,
        train=np.flatnonzero(~is_test),
        trusted=trusted,
        dropped=dropped,
    )


def _screen_and_divide(
    screening: Screening, parsed: _ParsedTable, config: TableConfig, notes: list[str]
) -> Division | Folds:
    kinship = _screen(screening, parsed, config, notes)
    return divide(
        target=parsed.target,
        given_test=parsed.given_test,
        config=config,
        notes=notes,
        width=_encoded_width(screening.features),
        copies=kinship.copies,
        named_groups=kinship.groups,
        times=parsed.times,
    )


def _encoded_width(values: pd.DataFrame) -> int:
    """Roughly, as the encoder is fitted only once the rows are divided."""
    width = 0
    for _, column in values.items():
        width += min(len(column.cat.categories), MAX_CATEGORIES) if is_text(column) else 1
    return width


def _screen(
    screening: Screening, parsed: _ParsedTable, config: TableConfig, notes: list[str]
) -> _Kinship:
    """Leave out the columns that are no features, and stop at any that copies the target."""
    screening.leave_out_ids_and_dates()
    copy_notes: list[str] = []
    copies = screening.copies(config.copies, copy_notes)

    n_left_out = len(screening.left_out)
    group_notes: list[str] = []
    groups = _settle_groups(screening, copies, parsed, config, group_notes)
    if groups is not None:
        screening.leave_out_names_within(groups)
    may_link_groups = copies is not None and groups is not None
    # Rows that differed only in an ID are equal now.
    if len(screening.left_out) > n_left_out or may_link_groups:
        copy_notes.clear()
        copies = screening.copies(config.copies, copy_notes, groups)

    screening.refuse_target_copies(config.keep, config.target)
    notes.extend(screening.notes() + copy_notes + group_notes)
    if config.time:
        notes.append(f"{config.time}: the latest rows are test and holdout, as data.time asks")
    else:
        for name in screening.yearly_columns():
            offer = f"\"data.time='{name}'\" scores the model on the latest ones instead"
            notes.append(f"{name}: a feature that holds years; {offer}")
    return _Kinship(copies, groups)


def _settle_groups(
    screening: Screening,
    copies: np.ndarray | None,
    parsed: _ParsedTable,
    config: TableConfig,
    notes: list[str],
) -> np.ndarray | None:
    """Leave out the IDs that repeat, and number the groups that have to stay whole."""
    found = screening.find_group_ids(copies)
    if parsed.groups is not None:
        # The user has said which values new rows will not share. They will share the others,
        # except for IDs within those groups.
        inner = [name for name in found.certain if screening.lies_within(name, parsed.groups)]
        screening.leave_out_group_ids(inner)
        notes.append(f"{config.group}: {_describe_groups(parsed.groups)}, as data.group asks")
        return parsed.groups

    screening.leave_out_group_ids(found.certain)
    if parsed.times is not None:
        # Later rows share just the values that new rows will, so neither reading flatters.
        for name in found.certain:
            remedy = f"\"data.group='{name}'\" prevents it"
            notes.append(f"{name}: one may be in several splits; {remedy}")
        return None

    screening.refuse_merged_ids()
    chosen = screening.choose_group(found)
    if chosen is None:
        return None
    check_gaps(screening.values[chosen], notes)
    groups = number_groups(screening.values[chosen])
    way_back = "unless data.keep names it, or data.group another column"
    notes.append(f"{chosen}: {_describe_groups(groups)}, {way_back}")
    return groups


def _describe_groups(groups: np.ndarray) -> str:
    return f"each of its {count_groups(groups):,} groups of rows stays in one split"


def _reading(
    config: TableConfig, columns: list[str], delimiter: str | None, decimal: str | None
) -> dict[str, Any]:
    """How the training file was saved. inputs.json keeps this, for reading new rows."""
    return {
        "columns": columns,
        "target": config.target,
        "header": config.header,
        "delimiter": delimiter,
        "encoding": config.encoding,
        "decimal": decimal,
        "lenient": config.numeric,
    }


def _check_width(encoder: TableEncoder, n_rows: int, path: Path, max_gib: float | None) -> None:
    """Refuse a table that encodes to no features, or to more than would fit in memory."""
    (width,) = encoder.shape
    if not width:
        raise DropsweepError(
            f"{path} has no column to learn from: no training row has a value in any."
        )
    n_bytes = FLOAT32_BYTES * n_rows * width
    check_size(n_bytes, f"{n_rows:,} rows of {width:,} features", max_gib)


def _may_be_ids(values: pd.DataFrame) -> bool:
    for _, column in values.items():
        if is_text(column) or not are_ids(column.to_numpy()):
            return False
    return True
