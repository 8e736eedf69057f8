"""Starting the server that workers are forked from. This is light, so that it can come first in a command."""

import atexit
import os
from contextlib import suppress
from multiprocessing import forkserver

import psutil

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def start_server() -> None:
    """Returns at once, while the server imports torch."""
    # Without a safe path, a user's own random.py in the working folder would be imported in place of Python's.
    wanted = ONE_THREAD | {"PYTHONSAFEPATH": "1"}
    before = {name: os.environ[name] for name in wanted if name in os.environ}
    os.environ.update(wanted)
    try:
        forkserver.set_forkserver_preload(["dropsweep.engine.preload"])
        forkserver.ensure_running()
    finally:
        for name in wanted:
            del os.environ[name]
        os.environ.update(before)
    atexit.unregister(_kill_server)
    atexit.register(_kill_server)


def _kill_server() -> None:
    """It holds nothing of value. Left to finish its imports and take them apart, it would keep our output open."""
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any("multiprocessing.forkserver" in word for word in child.cmdline()):
                child.kill()
