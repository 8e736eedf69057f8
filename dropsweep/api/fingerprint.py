"""Telling whether a function is still the same. Its pickle differs from one start of Python to the next."""

import dis
import functools
import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib
import numpy as np
import pandas as pd

from dropsweep.trainers.function.source import files_digest

_LIBRARIES = (Path(inspect.__file__).parent, Path(__file__).parents[1])  # and all in site-packages


def fingerprint_of(function: Any) -> tuple[str, set[str]]:
    """A hash of its source and defaults, and of the helpers, constants and data that it uses.

    Also the files or cells that this source is in.
    """
    seen: dict[int, Any] = {}
    digest, waiting = hashlib.sha256(), [function]
    while waiting:
        value = waiting.pop()
        if value is None or isinstance(value, bool | int | float | str | bytes | np.generic):
            digest.update(f"{value!r},".encode())
        elif id(value) in seen:
            digest.update(f"again {seen[id(value)][0]},".encode())
        else:
            if not isinstance(
                value, tuple
            ):  # whether equal tuples are one object is up to the compiler
                seen[id(value)] = len(seen), value
            parts = list(_parts(value))
            waiting += [type(value).__name__, len(parts), *parts]
    functions = (
        each for _, each in seen.values() if isinstance(each, FunctionType) and _is_typed_here(each)
    )
    return digest.hexdigest()[:16], {each.__code__.co_filename for each in functions}


def _is_typed_here(definition: Any) -> bool:
    """In a notebook, a script or another function. Such code is sent to the sweep; the rest is imported there."""
    module = definition.__module__
    return module == "__main__" or module not in sys.modules or "<" in definition.__qualname__


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, pd.DataFrame | pd.Series):
        yield from (
            pd.util.hash_pandas_object(value.astype("str")).to_numpy(),
            list(pd.DataFrame(value)),
        )
    elif isinstance(value, np.ndarray):
        yield value.tolist() if value.dtype == object else joblib.hash(value)
    elif type(value).__module__ == "torch" and hasattr(value, "to_dense"):
        yield (value.float() if value.is_floating_point() else value).to_dense().numpy(force=True)
    elif isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, list | tuple):
        yield from value
    elif isinstance(value, set | frozenset):
        yield from sorted(fingerprint_of(each)[0] for each in value)
    elif isinstance(value, ModuleType):
        yield from _imported(value.__name__)
    elif isinstance(value, FunctionType | type):
        yield from _definition(value)
    elif isinstance(value, property):
        yield from (value.fget, value.fset)
    elif isinstance(value, functools.cached_property):
        yield value.func
    elif "__wrapped__" in dir(value):
        yield value.__wrapped__
    else:
        with suppress(Exception):  # what cannot be pickled is refused when the function is packed
            reduced = value.__reduce_ex__(4)
            yield from (list(each) if isinstance(each, Iterator) else each for each in reduced)


def _imported(module: str) -> Iterator[str]:
    """A library counts by its name, the user's own module by its files."""
    yield module
    file = getattr(sys.modules.get(module), "__file__", None)
    if file and "-packages" not in file and not any(map(Path(file).is_relative_to, _LIBRARIES)):
        yield files_digest(Path(file), module)


def _definition(value: Any) -> Iterator[Any]:
    if not _is_typed_here(value):
        yield from (value.__qualname__, sys.modules[value.__module__])
    elif isinstance(value, type):
        yield value.__bases__
        yield {
            name: each
            for name, each in vars(value).items()
            if callable(each) or not name.startswith("__")
        }
    else:
        used = {
            name: value.__globals__[name]
            for name in _globals(value.__code__)
            if name in value.__globals__
        }
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        yield from (_source(value.__code__), value.__defaults__, value.__kwdefaults__, used, cells)


def _globals(code: CodeType) -> list[str]:
    """Not `co_names`, which has attributes too: `x.history` must not bring in the notebook's `history`."""
    own = [
        each.argval
        for each in dis.get_instructions(code)
        if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    ]
    return own + [
        name for each in code.co_consts if isinstance(each, CodeType) for name in _globals(each)
    ]


def _source(code: CodeType) -> Any:
    with suppress(OSError):
        return inspect.getsource(code)
    # Typed at a prompt, which keeps no source.
    return (
        code.co_code,
        code.co_names,
        [_source(each) if isinstance(each, CodeType) else each for each in code.co_consts],
    )
