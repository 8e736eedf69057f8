"""Handing the function that `run_sweep` was given to the sweep's processes.

A function from a notebook has no file that they could import. So it is pickled, and a small module
beside the pickle stands in for it. Their folder is named by the function's fingerprint.
"""

import io
import linecache
import marshal
import pickle
import sys
from collections import ChainMap
from collections.abc import Callable
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, ClassVar, ForwardRef

import cloudpickle

from dropsweep.api.fingerprint import fingerprint_of
from dropsweep.errors import DropsweepError
from dropsweep.system.files import write_bytes, write_text
from dropsweep.system.redaction import describe_error

_STAND_IN = '''"""Stands in for a function that was given to dropsweep.run_sweep."""

import functools
import linecache
import pickle
import sys
from pathlib import Path

SOURCE_DIGEST = {digest!r}

# Another Python would crash on the function's compiled code.
if sys.implementation.cache_tag != {python!r}:
    raise ImportError("It was stored by another Python, {python}. Call run_sweep again.")

with Path(__file__).with_suffix(".pkl").open("rb") as file:
    folders, sources = pickle.load(file)
    sys.path += [folder for folder in folders if folder not in sys.path]
    linecache.cache.update(sources)  # a notebook's cells, for tracebacks
    function = pickle.load(file)


@functools.wraps(function, assigned=())
def train(**arguments):
    return function(**arguments)
'''


def function_arguments(train: Callable[..., Any], home: Path) -> list[str]:
    """Store a training function in `home`, and return the arguments that run it."""
    if not callable(train):
        raise DropsweepError(f"train must be a function; got a {type(train).__name__}.")
    fingerprint = fingerprint_of(train)
    packed = _pack(train, fingerprint.source_names)

    module = home / fingerprint.digest / "given_function.py"
    module.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(module.with_suffix(".pkl"), packed)
    stand_in = _STAND_IN.format(digest=fingerprint.digest, python=sys.implementation.cache_tag)
    write_text(module, stand_in)
    return ["--allow", str(module), "trainer=function", "trainer._target_=given_function.train"]


def _pack(train: Callable[..., Any], source_names: set[str]) -> bytes:
    """Two pickles in a row, as the stand-in needs our import path before it loads the function."""
    import_path = [str(Path(folder).absolute()) for folder in sys.path]
    sources = {name: _linecache_entry(name) for name in source_names}
    packed = io.BytesIO()
    pickle.dump((import_path, sources), packed)
    try:
        _FunctionPickler(packed).dump(train)
    except Exception as error:
        raise DropsweepError(
            f"The function cannot be sent to another process: {describe_error(error)}. "
            "It uses a global such as an open file or a connection; make that inside the function."
        ) from error
    return packed.getvalue()


def _linecache_entry(name: str) -> tuple[int, None, list[str], str]:
    size = 0
    # Without a time of modification, linecache never looks for a file to compare the lines with.
    modified = None
    return size, modified, linecache.getlines(name), name


def _reduce_code(code: CodeType) -> tuple[Callable[[bytes], Any], tuple[bytes]]:
    return marshal.loads, (marshal.dumps(code),)


class _FunctionPickler(cloudpickle.Pickler):
    """cloudpickle's pickler, which also keeps file names and copes with lazy annotations."""

    # cloudpickle leaves out the file name of each function, and a traceback needs it to show lines.
    dispatch_table: ClassVar = ChainMap(
        {CodeType: _reduce_code}, cloudpickle.Pickler.dispatch_table
    )

    if sys.version_info >= (3, 14):

        def reducer_override(self, obj: Any) -> Any:
            """An annotation may name what only a type checker imports. It is then sent as text."""
            if isinstance(obj, ForwardRef):
                # A dataclass keeps one for such a field, and it holds all the notebook's globals.
                return ForwardRef, (obj.__forward_arg__,)
            try:
                return super().reducer_override(obj)
            except Exception:
                if not isinstance(obj, FunctionType):
                    raise
            # cloudpickle evaluates the annotations of each function that it copies.
            return super().reducer_override(_with_annotations_as_text(obj))


if sys.version_info >= (3, 14):
    import annotationlib

    def _with_annotations_as_text(function: FunctionType) -> FunctionType:
        """A copy, so that the user's own function stays as it is."""
        copy = FunctionType(
            function.__code__,
            function.__globals__,
            name=function.__name__,
            argdefs=function.__defaults__,
            closure=function.__closure__,
            kwdefaults=function.__kwdefaults__,
        )
        copy.__module__ = function.__module__
        copy.__qualname__ = function.__qualname__
        copy.__doc__ = function.__doc__
        copy.__dict__.update(function.__dict__)
        as_text = annotationlib.Format.STRING
        copy.__annotations__ = annotationlib.get_annotations(function, format=as_text)
        return copy
