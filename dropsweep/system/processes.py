"""Child processes that never outlive their parent, and whose death has a readable cause."""

import os
import signal
import threading
import time
from contextlib import suppress
from multiprocessing.process import BaseProcess

import psutil

_WATCHER_NAME = "exit-with-parent"
_WATCH_SECONDS = 0.2


def exit_with(parent: int) -> None:
    """End this process and all its descendants when `parent` ends, even by kill -9."""
    watched = psutil.Process(parent)
    if any(thread.name == _WATCHER_NAME for thread in threading.enumerate()):
        return
    watcher = threading.Thread(target=_exit_after, args=(watched,), name=_WATCHER_NAME, daemon=True)
    watcher.start()


def _exit_after(watched: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        while watched.is_running() and watched.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_WATCH_SECONDS)
    kill_all(psutil.Process().children(recursive=True))
    os._exit(1)


def kill_tree(root: int) -> None:
    """Kill a process and all its descendants."""
    with suppress(psutil.Error):
        parent = psutil.Process(root)
        descendants = parent.children(recursive=True)
        kill_all([parent, *descendants])


def kill_all(processes: list[psutil.Process]) -> None:
    """Kill those of the processes that are still there, and any process group that they lead."""
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
            kill_group(process.pid)


def kill_group(leader: int) -> None:
    """Kill what is left of the group that this process began, if it began one."""
    # macOS answers that we have no permission if all that is left are zombies.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def describe_exit(process: BaseProcess) -> str:
    """Wait for the process to end, and say how it did, in words that follow "the process"."""
    process.join()
    return describe_status(process.exitcode or 0)


def describe_status(status: int) -> str:
    """A negative status is the number of the signal that killed the process."""
    if status >= 0:
        return f"ended with exit status {status}"
    if -status not in list(signal.Signals):
        return f"was killed by signal {-status}"
    cause = signal.Signals(-status)
    if cause == signal.SIGKILL:
        return "was killed by SIGKILL; it may have run out of memory"
    return f"was killed by {cause.name}"
