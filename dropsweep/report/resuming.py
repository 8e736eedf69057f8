"""The command that takes up a stopped run."""

import shlex

from dropsweep.config.overrides import quoted
from dropsweep.storage.manifest import Kind, Manifest


def resume_command(manifest: Manifest, folder: str) -> str:
    """`folder` is the path to type."""
    key = "hydra.run.dir" if manifest.kind == Kind.SINGLE else "hydra.sweep.dir"
    return shlex.join(["dropsweep", *manifest.command, f"{key}={quoted(folder)}"])
