"""The command that takes up a stopped run."""

import shlex

from dropsweep.config.command import before_command
from dropsweep.config.overrides import quoted
from dropsweep.storage.manifest import Kind, Manifest


def resume_command(manifest: Manifest, folder: str) -> str:
    """`folder` is the path to type."""
    key = "hydra.run.dir" if manifest.kind == Kind.SINGLE else "hydra.sweep.dir"
    return command_in(manifest.command, folder, key)


def command_in(arguments: list[str], folder: str, key: str = "hydra.sweep.dir") -> str:
    """The whole command with these arguments, and with the key that names its folder."""
    return shlex.join(["dropsweep", *before_command(arguments, f"{key}={quoted(folder)}")])
