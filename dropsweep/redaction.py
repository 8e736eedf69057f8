"""Keeping database passwords out of everything that is printed or saved."""

import logging
import os
import re
import warnings
from typing import Any

_STORAGE_VARIABLE = "DROPSWEEP_STORAGE"
_PLACEHOLDER = f"${{oc.env:{_STORAGE_VARIABLE}}}"


def redact(text: str) -> str:
    text = text.replace(_PLACEHOLDER, os.environ.get(_STORAGE_VARIABLE, _PLACEHOLDER))
    text = re.sub(r"(://[^:/\s]*:)\S*@", r"\1***@", text)
    return re.sub(r"(?i)\b(password|passwd|pwd)(\\?=)[^&\s'\"]+", r"\1\2***", text)


def redact_logs_and_warnings() -> None:
    """The stock Optuna sweeper logs the storage URL, and SQLAlchemy's warnings may quote it."""
    format_warning = warnings.formatwarning

    def redacted_warning(*arguments: Any, **options: Any) -> str:
        return redact(format_warning(*arguments, **options))

    def redact_record(record: logging.LogRecord) -> bool:
        record.msg, record.args = redact(record.getMessage()), None
        return True

    warnings.formatwarning = redacted_warning
    logging.getLogger("hydra_plugins.hydra_optuna_sweeper._impl").addFilter(redact_record)


def hide_storage_password(argument: str) -> str:
    """Move a storage URL with a password into the environment, as Hydra saves and pickles its overrides."""
    key, _, url = argument.partition("=")
    if key.lstrip("+") != "hydra.sweeper.storage" or "${" in url or redact(url) == url:
        return argument
    os.environ[_STORAGE_VARIABLE] = url.strip("'\"").replace("\\=", "=")
    return f"{key}={_PLACEHOLDER}"
