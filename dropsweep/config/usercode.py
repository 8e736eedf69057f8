"""Building objects from `_target_`s. A config can name only our models and what the user has allowed."""

import hashlib
import importlib.util
import inspect
import logging
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import hydra.utils
from hydra.errors import HydraException

from dropsweep.config.overrides import escaped
from dropsweep.errors import DropsweepError
from dropsweep.system.imports import importing
from dropsweep.system.redaction import describe_error
from dropsweep.system.seeding import seed_everything

# In the environment, because workers and every launcher's jobs inherit that.
ALLOW_VARIABLE = "DROPSWEEP_ALLOW"


def allowed() -> list[str]:
    return [entry for entry in os.environ.get(ALLOW_VARIABLE, "").split(os.pathsep) if entry]


def allow(entries: list[str]) -> None:
    """Each entry is a Python file, a package's folder, or the name of an installed module."""
    resolved = []
    for entry in allowed() + entries:
        path = next((path for path in (Path(entry), Path(f"{entry}.py")) if path.exists()), None)
        importable = entry.replace(".", "_").isidentifier() and importlib.util.find_spec(
            entry.split(".")[0]
        )
        if path is None and (entry.endswith(".py") or not importable):
            raise DropsweepError(f"--allow {entry}: there is no such file or installed module.")
        resolved.append(str(path.absolute()) if path else entry)
    os.environ[ALLOW_VARIABLE] = os.pathsep.join(dict.fromkeys(resolved))


@contextmanager
def allowing(entries: list[str]) -> Iterator[None]:
    """Trust that was given for one folder must not pass to the next that a program opens."""
    before = allowed()
    allow(entries)
    try:
        yield
    finally:
        os.environ[ALLOW_VARIABLE] = os.pathsep.join(before)


def whitelist() -> list[str]:
    """Hydra's execution whitelist. Also makes the allowed files importable."""
    modules = []
    for entry in allowed():
        path = Path(entry)
        if path.is_absolute() and str(path.parent) not in sys.path:
            sys.path.insert(0, str(path.parent))
        modules.append(path.stem if path.is_absolute() else entry)
    return ["dropsweep.models.*", *(f"{module}.*" for module in modules)]


def instantiate(node: Any, **arguments: Any) -> Any:
    if not isinstance(node, dict) or "_target_" not in node:
        raise DropsweepError(f"Expected a config with a _target_, got {node}.")
    target, patterns = node["_target_"], whitelist()
    if not str(target).startswith(tuple(pattern.removesuffix("*") for pattern in patterns)):
        raise DropsweepError(
            f"{target} is not on Hydra's execution whitelist. If you trust it, "
            f"add --allow with its file or installed module: --allow {str(target).split('.')[0]}"
        )
    try:
        return hydra.utils.instantiate(
            escaped(node), _execution_whitelist_=patterns, _convert_="all", **arguments
        )
    except DropsweepError:
        raise
    except Exception as error:
        cause: BaseException = error
        while isinstance(cause, HydraException | ImportError) and cause.__cause__:
            cause = cause.__cause__
        if isinstance(cause, DropsweepError):
            raise cause from None
        if isinstance(cause, ModuleNotFoundError) and cause.name == target:
            raise DropsweepError("{0} has no '{2}'.".format(*target.rpartition("."))) from error
        frames = [
            frame
            for frame in traceback.extract_tb(cause.__traceback__)
            if frame.filename in allowed()
        ]
        place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
        raise DropsweepError(f"Cannot build {target}: {describe_error(cause)}{place}") from error


def load(target: str) -> Callable[..., Any]:
    """The class or function itself, once Hydra has vetted its name."""
    return _load(str(target), tuple(allowed()))


@cache
def _load(target: str, _allowed: tuple[str, ...]) -> Callable[..., Any]:
    with importing():
        return instantiate({"_target_": target}, _partial_=True).func


def load_script(target: str) -> Callable[..., Any]:
    """Import a training function's file alike in every process: it may split its data at random, or parse arguments."""
    if target.rpartition(".")[0] in sys.modules:
        return load(target)
    seed_everything(0)
    arguments, sys.argv = sys.argv, sys.argv[:1]
    logging.disable(logging.INFO)  # Hydra has turned up the root logger, so libraries would chatter
    try:
        return load(target)
    finally:
        sys.argv = arguments
        logging.disable(logging.NOTSET)


def targets_in(node: Any) -> list[str]:
    if not isinstance(node, dict | list):
        return []
    own = [node["_target_"]] if isinstance(node, dict) and "_target_" in node else []
    return own + [
        each
        for child in (node.values() if isinstance(node, dict) else node)
        for each in targets_in(child)
    ]


def source_digest(target: str) -> str | None:
    """A hash of the file that defines a user's target, unless its module states one, as a notebook's stand-in does."""
    loaded = inspect.unwrap(load(target))
    module = sys.modules.get(target.rpartition(".")[0])
    if stated := getattr(module, "SOURCE_DIGEST", None):
        return stated
    file = getattr(
        inspect.getmodule(loaded) if hasattr(loaded, "__name__") else module, "__file__", None
    )
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()[:16] if file else None
