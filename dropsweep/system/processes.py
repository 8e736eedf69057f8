"""Child processes that never outlive their parent, and whose death has a readable cause."""

import os
import signal
import threading
import time
from contextlib import suppress
from multiprocessing.process import BaseProcess

import psutil

_WATCHER = "exit-with-parent"


def exit_with(parent: int) -> None:
    """Even kill -9 of the parent must leave no child behind."""
    watched = psutil.Process(parent)

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            while watched.is_running() and watched.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        _kill(psutil.Process().children(recursive=True))
        os._exit(1)

    if not any(thread.name == _WATCHER for thread in threading.enumerate()):
        threading.Thread(target=watch, name=_WATCHER, daemon=True).start()


def kill_with_children(process: BaseProcess) -> None:
    with suppress(psutil.Error):
        if process.pid and process.is_alive():
            parent = psutil.Process(process.pid)
            _kill([parent, *parent.children(recursive=True)])


def _kill(processes: list[psutil.Process]) -> None:
    for each in processes:
        with suppress(psutil.Error):
            each.kill()


def describe_exit(process: BaseProcess) -> str:
    process.join()
    code = process.exitcode or 0
    if code >= 0:
        return f"ended with exit status {code}"
    return f"was killed by {signal.Signals(-code).name}" + "; it may have run out of memory" * (
        -code == signal.SIGKILL
    )
