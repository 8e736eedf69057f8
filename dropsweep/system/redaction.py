"""Keeping passwords out of everything that is printed or saved."""

import logging
import os
import re
import warnings
from functools import cache
from typing import Any

MAX_ERROR_LENGTH = 500
_STORAGE_KEY = "hydra.sweeper.storage"
_STORAGE_VARIABLE = "DROPSWEEP_STORAGE"
_PLACEHOLDER = f"${{oc.env:{_STORAGE_VARIABLE}}}"

# A password stands after a user's name, as in ://me:PASSWORD@host, or in a query, as in
# ?password=PASSWORD. Each pattern captures the text on both sides of it, which the mask keeps.
_MASK = r"\g<before>***\g<after>"
_PASSWORDS_IN_URL = (
    re.compile(r"(?P<before>://[^:/]*:).*(?P<after>@)", re.DOTALL),
    re.compile(r"\b(?P<before>(?:password|passwd|pwd)\\?=)[^&]+(?P<after>)", re.IGNORECASE),
)
_PASSWORDS_IN_SENTENCE = (
    re.compile(r"(?P<before>://[^:/\s]*:)\S*(?P<after>@)"),
    re.compile(r"\b(?P<before>(?:password|passwd|pwd)\\?=)[^&\s'\"]+(?P<after>)", re.IGNORECASE),
)

# Within a sentence, no pattern can tell where a password with a space in it ends. So the passwords
# of the URLs that we are given are remembered, each with its masked form.
_masked: dict[str, str] = {}


def remember_url(url: str) -> bool:
    """Have `redact` hide this URL's password. Returns whether it holds one."""
    has_password = False
    for pattern in _PASSWORDS_IN_URL:
        for found in pattern.finditer(url):
            _masked[found.group()] = found.expand(_MASK)
            has_password = True
    return has_password


def redact(text: str) -> str:
    """The text with *** in place of each password."""
    storage_url = os.environ.get(_STORAGE_VARIABLE, _PLACEHOLDER)
    text = text.replace(_PLACEHOLDER, storage_url)
    for secret, mask in _masked.items():
        text = text.replace(secret, mask)
    for pattern in _PASSWORDS_IN_SENTENCE:
        text = pattern.sub(_MASK, text)
    return text


def has_masked_password(text: str) -> bool:
    """Whether `redact` has taken a password out of it."""
    for pattern in _PASSWORDS_IN_SENTENCE:
        if any(found.group() == found.expand(_MASK) for found in pattern.finditer(text)):
            return True
    return False


def describe_error(error: BaseException) -> str:
    """Any exception in one short line, without a password."""
    description = redact(f"{type(error).__name__}: {error}")
    one_line = " ".join(description.split())
    return one_line[:MAX_ERROR_LENGTH]


@cache
def redact_logs_and_warnings() -> None:
    """Hide passwords in what libraries print.

    The stock Optuna sweeper logs the storage URL, and SQLAlchemy's warnings may quote it.
    """
    format_warning = warnings.formatwarning

    def redacted_warning(*arguments: Any, **options: Any) -> str:
        return redact(format_warning(*arguments, **options))

    warnings.formatwarning = redacted_warning
    logging.getLogger("hydra_plugins.hydra_optuna_sweeper._impl").addFilter(_redact_record)


def _redact_record(record: logging.LogRecord) -> bool:
    record.msg = redact(record.getMessage())
    record.args = None
    return True


def hide_storage_password(argument: str) -> str:
    """Move a storage URL with a password from a command's argument into the environment.

    Hydra saves and pickles its overrides, so they must not hold the password.
    """
    key, _, value = argument.partition("=")
    if key.lstrip("+") != _STORAGE_KEY:
        return argument
    url = value.strip("'\"").replace("\\=", "=")
    if "${oc.env:" in url:
        return argument
    has_password = remember_url(url)
    if not has_password:
        return argument
    os.environ[_STORAGE_VARIABLE] = url
    return f"{key}={_PLACEHOLDER}"
