"""Telling whether a function is still the same. Its pickle differs from one start of Python to the next."""

import functools
import hashlib
import inspect
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any

import joblib
import numpy as np
import pandas as pd


def fingerprint_of(function: Any) -> tuple[str, set[str]]:
    """A hash of its source and defaults, and of the helpers, constants and arrays that it uses from its own module.

    Also the files or cells that this source is in.
    """
    seen: dict[int, Any] = {}
    module = getattr(inspect.unwrap(getattr(function, "func", function)), "__module__", None)
    digest = hashlib.sha256(repr(list(_parts(function, module, seen))).encode()).hexdigest()[:16]
    return digest, {each.__code__.co_filename for each in seen.values() if isinstance(each, FunctionType)}


def _parts(value: Any, module: str | None, seen: dict[int, Any]) -> Iterator[Any]:
    if value is None or isinstance(value, bool | int | float | str | bytes | np.generic):
        yield repr(value)
        return
    if id(value) in seen:
        return
    seen[id(value)], children = value, []
    if isinstance(value, pd.DataFrame | pd.Series):
        yield joblib.hash(pd.util.hash_pandas_object(value.astype("str")).to_numpy())
    elif isinstance(value, np.ndarray) or (type(value).__module__ == "torch" and hasattr(value, "numpy")):
        yield joblib.hash(value if isinstance(value, np.ndarray) else value.double().numpy(force=True))
    elif isinstance(value, dict):
        children = [*value.items()]
    elif isinstance(value, list | tuple):
        children = [*value]
    elif isinstance(value, functools.partial):
        children = [value.func, value.args, value.keywords]
    elif hasattr(value, "__wrapped__"):
        children = [value.__wrapped__]
    elif getattr(value, "__module__", None) != module:
        yield getattr(value, "__name__", type(value).__name__)
    elif isinstance(value, FunctionType):
        yield _source(value)
        used = {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        children = [value.__defaults__, value.__kwdefaults__, used, cells]
    elif isinstance(value, type):
        children = [{name: each for name, each in vars(value).items() if callable(each) or not name.startswith("__")}]
    else:
        children = [type(value), getattr(value, "__dict__", None)]
    for child in children:
        yield from _parts(child, module, seen)


def _names(code: CodeType) -> list[str]:
    return [*code.co_names, *(name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each))]


def _source(function: FunctionType) -> Any:
    with suppress(OSError):
        return inspect.getsource(function)
    return _compiled(function.__code__)  # typed at a prompt, which keeps no source


def _compiled(code: CodeType) -> Any:
    constants = [_compiled(each) if isinstance(each, CodeType) else each for each in code.co_consts]
    return (
        code.co_code,
        code.co_names,
        [sorted(map(repr, each)) if isinstance(each, frozenset) else each for each in constants],
    )
