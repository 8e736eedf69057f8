"""Starting a sweep from Python."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from dropsweep.api.given_data import data_arguments
from dropsweep.api.given_function import function_arguments
from dropsweep.config.command import SEPARATOR, split_at_command
from dropsweep.config.invocation import new_run_name
from dropsweep.config.overrides import key_of, quoted
from dropsweep.errors import DropsweepError
from dropsweep.storage.layout import GIVEN
from dropsweep.system.files import users_path

# `-P` keeps the current folder off the import path, as it is for the installed command.
_PYTHON_ARGUMENTS = ("-P", "-m", "dropsweep")


def run_sweep(
    overrides: Sequence[str] = (),
    folder: str | Path | None = None,
    *,
    data: Any = None,
    train: Callable[..., Any] | None = None,
    command: Sequence[str | Path] | None = None,
) -> Path:
    """Run `dropsweep -m` with these arguments, show its progress, and return the sweep's folder.

    The sweep has a process of its own, so it is safe in a notebook and needs no `__main__` guard.

    Args:
        overrides: What would follow `dropsweep -m` on the command line, one argument an item.
        folder: Where the sweep writes. By default that is a new folder under `outputs/`. The same
            call with the same folder resumes the sweep.
        data: A DataFrame, whose target `data.target=NAME` names, or a pair (x, y).
        train: A training function. It brings its own data, so it cannot be given with `data`.
        command: The words of a command to sweep, as they would follow `--`. It too stands alone.

    Raises:
        DropsweepError: If the sweep is refused or fails, with the message of the command.

    Example:
        >>> folder = dropsweep.run_sweep(["data.target=diagnosis"], data=pd.read_csv("tumours.csv"))
        >>> dropsweep.load(folder).verdict

        A training function takes its rates as parameters, and returns what it measured.

        >>> def train(dropout=0.1):
        ...     return {"test_loss": 0.4 + (dropout - 0.3) ** 2}
        >>> dropsweep.run_sweep(["sweep.n_points=8"], "outputs/mine", train=train)

        So does a command.

        >>> dropsweep.run_sweep(command=["python", "main.py", "--dropout", "{dropout}"])
    """
    if isinstance(overrides, str) or not isinstance(overrides, Sequence):
        raise DropsweepError(
            'Give the overrides as a list, such as ["experiment=quickstart"], '
            "and data=... or train=... by name."
        )
    if data is not None and train is not None:
        raise DropsweepError(
            "Give data or train, not both: a training function brings its own data."
        )

    if command is not None:
        if isinstance(command, str) or data is not None or train is not None:
            raise DropsweepError(
                'Give the command as a list of words, such as ["python", "main.py"], '
                "and without data or train."
            )
        overrides = [*overrides, SEPARATOR, *map(str, command)]
    overrides, users_command = split_at_command(list(overrides))

    path = users_path(folder or _folder_from(overrides))
    arguments = ["-m"]
    if data is not None:
        arguments += data_arguments(data, path / GIVEN)
    if train is not None:
        arguments += function_arguments(train, path / GIVEN)
    arguments += overrides
    arguments.append(f"hydra.sweep.dir={quoted(str(path))}")
    _run_command([*arguments, *users_command])
    return path


def _folder_from(overrides: Sequence[str]) -> str:
    """The last folder that the overrides name, or else a new one."""
    for override in reversed(overrides):
        if key_of(override) == "hydra.sweep.dir":
            _, _, value = override.partition("=")
            return value.strip("'\"")
    return f"outputs/{new_run_name()}"


def _run_command(arguments: list[str]) -> None:
    command = [sys.executable, *_PYTHON_ARGUMENTS, *arguments]
    with tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process:
            _show_output(process)
        if process.returncode == 0:
            return
        errors.seek(0)
        message = errors.read().strip().removeprefix("dropsweep: ")
    raise DropsweepError(message or f"The sweep was killed ({process.returncode}).")


def _show_output(process: subprocess.Popen[str]) -> None:
    """A notebook shows what is printed to `sys.stdout`, but not a child's own output."""
    assert process.stdout is not None
    try:
        for line in process.stdout:
            print(line, end="", flush=True)
    except KeyboardInterrupt:
        process.terminate()
        raise
