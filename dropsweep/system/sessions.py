"""Running a process so that nothing that it starts outlives it, whoever is killed and how.

The process leads a session of its own, so that one signal to its group reaches all that it has
started, even when their parents are gone. That leaves two gaps:

- A program may move to yet another session, as daemons and torchrun's workers do. So on Linux the
  leader adopts its orphaned descendants, and we adopt them in turn when the leader ends.
- We may be killed before we can clean up. So a small shell, the guard, waits to do it for us.
"""

import ctypes
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Protocol

import psutil

from dropsweep.system.processes import kill_all, kill_group, kill_tree

_CAN_ADOPT = sys.platform == "linux"
_PR_SET_CHILD_SUBREAPER = 36  # from <linux/prctl.h>

# Nothing is ever written to the guard, so `read` returns only when our death closes the pipe. The
# guard then pauses the group, which keeps the leader's descendants together while this module, run
# as a program, kills them. Its last line ends the group even if Python could not start.
_GUARD_SCRIPT = """
read -r _
kill -s STOP -- "-$1"
"$2" -P -m dropsweep.system.sessions "$1"
kill -s KILL -- "-$1"
"""


class Leader(Protocol):
    """A process that has yet to start, such as one of `multiprocessing`."""

    @property
    def pid(self) -> int | None: ...

    def start(self) -> None: ...

    def is_alive(self) -> bool: ...

    def join(self) -> None: ...


def lead_session() -> None:
    """What a process must do before anything else, if `supervised` started it."""
    os.setsid()
    _adopt_orphans(True)


@contextmanager
def supervised(leader: Leader) -> Iterator[None]:
    """Start the process. When the block ends, kill it and everything that it has started.

    A process must supervise only one leader at a time, as it cannot tell whose orphans it has.
    """
    with ExitStack() as stack:
        _adopt_orphans(True)
        stack.callback(_adopt_orphans, False)
        leader.start()
        assert leader.pid is not None
        stack.callback(_kill_orphans, since=psutil.Process(leader.pid).create_time())
        try:
            # It starts after the leader, which would otherwise inherit our end of its pipe.
            guard = stack.enter_context(_start_guard(leader.pid))
        except BaseException:
            _end_session(leader)
            raise
        try:
            yield
        finally:
            _end_session(leader)
            # If the line above is interrupted, the guard is left to finish its work.
            guard.kill()


def out_of_reach(leader: int) -> list[psutil.Process]:
    """The descendants that we could lose track of once the leader has ended. Linux loses none."""
    if _CAN_ADOPT:
        return []
    return psutil.Process(leader).children(recursive=True)


def _start_guard(leader: int) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", _GUARD_SCRIPT, "dropsweep-guard", str(leader), sys.executable],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # so that it survives a signal to our whole group
    )


def _end_session(leader: Leader) -> None:
    assert leader.pid is not None
    if leader.is_alive():
        kill_tree(leader.pid)
    kill_group(leader.pid)
    leader.join()


def _adopt_orphans(is_wanted: bool) -> None:
    """Set whether this process, in place of init, becomes the parent of orphaned descendants."""
    if _CAN_ADOPT:
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(is_wanted))


def _kill_orphans(since: float) -> None:
    # Each one that dies leaves its own children to us, so this goes on until there are none.
    while orphans := _orphans(since):
        kill_all(orphans)
        for orphan in orphans:
            with suppress(ChildProcessError):
                os.waitpid(orphan.pid, 0)


def _orphans(since: float) -> list[psutil.Process]:
    """Those of our children that we have adopted from a leader that started at `since`."""
    orphans = []
    for child in psutil.Process().children():
        with suppress(psutil.Error, OSError):
            is_in_our_session = os.getsid(child.pid) == os.getsid(0)
            if is_in_our_session or child.create_time() < since:
                continue
            # This raises for a program under sudo, which we could not kill and must not wait for.
            child.send_signal(0)
            orphans.append(child)
    return orphans


if __name__ == "__main__":
    kill_tree(int(sys.argv[1]))
