"""Running a call in a fresh, ordinary process, which can ask us questions as it goes."""

import faulthandler
import multiprocessing
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from dropsweep.errors import DropsweepError
from dropsweep.system.forking import close_pools
from dropsweep.system.processes import describe_exit, exit_with, kill_all
from dropsweep.system.sessions import lead_session, out_of_reach, supervised
from dropsweep.system.sockets import make_room_for_sockets

Ask = Callable[[Any], Any]

_POLL_SECONDS = 0.2
# A call that has returned gets this long to finish its own threads and children.
_EXIT_SECONDS = 10
# This signal makes the child print where it is. Training libraries leave it alone.
_SHOW_STACK = signal.SIGXCPU
_STDERR = 2


@dataclass(frozen=True)
class _Question:
    """A message from the child, which now waits for the answer."""

    content: Any


@dataclass(frozen=True)
class _Finished:
    """The child's last message: what its work returned, or else the error that it raised."""

    value: Any = None
    error: DropsweepError | None = None


def _do_nothing(*_: Any) -> None:
    pass


def in_child[Value](
    work: Callable[[Ask], Value],
    *,
    spawn: bool,
    answer: Ask = _do_nothing,
    while_waiting: Callable[[], None] = _do_nothing,
) -> Value:
    """Run `work(ask)` in a new process, and return its value or raise its DropsweepError.

    The process is a new Python if `spawn`, and otherwise a fork of this one. There,
    `ask(question)` gets the value that `answer(question)` has here.

    `while_waiting` is called a few times a second. If it raises, the process prints where it is
    and is killed. Raises ChildProcessError if the process dies. However it ends, and even if this
    process is killed, nothing that it has started lives on.
    """
    make_room_for_sockets()
    if not spawn:
        close_pools()
    # In a worker of joblib's, a spawned process would inherit loky's start method and not find it.
    multiprocessing.set_start_method(None, force=True)
    context: Any = multiprocessing.get_context("spawn" if spawn else "fork")
    our_end, their_end = context.Pipe()
    child = context.Process(target=_serve, args=(their_end, os.getpid(), work, spawn))
    with our_end, supervised(child):
        their_end.close()
        message = _next_message(our_end, child, while_waiting)
        while isinstance(message, _Question):
            our_end.send(answer(message.content))
            message = _next_message(our_end, child, while_waiting)
        _let_exit(our_end, child)
    if message.error:
        raise message.error
    return message.value


def _next_message(
    pipe: Connection, child: Any, while_waiting: Callable[[], None]
) -> _Question | _Finished:
    # The pipe alone does not show that the child has died, as its own children may hold it open.
    while not pipe.poll(_POLL_SECONDS) and child.is_alive():
        try:
            while_waiting()
        except BaseException:
            os.kill(child.pid, _SHOW_STACK)
            child.join(_POLL_SECONDS)
            raise
    with suppress(EOFError, ConnectionError):
        if pipe.poll():
            return pipe.recv()
    raise ChildProcessError(describe_exit(child))


def _let_exit(pipe: Connection, child: Any) -> None:
    """The child waits for our word before it exits, so that we can first list its descendants."""
    leftovers = out_of_reach(child.pid)
    try:
        pipe.send(None)
        child.join(_EXIT_SECONDS)
    finally:
        kill_all(leftovers)


def _serve(pipe: Connection, parent: int, work: Callable[[Ask], Any], was_spawned: bool) -> None:
    """The child's whole life."""
    lead_session()
    # The parent may be killed before it has started this session's guard.
    exit_with(parent)
    if was_spawned:
        # A DataLoader's workers are to start as they would in a script, and not as we were.
        multiprocessing.set_start_method(None, force=True)
    _set_up_signals()

    def ask(question: Any) -> Any:
        pipe.send(_Question(question))
        return pipe.recv()

    try:
        finished = _Finished(value=work(ask))
    except DropsweepError as error:
        finished = _Finished(error=error)
    pipe.send(finished)
    pipe.recv()


def _set_up_signals() -> None:
    # Slurm may pass Ctrl-C and its notice of pre-emption to every process of a job. Only the parent
    # is to act on them.
    for number in (signal.SIGINT, signal.SIGUSR2):
        signal.signal(number, _do_nothing)
    faulthandler.enable(_STDERR, all_threads=False)
    faulthandler.register(_SHOW_STACK, _STDERR, all_threads=False)
