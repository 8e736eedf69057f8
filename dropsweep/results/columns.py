"""The names and types of the columns of results.csv and history.csv."""

from collections.abc import Iterable

RESULTS_FILE = "results.csv"
HISTORY_FILE = "history.csv"
REPORT_FILE = "report.html"

PHASES = ("single", "reference", "search", "confirm")
STATES = ("complete", "pruned", "diverged", "failed")
RATES = ("dropout1", "dropout2")

# Swept and overridden config keys stand between these two blocks, under their own names.
LEADING = {
    "sweep": "str",
    "trial": "int64",
    "phase": "str",
    "state": "str",
    "dropout1": "float64",
    "dropout2": "float64",
    "seed": "int64",
}
TRAILING = {
    "epochs_run": "int64",
    "train_loss": "float64",
    "test_loss": "float64",
    "gap": "float64",
    "train_acc": "float64",
    "test_acc": "float64",
    "running_train_loss": "float64",
    "holdout_loss": "float64",
    "holdout_acc": "float64",
    "seconds": "float64",
    "error": "str",
    "command": "str",
}
RESULTS = LEADING | TRAILING

HISTORY = {
    "sweep": "str",
    "trial": "int64",
    "epoch": "int64",
    "running_train_loss": "float64",
    "running_train_acc": "float64",
    "test_loss": "float64",
    "test_acc": "float64",
}

# A spreadsheet would run a cell that starts with one of these, so the writer puts an apostrophe first.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")

# Keys that steer or label a sweep. Two rows that differ only in these trained the same model.
STEERING_ROOTS = ("confirm", "device", "experiment", "objective", "pruner", "sweep")


def column_of(key: str) -> str:
    """The column that holds a config key, given as in an override."""
    return {"model.dropout1": "dropout1", "model.dropout2": "dropout2"}.get(key.lstrip("+"), key.lstrip("+"))


def is_condition(column: str) -> bool:
    """Conditions are compared, never chosen: each has its own reference and winner."""
    return column.split(".")[0] == "data"


def is_setting(column: str) -> bool:
    """Settings are what a winner consists of. Columns that a user added by hand are not."""
    if column in (*RATES, "model", "optimizer", "epochs"):
        return True
    return "." in column and not is_condition(column) and column.split(".")[0] not in STEERING_ROOTS


def results_header(columns: Iterable[str]) -> list[str]:
    return [*LEADING, *(name for name in dict.fromkeys(columns) if name not in RESULTS), *TRAILING]
