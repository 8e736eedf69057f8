"""How kernels are compiled, and kept on disk between runs."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

_SOURCES = hashlib.sha256(
    b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))
).hexdigest()[:12]

_INNER_OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}

Entries = list[tuple[Any, tuple[Any, ...]]]  # entry points, each with the types of its arguments
ENTRIES: Entries = []  # those that any model may need


def entry(*signature: Any, listed_in: Entries = ENTRIES) -> Callable[[Callable[..., Any]], Any]:
    """A kernel that Python calls.

    It is compiled on first use, together with every kernel that it calls.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        # Numba notices a change to a function's own file only, but it names the cache's files
        # after the function.
        function.__qualname__ += f"_{_SOURCES}"
        options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        try:
            kernel = njit(function, cache=True, **options)
        except RuntimeError:  # neither the package's folder nor the user's cache can be written
            kernel = njit(function, **options)
        listed_in.append((kernel, signature))
        return kernel

    return decorate


def inner(function: Callable[..., Any]) -> Any:
    """A kernel that only other kernels call.

    Leaving out its wrappers for Python saves compile time.
    """
    return njit(function, **_INNER_OPTIONS)


def summing(function: Callable[..., Any]) -> Any:
    """An inner kernel that may add floats in any one fixed order, so that its sums vectorise."""
    return njit(function, fastmath={"reassoc"}, **_INNER_OPTIONS)


def inlined(function: Callable[..., Any]) -> Any:
    """Part of one kernel.

    Each level of real calls has LLVM optimise everything beneath it once more.
    """
    return njit(function, inline="always")


def variant(*constants: int) -> Callable[[Callable[..., Any]], Any]:
    """An inner kernel that is made once for each value of `constants`.

    Cached entries find their inner kernels by name, so two variants that shared one could take each
    other's place.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        function.__qualname__ += "".join(f"_{constant}" for constant in constants)
        return inner(function)

    return decorate
