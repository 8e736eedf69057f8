"""Printing text that may come from a user's file or hold a password."""

import re
from typing import TextIO

from dropsweep.system.redaction import redact

# A terminal obeys control characters, and reorders what follows a direction override.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def show(*lines: str, file: TextIO | None = None) -> None:
    print(printable(redact("\n".join(lines))), file=file, flush=True)
