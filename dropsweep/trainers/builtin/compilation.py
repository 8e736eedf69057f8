"""Getting the kernels ready before the first trial, with one process compiling them for all."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock
from numba.core import event

import dropsweep.trainers.builtin.loop  # noqa: F401  # defines every kernel
from dropsweep.kernels.jit import ENTRIES, Entries


class _NotCachedError(Exception):
    """Numba found a kernel missing from its cache, and was about to compile it."""


class _BeforeCompiling(event.Listener):
    """Calls `action` whenever Numba starts to compile a function."""

    def __init__(self, action: Callable[[], None]) -> None:
        self.action = action

    def on_start(self, _: Any) -> None:
        self.action()

    def on_end(self, _: Any) -> None:
        pass


def _load_kernels(entries: Entries, before_compiling: Callable[[], None]) -> None:
    with event.install_listener("numba:compile", _BeforeCompiling(before_compiling)):
        for kernel, signature in entries:
            kernel.compile(signature)


def _refuse() -> None:
    raise _NotCachedError


def load_cached_kernels(entries: Entries = ENTRIES) -> bool:
    """Load the kernels from disk. Returns False if any has yet to be compiled.

    This takes no lock, so that processes load side by side.
    """
    try:
        _load_kernels(entries, before_compiling=_refuse)
    except _NotCachedError:
        return False
    return True


def compile_kernels(announce: Callable[[], None], entries: Entries = ENTRIES) -> None:
    """Load the kernels from disk, or wait for the process that is compiling them.

    Failing both, call `announce` and compile them here.
    """
    if load_cached_kernels(entries):
        return
    announce_once = cache(announce)
    any_kernel, _ = entries[0]
    cache_folder = any_kernel.stats.cache_path
    if not cache_folder:  # there is nowhere to write, so no other process can share the result
        _load_kernels(entries, before_compiling=announce_once)
        return
    with FileLock(Path(cache_folder, "kernels.lock")):
        _load_kernels(entries, before_compiling=announce_once)
