"""Reading a program's output from its end, in bounded memory, however long or binary it is."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from dropsweep.system.redaction import redact

_BLOCK_BYTES = 2**20
_LONGEST_LINE_BYTES = 32 * 2**20  # enough for a million losses. A longer line is passed over.
_ENDING_BYTES = 2**16
_ENDING_LINES = 15
_LONGEST_LINE_SHOWN = 200

# Colours and movements of the cursor, and then titles and links.
_TERMINAL_CODE = re.compile(rb"\x1b\[[0-9;:?]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")


def passages_from_the_end(path: Path) -> Iterator[bytes]:
    """The file in passages of whole lines, the last passage first, without terminal codes.

    Each state of a progress bar is a line of its own.
    """
    with path.open("rb") as file:
        end = file.seek(0, os.SEEK_END)
        line_end: bytes | None = b""  # of a line that starts before `end`. None if it is too long
        while end > 0:
            start = max(0, end - _BLOCK_BYTES)
            file.seek(start)
            block = file.read(end - start).replace(b"\r", b"\n")
            end = start

            if line_end is None:
                block, line_break, _ = block.rpartition(b"\n")
                if not line_break:
                    continue
                line_end = b""
            passage = block + line_end
            if start > 0:
                first_line, _, passage = passage.partition(b"\n")
                line_end = first_line if len(first_line) <= _LONGEST_LINE_BYTES else None
            yield _TERMINAL_CODE.sub(b"", passage)


def last_lines(path: Path) -> list[str]:
    """The end of the file as a terminal would have left it, with no password."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _ENDING_BYTES))
        ending = _TERMINAL_CODE.sub(b"", file.read(_ENDING_BYTES))

    lines = []
    for line in ending.decode(errors="replace").split("\n"):
        _, _, last_state = line.rstrip().rpartition("\r")
        if last_state:
            lines.append(last_state)
    return [_shortened(redact(line)) for line in lines[-_ENDING_LINES:]]


def describe_ending(path: Path) -> str:
    """The last lines under a heading, for a message."""
    lines = last_lines(path)
    if not lines:
        return "It printed nothing."
    return "\n  | ".join(["Its output ends:", *lines])


def _shortened(line: str) -> str:
    if len(line) <= _LONGEST_LINE_SHOWN:
        return line
    half = _LONGEST_LINE_SHOWN // 2
    return f"{line[:half]} ... {line[-half:]}"
