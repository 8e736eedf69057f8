"""Keeping database passwords out of everything that is printed or saved."""

import os
import re

_STORAGE_VARIABLE = "DROPSWEEP_STORAGE"
_PLACEHOLDER = f"${{oc.env:{_STORAGE_VARIABLE}}}"


def redact(text: str) -> str:
    text = text.replace(_PLACEHOLDER, os.environ.get(_STORAGE_VARIABLE, _PLACEHOLDER))
    text = re.sub(r"(://[^:/\s]*:)\S*@", r"\1***@", text)
    return re.sub(r"(?i)\b(password|passwd|pwd)(\\?=)[^&\s'\"]+", r"\1\2***", text)


def hide_storage_password(argument: str) -> str:
    """Move a storage URL with a password into the environment, as Hydra saves and pickles its overrides."""
    key, _, url = argument.partition("=")
    if key.lstrip("+") != "hydra.sweeper.storage" or "${" in url or redact(url) == url:
        return argument
    os.environ[_STORAGE_VARIABLE] = url.strip("'\"").replace("\\=", "=")
    return f"{key}={_PLACEHOLDER}"
