"""Building objects from `_target_`s.

A config can name only our own models, and what the user has allowed with `--allow`.
"""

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
from dropsweep.config.parameters import tuples_of_rates
from dropsweep.errors import DropsweepError
from dropsweep.system.environment import note_import
from dropsweep.system.imports import importing
from dropsweep.system.opened_files import OpenedFiles, noting_files
from dropsweep.system.redaction import describe_error
from dropsweep.system.seeding import seed_everything

# What is allowed is kept in the environment, because workers and every launcher's jobs inherit it.
ALLOW_VARIABLE = "DROPSWEEP_ALLOW"
_DIGEST_LENGTH = 16

_opened_on_import: dict[str, OpenedFiles] = {}  # by the name of the module


def allowed() -> list[str]:
    """The absolute paths of the allowed files and folders, and the names of allowed modules."""
    entries = os.environ.get(ALLOW_VARIABLE, "").split(os.pathsep)
    return [entry for entry in entries if entry]


def allow(entries: list[str]) -> None:
    """Each entry is a Python file, a package's folder, or the name of an installed module."""
    located = [_locate(entry) for entry in allowed() + entries]
    without_repeats = dict.fromkeys(located)
    os.environ[ALLOW_VARIABLE] = os.pathsep.join(without_repeats)


def _locate(entry: str) -> str:
    for path in (Path(entry), Path(f"{entry}.py")):
        if path.exists():
            return str(path.absolute())
    if not _is_installed_module(entry):
        raise DropsweepError(f"--allow {entry}: there is no such file or installed module.")
    return entry


def _is_installed_module(name: str) -> bool:
    if name.endswith(".py"):
        return False
    if not name.replace(".", "_").isidentifier():
        return False
    # Looking for a submodule would import its package, so only the package is looked for.
    package, _, _ = name.partition(".")
    return importlib.util.find_spec(package) is not None


@contextmanager
def allowing(entries: list[str]) -> Iterator[None]:
    """Allow the entries within a block.

    Trust that was given for one folder must not pass to the next one that a program opens.
    """
    before = allowed()
    allow(entries)
    try:
        yield
    finally:
        os.environ[ALLOW_VARIABLE] = os.pathsep.join(before)


def whitelist() -> list[str]:
    """The patterns of Hydra's execution whitelist. Also makes the allowed files importable."""
    patterns = ["dropsweep.models.*"]
    for entry in allowed():
        path = Path(entry)
        if path.is_absolute():
            _add_to_import_path(path.parent)
            patterns.append(f"{path.stem}.*")
        else:
            patterns.append(f"{entry}.*")
    return patterns


