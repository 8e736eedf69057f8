"""The Hydra callback through which a user's app hands back its config and its result.

It is imported by the app's own Python, which may be old and has nothing of ours installed. So it
uses only the standard library and Hydra, 1.3 or 1.4. This folder is put on that Python's path, and
must hold nothing else.
"""

from __future__ import annotations

import json
import os
import reprlib
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hydra.core.utils import JobStatus
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, ListConfig, OmegaConf

REPLY_VARIABLE = "DROPSWEEP_REPLY"  # the file to write


class Inspect(Callback):
    """Hands back the composed config, and ends the app before it has trained or made a folder."""

    def on_run_start(self, config: DictConfig, **_: Any) -> None:
        _reply(
            config=_unresolved(config),
            numbers=_interpolated_numbers(config),
            choices=OmegaConf.to_container(config.hydra.runtime.choices),
            direction=str(OmegaConf.select(config, "hydra.sweeper.direction")),
        )
        # Hydra would turn an ordinary exception into a warning, and go on.
        raise SystemExit


class HandBack(Callback):
    """Hands back what the task function returned or raised, and what it was run with."""

    def on_job_start(self, config: DictConfig, **_: Any) -> None:
        self._config = _unresolved(config)

    def on_job_end(self, config: DictConfig, job_return: Any, **_: Any) -> None:
        if os.environ.get("LOCAL_RANK", "0") != "0":
            return  # Lightning runs the whole command again for each further process
        returned = None
        error = None
        if job_return.status == JobStatus.COMPLETED:
            returned = _plain(job_return.return_value)
        else:
            # The public property would raise it.
            raised = job_return._return_value
            error = f"{type(raised).__name__}: {raised}"
        _reply(config=self._config, modules=_module_files(), returned=returned, error=error)


def _reply(**content: Any) -> None:
    Path(os.environ[REPLY_VARIABLE]).write_text(json.dumps(content))


def _unresolved(config: DictConfig) -> Any:
    """No interpolation is resolved, as one may lead to a secret, or differ from run to run."""
    values: Any = OmegaConf.to_container(config, resolve=False)
    del values["hydra"]
    return _plain(values)


def _interpolated_numbers(node: Any, prefix: str = "") -> dict[str, float]:
    """The value of each interpolation that gives a number, by its dotted key."""
    numbers = {}
    names: Any = range(len(node)) if isinstance(node, ListConfig) else node.keys()
    for name in names:
        key = f"{prefix}{name}"
        if key == "hydra":
            continue
        try:
            value = node[name]
        except Exception:
            continue  # it is missing, or has a value only while the job runs
        if OmegaConf.is_interpolation(node, name):
            if type(value) in (int, float):
                numbers[key] = value
        elif OmegaConf.is_config(value):
            numbers.update(_interpolated_numbers(value, prefix=f"{key}."))
    return numbers


def _plain(value: Any) -> Any:
    """The value in JSON's types. Tensors and arrays become numbers and lists."""
    if hasattr(value, "tolist") and not isinstance(value, Mapping):
        value = value.tolist()
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, Sequence):
        return [_plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return reprlib.repr(value)


def _module_files() -> list[str]:
    """Those of the imported modules that are no part of this Python or its libraries."""
    folders = [Path(os.__file__).parent]
    folders += [Path(entry) for entry in sys.path if any(Path(entry).glob("*.dist-info"))]
    libraries = tuple(f"{folder.absolute()}{os.sep}" for folder in folders)
    files = []
    for module in list(sys.modules.values()):
        # A lazy module would be imported by a plain look at its attribute.
        try:
            file = object.__getattribute__(module, "__dict__").get("__file__")
        except AttributeError:
            continue
        if isinstance(file, str) and not file.startswith(libraries):
            files.append(file)
    return files
