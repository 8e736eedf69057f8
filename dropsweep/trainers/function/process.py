"""Running a call in a fresh, ordinary process, which can ask us questions and leaves no process behind."""

import faulthandler
import multiprocessing
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import psutil

from dropsweep.errors import DropsweepError
from dropsweep.system.processes import describe_exit, exit_with, kill_with_children

Ask = Callable[[Any], Any]

_ASKING, _DONE = "asking", "done"
_POLL_SECONDS = 0.2
_EXIT_SECONDS = 10  # for a call that has returned to finish its own threads and children
_SHOW_STACK = signal.SIGXCPU  # a signal that training libraries leave alone


def in_child(
    work: Callable[[Ask], Any], spawn: bool, answer: Ask = bool, tick: Callable[[], Any] = bool
) -> Any:
    """`work(ask)` in a new process, where `ask(question)` gets the value of `answer(question)` here.

    `tick` is called while we wait. If it raises, the process prints where it is and is killed.
    Raises ChildProcessError if the process dies.
    """
    multiprocessing.set_start_method(None, force=True)  # a spawned process would look for loky's
    context: Any = multiprocessing.get_context("spawn" if spawn else "fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=_serve, args=(theirs, os.getpid(), work, spawn))
    child.start()
    theirs.close()
    leftovers = []
    try:
        while (message := _next_message(ours, child, tick))[0] == _ASKING:
            ours.send(answer(message[1]))
        leftovers = psutil.Process(child.pid).children(
            recursive=True
        )  # once it has ended, they are nobody's
        ours.send(None)
        child.join(_EXIT_SECONDS)
    finally:
        kill_with_children(child)
        for leftover in leftovers:
            with suppress(psutil.Error):
                leftover.kill()
        child.join()
        ours.close()
    if isinstance(message[1], DropsweepError):
        raise message[1]
    return message[1]


def _next_message(pipe: Connection, child: Any, tick: Callable[[], Any]) -> tuple[str, Any]:
    # Its own children may hold the pipe open after it has died.
    while not pipe.poll(_POLL_SECONDS) and child.is_alive():
        try:
            tick()
        except BaseException:
            os.kill(child.pid, _SHOW_STACK)
            child.join(_POLL_SECONDS)
            raise
    with suppress(EOFError, ConnectionError):
        if pipe.poll():
            return pipe.recv()
    raise ChildProcessError(describe_exit(child))


def _serve(pipe: Connection, parent: int, work: Callable[[Ask], Any], was_spawned: bool) -> None:
    exit_with(parent)
    if was_spawned:
        multiprocessing.set_start_method(
            None, force=True
        )  # a DataLoader's workers start as they would in a script
    # Ctrl-C and Slurm's notice of pre-emption reach every process. They are for the parent to act on.
    for number in (signal.SIGINT, signal.SIGUSR2):
        signal.signal(number, lambda *_: None)
    faulthandler.enable(2, all_threads=False)
    faulthandler.register(_SHOW_STACK, 2, all_threads=False)

    def ask(question: Any) -> Any:
        pipe.send((_ASKING, question))
        return pipe.recv()

    try:
        outcome = work(ask)
    except DropsweepError as error:
        outcome = error
    pipe.send((_DONE, outcome))
    pipe.recv()
