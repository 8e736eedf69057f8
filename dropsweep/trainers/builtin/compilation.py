"""Getting the kernels ready before the first trial, with one process compiling them for all."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock
from numba.core import event

import dropsweep.trainers.builtin.loop  # noqa: F401  # defines every kernel
from dropsweep.kernels.jit import ENTRIES


class _NotCachedError(Exception):
    pass


class _BeforeCompiling(event.Listener):
    def __init__(self, action: Callable[[], None]) -> None:
        self.action = action

    def on_start(self, _: Any) -> None:
        self.action()

    def on_end(self, _: Any) -> None:
        pass


def _load_kernels(before_compiling: Callable[[], None]) -> None:
    with event.install_listener("numba:compile", _BeforeCompiling(before_compiling)):
        for kernel, signature in ENTRIES:
            kernel.compile(signature)


def _refuse() -> None:
    raise _NotCachedError


def load_cached_kernels() -> bool:
    """False if any has yet to be compiled. It takes no lock, so that processes load side by side."""
    try:
        _load_kernels(_refuse)
    except _NotCachedError:
        return False
    return True


def compile_kernels(announce: Callable[[], None]) -> None:
    """Load the kernels from disk. Failing that, wait for whoever is compiling them, or `announce` and do it."""
    if not load_cached_kernels():
        folder = ENTRIES[0][0].stats.cache_path  # None if there is nowhere to write
        with FileLock(Path(folder, "kernels.lock")) if folder else nullcontext():
            _load_kernels(cache(announce))
