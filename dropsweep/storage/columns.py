"""The columns of results.csv and history.csv: their names, their order and their types."""

from collections.abc import Iterable

from dropsweep.core import measures
from dropsweep.core.measures import Measure

SWEEP = "sweep"
TRIAL = "trial"
PHASE = "phase"
STATE = "state"
SEED = "seed"
ROLE = "role"
EPOCH = "epoch"
EPOCHS_RUN = "epochs_run"
BEST_EPOCH = "best_epoch"
FINISHED_EPOCH = "finished_epoch"
TEMPERATURE = "temperature"
SECONDS = "seconds"
ERROR = "error"
COMMAND = "command"

TEXT = "str"
WHOLE = "int64"
NUMBER = "float64"

# The textbook's two rates have short columns. Every other config key is its own column's name.
_COLUMN_OF_KEY = {"model.dropout1": "dropout1", "model.dropout2": "dropout2"}
_KEY_OF_COLUMN = {column: key for key, column in _COLUMN_OF_KEY.items()}

RESULT_MEASURES = (
    measures.TRAIN_LOSS,
    measures.TEST_LOSS,
    measures.GAP,
    measures.TRAIN_SCORE,
    measures.TEST_SCORE,
    measures.TRAIN_ACC,
    measures.TEST_ACC,
    measures.RUNNING_TRAIN_LOSS,
    measures.HOLDOUT_LOSS,
    measures.HOLDOUT_SCORE,
    measures.HOLDOUT_ACC,
    measures.FINISHED_TEST_LOSS,
    measures.FINISHED_TEST_SCORE,
    measures.FINISHED_HOLDOUT_LOSS,
    measures.FINISHED_HOLDOUT_SCORE,
)
EPOCH_MEASURES = (
    measures.RUNNING_TRAIN_LOSS,
    measures.RUNNING_TRAIN_ACC,
    measures.TEST_LOSS,
    measures.TEST_ACC,
    measures.TEST_SCORE,
)


def _numbers(measured: Iterable[Measure]) -> dict[str, str]:
    return {measure.name: NUMBER for measure in measured}


# Other sites, swept and overridden keys, and a function's own numbers stand between these two.
LEADING = {
    SWEEP: TEXT,
    TRIAL: WHOLE,
    PHASE: TEXT,
    STATE: TEXT,
    **dict.fromkeys(_KEY_OF_COLUMN, NUMBER),
    SEED: WHOLE,
}
TRAILING = {
    ROLE: TEXT,
    EPOCHS_RUN: WHOLE,
    BEST_EPOCH: NUMBER,
    **_numbers(RESULT_MEASURES),
    FINISHED_EPOCH: NUMBER,
    TEMPERATURE: NUMBER,
    SECONDS: NUMBER,
    ERROR: TEXT,
    COMMAND: TEXT,
}
RESULTS = LEADING | TRAILING
WHOLE_OR_EMPTY = (BEST_EPOCH, FINISHED_EPOCH)  # a frame holds them as floats
SHORT_KEYS = tuple(_KEY_OF_COLUMN)
OPTIONAL = (*SHORT_KEYS, COMMAND)
HISTORY = {SWEEP: TEXT, TRIAL: WHOLE, EPOCH: WHOLE, **_numbers(EPOCH_MEASURES)}


def column_of(key: str) -> str:
    return _COLUMN_OF_KEY.get(key, key)


def key_of_column(column: str) -> str:
    return _KEY_OF_COLUMN.get(column, column)


def results_header(columns: Iterable[str]) -> list[str]:
    """These columns and all that are required, in the table's order."""
    present = dict.fromkeys(columns)
    leading = [name for name in LEADING if name in present or name not in OPTIONAL]
    middle = [name for name in present if name not in RESULTS]
    return [*leading, *middle, *TRAILING]


def history_header(columns: Iterable[str]) -> list[str]:
    """A function's own numbers come last."""
    return [*HISTORY, *(name for name in columns if name not in HISTORY)]
