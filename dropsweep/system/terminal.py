"""Printing text that may come from a user's file or hold a password."""

import re
from typing import TextIO

from dropsweep.system.redaction import redact

# A terminal obeys control characters, and reorders what follows a direction override.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text with an escape sequence in place of each character that a terminal would obey."""
    return _UNPRINTABLE.sub(_escape_sequence, text)


def _escape_sequence(found: re.Match[str]) -> str:
    return found.group().encode("unicode_escape").decode()


def show(*lines: str, file: TextIO | None = None) -> None:
    """Print the lines at once, with no password and no control character."""
    text = redact("\n".join(lines))
    print(printable(text), file=file, flush=True)