def _add_to_import_path(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


def instantiate(node: Any, **arguments: Any) -> Any:
    """Call the `_target_` of a resolved config node, with its other keys and these arguments."""
    if not isinstance(node, dict) or "_target_" not in node:
        raise DropsweepError(f"Expected a config with a _target_, got {node}.")
    target = node["_target_"]
    patterns = whitelist()
    _require_whitelisted(str(target), patterns)

    try:
        built = hydra.utils.instantiate(
            escaped(node), _execution_whitelist_=patterns, _convert_="all", **arguments
        )
    except DropsweepError:
        raise
    except Exception as error:
        cause = cause_inside_wrappers(error)
        if isinstance(cause, DropsweepError):
            raise cause from None
        raise DropsweepError(_explain_failure(target, cause)) from error
    if arguments.get("_partial_"):
        built.keywords.update(tuples_of_rates(built))
    return built


def _require_whitelisted(target: str, patterns: list[str]) -> None:
    """Hydra would refuse the target too, but could not say how to allow it."""
    prefixes = tuple(pattern.removesuffix("*") for pattern in patterns)
    if target.startswith(prefixes):
        return
    package, _, _ = target.partition(".")
    raise DropsweepError(
        f"{target} is not on Hydra's execution whitelist. If you trust it, "
        f"add --allow with its file or installed module: --allow {package}"
    )


def cause_inside_wrappers(error: BaseException) -> BaseException:
    """Hydra wraps the user's error in its own, and in an `ImportError` if it came on import."""
    while isinstance(error, HydraException | ImportError) and error.__cause__:
        error = error.__cause__
    return error


def _explain_failure(target: str, cause: BaseException) -> str:
    # When a module lacks the name, Hydra tries to import the whole target as a module.
    if isinstance(cause, ModuleNotFoundError) and cause.name == target:
        module, _, name = target.rpartition(".")
        return f"{module} has no '{name}'."

    message = f"Cannot build {target}: {describe_error(cause)}"
    innermost_first = reversed(traceback.extract_tb(cause.__traceback__))
    for frame in innermost_first:
        if frame.filename in allowed():
            return f"{message} ({Path(frame.filename).name}, line {frame.lineno})"
    return message


def load(target: str) -> Callable[..., Any]:
    """The class or function itself, once Hydra has vetted its name."""
    return _load(str(target), tuple(allowed()))


@cache
def _load(target: str, _allowed: tuple[str, ...]) -> Callable[..., Any]:
    """`_allowed` is part of the cache's key, so that a target is vetted again when it changes."""
    with importing():
        partial = instantiate({"_target_": target}, _partial_=True)
    return partial.func


def load_script(target: str) -> Callable[..., Any]:
    """Load a training function, so that importing its file does the same in every process.

    The top of such a file may split its data at random, or parse the command line.
    """
    module = module_name_of(target)
    if module in sys.modules:
        return load(target)

    note_import()
    seed_everything(0)
    our_arguments = sys.argv
    sys.argv = sys.argv[:1]
    # Hydra has turned up the root logger, so the file's libraries would chatter.
    logging.disable(logging.INFO)
    try:
        with noting_files() as opened:
            function = load(target)
    finally:
        sys.argv = our_arguments
        logging.disable(logging.NOTSET)
    # A target such as `file.Class.method` comes this far again, and then imports nothing.
    if opened.digests:
        _opened_on_import[module] = opened
    return function


def opened_on_import(target: str) -> OpenedFiles:
    """The files that were opened as `load_script` imported the target's file in this process."""
    return _opened_on_import.get(module_name_of(target), OpenedFiles())


def module_name_of(target: str) -> str:
    """`nets.small` for `nets.small.Net`."""
    module, _, _ = target.rpartition(".")
    return module


def targets_in(node: Any) -> list[str]:
    """Every `_target_` in a config node, each before those that are nested in it."""
    targets = []
    if isinstance(node, dict):
        if "_target_" in node:
            targets.append(node["_target_"])
        for child in node.values():
            targets += targets_in(child)
    elif isinstance(node, list):
        for child in node:
            targets += targets_in(child)
    return targets


def source_digest(target: str) -> str | None:
    """A hash of the file that defines a user's target, or None if it has no file."""
    definition = inspect.unwrap(load(target))
    module = sys.modules.get(module_name_of(target))
    stated = stated_digest(target)
    if stated:
        return stated

    # A class or function may have been imported from another file. Other callables, such as a
    # `functools.partial`, have no name, and would lead to the file of their type.
    if hasattr(definition, "__name__"):
        module = inspect.getmodule(definition)
    file = getattr(module, "__file__", None)
    if not file:
        return None
    return short_digest(Path(file).read_bytes())


def stated_digest(target: str) -> str | None:
    """A loaded module may state its own digest, as the stand-in for a notebook's function does."""
    module = sys.modules.get(module_name_of(target))
    return getattr(module, "SOURCE_DIGEST", None)


def short_digest(content: bytes) -> str:
    """These digests are stored with users' sweeps, so their values must never change."""
    return hashlib.sha256(content).hexdigest()[:_DIGEST_LENGTH]
