"""Starting a sweep from Python."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from dropsweep.api.handover import data_arguments, function_arguments
from dropsweep.config.invocation import new_run_name
from dropsweep.config.overrides import key_of, quoted
from dropsweep.errors import DropsweepError
from dropsweep.storage.layout import GIVEN


def run_sweep(
    overrides: Sequence[str] = (),
    folder: str | Path | None = None,
    *,
    data: Any = None,
    train: Callable[..., Any] | None = None,
) -> Path:
    """Run `dropsweep -m` with these arguments, show its progress, and return the sweep's folder.

    `data` is a DataFrame, or a pair (x, y). `train` is a training function, which brings its own data.
    The sweep has a process of its own, so it is safe in a notebook and needs no `__main__` guard.
    """
    if isinstance(overrides, str) or not isinstance(overrides, Sequence):
        raise DropsweepError(
            'Give the overrides as a list, such as ["experiment=quickstart"], and data=... or train=... by name.'
        )
    if data is not None and train is not None:
        raise DropsweepError(
            "Give data or train, not both: a training function brings its own data."
        )
    named = [
        override.partition("=")[2].strip("'\"")
        for override in overrides
        if key_of(override) == "hydra.sweep.dir"
    ]
    path = Path(folder or (named[-1] if named else f"outputs/{new_run_name()}")).expanduser()
    given = [] if data is None else data_arguments(data, path / GIVEN)
    given += [] if train is None else function_arguments(train, path / GIVEN)
    command = [
        sys.executable,
        "-P",
        "-m",
        "dropsweep",
        "-m",
        *given,
        *overrides,
        f"hydra.sweep.dir={quoted(str(path))}",
    ]
    with tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as sweep:
            try:
                for line in sweep.stdout or ():
                    print(
                        line, end="", flush=True
                    )  # a notebook shows sys.stdout, not a child's own output
            except KeyboardInterrupt:
                sweep.terminate()
                raise
        if sweep.returncode:
            errors.seek(0)
            raise DropsweepError(
                errors.read().strip().removeprefix("dropsweep: ")
                or f"The sweep was killed ({sweep.returncode})."
            )
    return path
