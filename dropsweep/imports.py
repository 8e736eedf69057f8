"""Quicker imports of the heavy libraries."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Spare an import the garbage collector, which takes a quarter of its time and finds next to nothing."""
    modules = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules:  # else this would only keep the last trial's garbage for good
            gc.freeze()
        gc.enable()
