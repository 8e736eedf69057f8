"""The columns of results.csv and history.csv: their names, types and meaning to the winner rule."""

from collections.abc import Iterable

_SHORT = {"model.dropout1": "dropout1", "model.dropout2": "dropout2"}
_LONG = {column: key for key, column in _SHORT.items()}

# Other sites, swept and overridden keys, and a function's own numbers stand between these two blocks.
LEADING = {
    "sweep": "str",
    "trial": "int64",
    "phase": "str",
    "state": "str",
    **dict.fromkeys(_LONG, "float64"),
    "seed": "int64",
}
TRAILING = {
    "role": "str",
    "epochs_run": "int64",
    "best_epoch": "float64",
    "train_loss": "float64",
    "test_loss": "float64",
    "gap": "float64",
    "train_score": "float64",
    "test_score": "float64",
    "train_acc": "float64",
    "test_acc": "float64",
    "running_train_loss": "float64",
    "holdout_loss": "float64",
    "holdout_score": "float64",
    "holdout_acc": "float64",
    "seconds": "float64",
    "error": "str",
    "command": "str",
}
RESULTS = LEADING | TRAILING
OPTIONAL = (*_LONG, "command")
# On every row, so that a table is judged by its own rule wherever it is copied to.
RULE_KEYS = ("objective.name", "objective.score", "objective.tolerance")

HISTORY = {
    "sweep": "str",
    "trial": "int64",
    "epoch": "int64",
    "running_train_loss": "float64",
    "running_train_acc": "float64",
    "test_loss": "float64",
    "test_acc": "float64",
    "test_score": "float64",
}


def column_of(key: str) -> str:
    """The column that holds a config key, given as in an override."""
    return _SHORT.get(key.lstrip("+"), key.lstrip("+"))


def key_of_column(column: str) -> str:
    return _LONG.get(column, column)


def is_condition(column: str) -> bool:
    """Conditions are compared, never chosen: each has its own reference and winner."""
    return column.split(".")[0] == "data"


def is_setting(column: str) -> bool:
    """Settings are what a winner consists of. Columns that a user added by hand are not."""
    return key_of_column(column).split(".")[0] in ("model", "optimizer", "trainer", "epochs")


def results_header(columns: Iterable[str]) -> list[str]:
    present = dict.fromkeys(columns)
    leading = [name for name in LEADING if name in present or name not in OPTIONAL]
    return [*leading, *(name for name in present if name not in RESULTS), *TRAILING]
