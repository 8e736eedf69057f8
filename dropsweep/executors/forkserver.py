"""Starting the server that workers are forked from.

This module imports little, so that starting the server can be the first thing that a command does.
"""

import atexit
from contextlib import suppress
from multiprocessing import forkserver

import psutil

from dropsweep.system import forking
from dropsweep.system.environment import ONE_THREAD, with_variables
from dropsweep.system.sockets import make_room_for_sockets

# What a new Python for workers must have from its start. Without a safe path, a user's own
# random.py in the working folder would be imported in place of Python's.
START_VARIABLES = ONE_THREAD | {"PYTHONSAFEPATH": "1"}
PRELOADED = ["dropsweep.engine.preload"]


def start_server() -> None:
    """Start the server unless it is running. Returns at once, while the server imports torch.

    There is no server where forking is unsafe.
    """
    if not forking.FORK_IS_SAFE:
        return
    make_room_for_sockets()
    with with_variables(START_VARIABLES):
        forkserver.set_forkserver_preload(PRELOADED)
        forkserver.ensure_running()
    # However often this is called, the server is to be killed only once.
    atexit.unregister(_kill_server)
    atexit.register(_kill_server)


def _kill_server() -> None:
    """Kill the server, which holds nothing of value.

    Left to finish its imports and then take them apart, it would keep our output open.
    """
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any("multiprocessing.forkserver" in word for word in child.cmdline()):
                child.kill()
