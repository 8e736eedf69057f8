"""Handing objects of this process to a sweep's, as files that are named by their contents."""

import hashlib
import io
import linecache
import marshal
import pickle
import sys
from collections import ChainMap
from collections.abc import Callable
from pathlib import Path
from types import CodeType
from typing import Any, ClassVar

import cloudpickle
import numpy as np
import pandas as pd

from dropsweep.api.fingerprint import fingerprint_of
from dropsweep.config.overrides import quoted
from dropsweep.errors import DropsweepError
from dropsweep.system.files import write_bytes, write_text
from dropsweep.system.redaction import describe_error

_MODULE = '''"""Stands in for a function that was given to dropsweep.run_sweep."""

import functools
import linecache
import pickle
import sys
from pathlib import Path

SOURCE_DIGEST = {digest!r}

with Path(__file__).with_suffix(".pkl").open("rb") as file:
    folders, sources = pickle.load(file)
    sys.path += [folder for folder in folders if folder not in sys.path]
    linecache.cache.update(sources)  # a notebook's cells, for tracebacks
    function = pickle.load(file)


@functools.wraps(function, assigned=())
def train(**arguments):
    return function(**arguments)
'''


def _stored(content: bytes, home: Path, suffix: str) -> str:
    home.mkdir(parents=True, exist_ok=True)
    path = home / f"{hashlib.sha256(content).hexdigest()[:16]}{suffix}"
    if not path.exists():
        write_bytes(path, content)
    return f"data.path={quoted(str(path))}"


def _table(frame: pd.DataFrame, home: Path) -> list[str]:
    frame = frame.rename(columns=str).reset_index(drop=True)
    if frame.columns.has_duplicates:
        raise DropsweepError(
            f"The DataFrame has two columns named '{frame.columns[frame.columns.duplicated()][0]}'."
        )
    # Parquet holds one type a column. Text is then read as a file's would be.
    mixed = [
        name
        for name in frame.select_dtypes("object", "str")
        if frame[name].dropna().map(type).nunique() > 1
    ]
    return [
        "data=csv",
        _stored(frame.astype(dict.fromkeys(mixed, "str")).to_parquet(), home, ".parquet"),
    ]


def data_arguments(data: Any, home: Path) -> list[str]:
    if isinstance(data, pd.DataFrame):
        return _table(data, home)
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise DropsweepError(
            f"data must be a DataFrame or a pair (x, y); got a {type(data).__name__}."
        )
    x, y = data[0], np.asarray(data[1])
    if isinstance(x, pd.DataFrame):
        if y.shape not in ((len(x),), (len(x), 1)):
            raise DropsweepError(
                f"y must have one value for each of x's {len(x)} rows; its shape is {y.shape}."
            )
        name = "target" + "_" * max(
            (len(each) for each in map(str, x) if each.startswith("target")), default=0
        )
        return [*_table(x.assign(**{name: y.ravel()}), home), f"data.target={name}"]
    packed = io.BytesIO()
    try:
        x = np.asarray(x)
        np.savez(
            packed,
            x=x.astype(float) if x.dtype == object else x,
            y=np.array(y.tolist()),
            allow_pickle=False,
        )
    except (ValueError, TypeError) as error:
        raise DropsweepError(
            f"x must be an array of numbers, and y one of numbers or text ({error}). A DataFrame may mix the two."
        ) from error
    return ["data=npz", _stored(packed.getvalue(), home, ".npz")]


class _Pickler(cloudpickle.Pickler):
    """cloudpickle's own leaves out the file name of each function, without which a traceback has no source lines."""

    dispatch_table: ClassVar = ChainMap(
        {CodeType: lambda code: (marshal.loads, (marshal.dumps(code),))},
        cloudpickle.Pickler.dispatch_table,
    )


def function_arguments(train: Callable[..., Any], home: Path) -> list[str]:
    if not callable(train):
        raise DropsweepError(f"train must be a function; got a {type(train).__name__}.")
    digest, files = fingerprint_of(train)
    sources = {name: (0, None, linecache.getlines(name), name) for name in files}
    packed = io.BytesIO()
    pickle.dump(([str(Path(each).absolute()) for each in sys.path], sources), packed)
    try:
        _Pickler(packed).dump(train)
    except Exception as error:
        raise DropsweepError(
            f"The function cannot be sent to another process: {describe_error(error)}. It uses a global such as an "
            "open file or a connection; make that inside the function."
        ) from error
    module = home / digest / "given_function.py"
    module.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(module.with_suffix(".pkl"), packed.getvalue())
    write_text(module, _MODULE.format(digest=digest))
    return ["--allow", str(module), "trainer=function", "trainer._target_=given_function.train"]
