"""Tab completion. Hydra does it, once the line being typed holds only what Hydra can read."""

import argparse
import io
import os
import shlex
from contextlib import redirect_stderr, suppress

from dropsweep.cli.app import run_app
from dropsweep.errors import DropsweepError


def complete(query: list[str]) -> None:
    """Where this prints nothing, the shell offers file names. An unfinished line is no error."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--allow")
    parser.add_argument("--config-dir", "-cd")
    line = os.environ.get("COMP_LINE", "")
    with suppress(DropsweepError, ValueError, SystemExit), redirect_stderr(io.StringIO()):
        *typed, unfinished = [*shlex.split(line), *[""] * line.endswith(" ")]
        flags, words = parser.parse_known_args(
            typed
        )  # exits if the unfinished word is one of their paths
        if words[1:2] not in (["report"], ["predict"]):
            # Hydra splits the line at every space, quoted or not.
            os.environ["COMP_LINE"] = " ".join(
                [*(word for word in words if " " not in word), unfinished]
            )
            folder = [f"--config-dir={flags.config_dir}"] if flags.config_dir else []
            run_app([*folder, *query], allow=[])
