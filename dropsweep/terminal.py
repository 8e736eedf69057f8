"""Printing text that may come from a user's file or hold a password."""

import re
from typing import TextIO

from dropsweep.redaction import redact

# A terminal obeys control characters, and reorders what follows a direction override.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def show(*lines: str, file: TextIO | None = None) -> None:
    text = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], redact("\n".join(lines)))
    print(text, file=file, flush=True)
