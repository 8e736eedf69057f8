"""Keeping database passwords out of everything that is printed or saved."""

import logging
import os
import re
import warnings
from functools import cache
from typing import Any

MAX_ERROR_LENGTH = 500
_STORAGE_VARIABLE = "DROPSWEEP_STORAGE"
_PLACEHOLDER = f"${{oc.env:{_STORAGE_VARIABLE}}}"
# Within a sentence a pattern cannot tell where a password with a space ends, so whole URLs are remembered.
_masked: dict[str, str] = {}


def remember_url(url: str) -> bool:
    """Returns whether the URL holds a password."""
    found = [
        *re.finditer(r"(?s)(://[^:/]*:).*(@)", url),
        *re.finditer(r"(?i)\b((?:password|passwd|pwd)\\?=)[^&]+()", url),
    ]
    _masked.update({each[0]: f"{each[1]}***{each[2]}" for each in found})
    return bool(found)


def redact(text: str) -> str:
    text = text.replace(_PLACEHOLDER, os.environ.get(_STORAGE_VARIABLE, _PLACEHOLDER))
    for secret, mask in _masked.items():
        text = text.replace(secret, mask)
    text = re.sub(r"(://[^:/\s]*:)\S*@", r"\1***@", text)
    return re.sub(r"(?i)\b(password|passwd|pwd)(\\?=)[^&\s'\"]+", r"\1\2***", text)


def describe_error(error: BaseException) -> str:
    """Any exception in one short line, without a password."""
    words = redact(f"{type(error).__name__}: {error}").split()
    return " ".join(words)[:MAX_ERROR_LENGTH]


@cache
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
    key, _, value = argument.partition("=")
    url = value.strip("'\"").replace("\\=", "=")
    if key.lstrip("+") != "hydra.sweeper.storage" or "${oc.env:" in url or not remember_url(url):
        return argument
    os.environ[_STORAGE_VARIABLE] = url
    return f"{key}={_PLACEHOLDER}"
