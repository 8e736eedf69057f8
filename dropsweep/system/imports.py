"""Less garbage collection, which is slow among the heavy libraries' many objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


def collect_rarely() -> None:
    """Configs and frames are made of thousands of short-lived objects, and the default looks after every 700."""
    gc.set_threshold(50_000)


@contextmanager
def importing() -> Iterator[None]:
    """Spare an import the garbage collector, which takes a quarter of its time and finds next to nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
