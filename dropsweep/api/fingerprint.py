"""Telling whether a function is still the same.

Its pickle cannot tell, because that differs from one start of Python to the next. So we take the
function apart, and its parts in turn, until only plain values are left to hash.

Fingerprints are stored with users' sweeps. Any change to the parts, to their order, or to whether
they come in a list or a tuple, makes those sweeps refuse to resume.
"""

import dis
import functools
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib
import numpy as np
import pandas as pd

from dropsweep.config.code_digests import files_digest
from dropsweep.config.usercode import short_digest
from dropsweep.system.libraries import is_in_library

_PLAIN_TYPES = (type(None), bool, int, float, str, bytes, np.generic)
_PICKLE_PROTOCOL = 4
_LOADS_OF_A_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME")
# From Python 3.14 on, a class keeps its annotations in a function of this name. That function
# refers to the line on which the class starts, so a blank line above would count as an edit.
_LAZY_ANNOTATIONS = "__annotate_func__"


@dataclass(frozen=True)
class FunctionFingerprint:
    # A hash of the source and the defaults, and of the helpers, constants and data that it uses.
    digest: str
    # The files or cells that this source is in.
    source_names: set[str]


def fingerprint_of(function: Any) -> FunctionFingerprint:
    words = []
    # Holding on to each object that was taken apart keeps a later one from getting its id.
    visited: list[Any] = []
    position_of_id: dict[int, int] = {}

    waiting = [function]
    while waiting:
        value = waiting.pop()
        if isinstance(value, _PLAIN_TYPES):
            words.append(f"{value!r},")
            continue
        if id(value) in position_of_id:
            words.append(f"again {position_of_id[id(value)]},")
            continue

        # It is up to the compiler whether equal tuples are one object, so that must not count.
        if not isinstance(value, tuple):
            position_of_id[id(value)] = len(visited)
            visited.append(value)
        parts = list(_parts_of(value))
        waiting += [type(value).__name__, len(parts), *parts]

    digest = short_digest("".join(words).encode())
    return FunctionFingerprint(digest, source_names=_source_names(visited))


def _source_names(visited: list[Any]) -> set[str]:
    functions = [value for value in visited if isinstance(value, FunctionType)]
    return {function.__code__.co_filename for function in functions if _is_sent(function)}


def _is_sent(definition: FunctionType | type) -> bool:
    """Whether the sweep gets a copy of the code, because it could not import it.

    That is so for what is defined in a notebook, in a script or inside a function.
    """
    module = definition.__module__
    if module == "__main__" or module not in sys.modules:
        return True
    # Such a name has `<locals>` or `<lambda>` in it.
    return "<" in definition.__qualname__


def _parts_of(value: Any) -> Iterator[Any]:
    """All that makes the value what it is."""
    if isinstance(value, pd.DataFrame | pd.Series):
        yield from _parts_of_table(value)
    elif isinstance(value, np.ndarray):
        yield value.tolist() if value.dtype == object else joblib.hash(value)
    elif _is_tensor(value):
        yield _as_array(value)
    elif isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, list | tuple):
        yield from value
    elif isinstance(value, set | frozenset):
        # The order of a set differs from one start of Python to the next.
        yield from sorted(fingerprint_of(member).digest for member in value)
    elif isinstance(value, ModuleType):
        yield from _parts_of_module(value.__name__)
    elif isinstance(value, FunctionType | type):
        yield from _parts_of_definition(value)
    elif isinstance(value, property):
        yield value.fget
        yield value.fset
    elif isinstance(value, functools.cached_property):
        yield value.func
    elif "__wrapped__" in dir(value):
        yield value.__wrapped__
    else:
        yield from _parts_for_pickle(value)


def _parts_of_table(table: pd.DataFrame | pd.Series) -> Iterator[Any]:
    row_hashes = pd.util.hash_pandas_object(table.astype("str"))
    yield row_hashes.to_numpy()
    yield list(pd.DataFrame(table).columns)


def _is_tensor(value: Any) -> bool:
    """`isinstance` would need torch, which is slow to import."""
    return type(value).__module__ == "torch" and hasattr(value, "to_dense")


def _as_array(tensor: Any) -> np.ndarray:
    if tensor.is_floating_point():
        # NumPy lacks some of torch's types, such as bfloat16.
        tensor = tensor.float()
    return tensor.to_dense().numpy(force=True)


def _parts_for_pickle(value: Any) -> Iterator[Any]:
    # What cannot be pickled is refused later, when the function is packed.
    with suppress(Exception):
        for part in value.__reduce_ex__(_PICKLE_PROTOCOL):
            yield list(part) if isinstance(part, Iterator) else part


def _parts_of_module(name: str) -> Iterator[str]:
    """A library counts by its name alone, and the user's own module by its files too."""
    yield name
    file = getattr(sys.modules.get(name), "__file__", None)
    if file and not is_in_library(file):
        yield files_digest(Path(file), name)


def _parts_of_definition(definition: FunctionType | type) -> Iterator[Any]:
    if not _is_sent(definition):
        yield definition.__qualname__
        yield sys.modules[definition.__module__]
    elif isinstance(definition, type):
        yield definition.__bases__
        yield _members_of(definition)
    else:
        yield _source_of(definition.__code__)
        yield definition.__defaults__
        yield definition.__kwdefaults__
        yield _globals_used_by(definition)
        yield [cell.cell_contents for cell in definition.__closure__ or ()]


def _members_of(cls: type) -> dict[str, Any]:
    """Its methods and attributes, without Python's own notes such as `__module__`."""
    members = {}
    for name, member in vars(cls).items():
        if name == _LAZY_ANNOTATIONS:
            continue
        if callable(member) or not name.startswith("__"):
            members[name] = member
    return members


def _globals_used_by(function: FunctionType) -> dict[str, Any]:
    namespace = function.__globals__
    names = _global_names_in(function.__code__)
    return {name: namespace[name] for name in names if name in namespace}


def _global_names_in(code: CodeType) -> list[str]:
    """`co_names` has attributes too, and `x.history` must not bring in a global `history`."""
    names = []
    for instruction in dis.get_instructions(code):
        if instruction.opname in _LOADS_OF_A_GLOBAL:
            names.append(instruction.argval)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names += _global_names_in(constant)
    return names


def _source_of(code: CodeType) -> Any:
    with suppress(OSError):
        return inspect.getsource(code)

    # Code that was typed at a prompt has no source, so its bytecode has to do.
    constants = []
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            constant = _source_of(constant)
        constants.append(constant)
    return code.co_code, code.co_names, constants
