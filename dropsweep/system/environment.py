"""Setting environment variables for a while, and recalling those that the user's file has seen."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

_seen_on_import: dict[str, str] = {}


@contextmanager
def with_variables(variables: Mapping[str, str]) -> Iterator[None]:
    """Set the variables within the block, and give them their earlier values after it."""
    earlier = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(earlier)


def note_import() -> None:
    """Remember the environment, as the file of a training function is about to be imported."""
    _seen_on_import.clear()
    _seen_on_import.update(os.environ)


def are_as_on_import(names: Iterable[str]) -> bool:
    """Whether the file is known to have seen the values that these variables have now."""
    return all(os.environ.get(name) == _seen_on_import.get(name) for name in names)
