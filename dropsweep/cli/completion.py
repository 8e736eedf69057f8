"""Tab completion. Hydra does it, once the line being typed holds only what Hydra can read."""

import argparse
import io
import os
import shlex
from contextlib import redirect_stderr, suppress

from dropsweep.cli.app import run_app
from dropsweep.config.command import SEPARATOR
from dropsweep.errors import DropsweepError

_COMMANDS_WITHOUT_HYDRA = ("report", "predict", "status")


def complete(query: list[str]) -> None:
    """Print the words that could come next. Where there are none, the shell offers file names."""
    line = os.environ.get("COMP_LINE", "")
    # A line that is still being typed may be wrong in any way, and that is no error.
    with suppress(DropsweepError, ValueError, SystemExit), redirect_stderr(io.StringIO()):
        _complete_line(line, query)


def _complete_line(line: str, query: list[str]) -> None:
    words = shlex.split(line)
    if line.endswith(" "):
        words.append("")
    if not words:
        return
    unfinished = words.pop()

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--allow")
    parser.add_argument("--config-dir", "-cd")
    # This exits if the unfinished word is the path that follows one of these flags.
    flags, finished = parser.parse_known_args(words)

    # The first word is the name of the program.
    command = finished[1] if len(finished) > 1 else None
    if command in _COMMANDS_WITHOUT_HYDRA or SEPARATOR in words:
        return
    if command is None and unfinished:
        for name in _COMMANDS_WITHOUT_HYDRA:
            if name.startswith(unfinished):
                print(name)

    # Hydra splits the line at every space, quoted or not.
    readable = [word for word in finished if " " not in word]
    os.environ["COMP_LINE"] = " ".join([*readable, unfinished])
    if flags.config_dir:
        query = [f"--config-dir={flags.config_dir}", *query]
    run_app(query, allow=[])
