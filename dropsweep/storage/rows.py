"""Between typed records and the rows of the tables. Only here does a key become a column."""

import math
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any

from dropsweep.core.measures import Measure, Metrics
from dropsweep.core.trial import Curve, EpochRecord, Finish, Phase, Record, Role, State
from dropsweep.errors import DropsweepError
from dropsweep.storage import columns

Row = dict[str, Any]  # cells by column


def is_empty(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def row_of_record(record: Record) -> Row:
    values = {columns.column_of(key): value for key, value in record.values.items()}
    return {
        columns.SWEEP: record.sweep,
        columns.TRIAL: record.number,
        columns.PHASE: record.phase,
        columns.STATE: record.state,
        columns.SEED: record.seed,
        **values,
        columns.ROLE: record.role,
        columns.EPOCHS_RUN: record.epochs_run,
        columns.BEST_EPOCH: record.best_epoch,
        **_cells_of(record.metrics, columns.RESULT_MEASURES),
        **_cells_of_finish(record.finish),
        columns.SECONDS: record.seconds,
        columns.ERROR: record.error,
        columns.COMMAND: record.command,
    }


def record_of_row(row: Row, curve: Curve = ()) -> Record:
    cells = filled_cells(row)
    best_epoch = cells.get(columns.BEST_EPOCH)
    role = _member(Role, cells, columns.ROLE) if columns.ROLE in cells else None
    values = {}
    for column, cell in cells.items():
        if column in columns.SHORT_KEYS or column not in columns.RESULTS:
            values[columns.key_of_column(str(column))] = cell
    return Record(
        sweep=cells[columns.SWEEP],
        number=int(cells[columns.TRIAL]),
        phase=_member(Phase, cells, columns.PHASE),
        state=_member(State, cells, columns.STATE),
        seed=int(cells[columns.SEED]),
        values=values,
        role=role,
        metrics=_metrics_of(cells, columns.RESULT_MEASURES, own={}),
        epochs_run=int(cells.get(columns.EPOCHS_RUN, 0)),
        best_epoch=None if best_epoch is None else int(best_epoch),
        finish=_finish_of(cells),
        seconds=cells.get(columns.SECONDS),
        error=cells.get(columns.ERROR),
        command=cells.get(columns.COMMAND),
        curve=curve,
    )


def row_of_epoch(epoch: EpochRecord) -> Row:
    """Without the columns that say whose epoch it is."""
    return {columns.EPOCH: epoch.number, **_cells_of(epoch.metrics, columns.EPOCH_MEASURES)}


def epoch_of_row(row: Row) -> EpochRecord:
    cells = filled_cells(row)
    own = {column: cell for column, cell in cells.items() if column not in columns.HISTORY}
    metrics = _metrics_of(cells, columns.EPOCH_MEASURES, own)
    return EpochRecord(int(cells[columns.EPOCH]), metrics)


def filled_cells(row: Row) -> Row:
    return {column: cell for column, cell in row.items() if not is_empty(cell)}


def _cells_of(metrics: Metrics, measures: Iterable[Measure]) -> Row:
    return {**{measure.name: metrics[measure] for measure in measures}, **metrics.own}


def _metrics_of(cells: Row, measures: Iterable[Measure], own: Mapping[str, float]) -> Metrics:
    numbers = {each.name: float(cells[each.name]) for each in measures if each.name in cells}
    return Metrics(**numbers, own=own)


def _cells_of_finish(finish: Finish | None) -> Row:
    if finish is None:
        return {columns.FINISHED_EPOCH: None, columns.TEMPERATURE: None}
    return {columns.FINISHED_EPOCH: finish.epoch, columns.TEMPERATURE: finish.temperature}


def _finish_of(cells: Row) -> Finish | None:
    if columns.FINISHED_EPOCH not in cells:
        return None
    return Finish(int(cells[columns.FINISHED_EPOCH]), cells.get(columns.TEMPERATURE))


def _member[Member: StrEnum](kind: type[Member], cells: Row, column: str) -> Member:
    """A frame that a user has edited may hold anything."""
    try:
        return kind(str(cells.get(column)).lower())
    except ValueError:
        raise DropsweepError(
            f"In trial {cells[columns.TRIAL]}, '{column}' should be one of {', '.join(kind)}, "
            f"but is '{cells.get(column)}'."
        ) from None
