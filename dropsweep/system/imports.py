"""Less garbage collection, which is slow among the heavy libraries' many objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def collect_rarely() -> None:
    """Have the garbage collector run less often than its default, after every 700 new objects.

    Configs and data frames are made of thousands of short-lived objects.
    """
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


@contextmanager
def importing() -> Iterator[None]:
    """Pause the garbage collector, which takes a quarter of an import's time and finds little."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
