"""Our own workers: a long-lived process for each slot, so that one's death touches no other trial.

All are forked from one server that has imported torch, so that import is paid for once. Where
forking is unsafe, each is a new Python instead.
"""

import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

import cloudpickle

from dropsweep.executors.background import in_background
from dropsweep.executors.forkserver import START_VARIABLES, start_server
from dropsweep.executors.interface import Executor, HydraJob, WorkerLost
from dropsweep.executors.launcher import HydraJobs
from dropsweep.system import forking
from dropsweep.system.environment import ONE_THREAD, with_variables
from dropsweep.system.processes import describe_exit, exit_with, kill_tree


@dataclass(frozen=True)
class _Reply:
    """What a call returned in a worker, or else what it raised."""

    value: Any = None
    error: Exception | None = None
    traceback: str = ""


@dataclass(frozen=True)
class _Worker:
    """The controller's handle on one worker."""

    process: BaseProcess
    pipe: Connection

    def run(self, packed_call: bytes) -> _Reply:
        try:
            self.pipe.send_bytes(packed_call)
            return cloudpickle.loads(self.pipe.recv_bytes())
        except (EOFError, ConnectionError) as lost:
            raise WorkerLost(f"the worker {describe_exit(self.process)}") from lost

    def kill(self) -> None:
        if self.process.pid and self.process.is_alive():
            kill_tree(self.process.pid)


class Workers(Executor):
    """Starts a slot's worker when it is first needed, and again if it has died.

    With `jobs`, a worker runs each trial as a Hydra job, which costs a tenth of a second.
    """

    def __init__(self, slots: int, jobs: HydraJobs | None = None) -> None:
        self.slots = slots
        self.jobs = jobs
        self._is_closed = False
        self._workers: dict[int, _Worker] = {}
        # Calls that are submitted to the same slot take turns.
        self._turns: dict[int, threading.Lock] = defaultdict(threading.Lock)
        # No worker may start while `close` is killing the others.
        self._starting = threading.Lock()
        start_server()

    def submit(
        self, call: Callable[[], Any], slot: int, job: HydraJob | None = None
    ) -> Future[Any]:
        if self.jobs and job:
            call = self.jobs.wrap(call, job, for_worker=True)
        packed_call = cloudpickle.dumps(call)
        return in_background(partial(self._run, packed_call, slot, self._turns[slot]))

    def close(self) -> None:
        with self._starting:
            self._is_closed = True
            for worker in self._workers.values():
                worker.kill()

    def _run(self, packed_call: bytes, slot: int, turn: threading.Lock) -> Any:
        with turn:
            reply = self._live_worker(slot).run(packed_call)
        if reply.error:
            raise reply.error from RuntimeError(f"In the worker:\n{reply.traceback}")
        return reply.value

    def _live_worker(self, slot: int) -> _Worker:
        with self._starting:
            if self._is_closed:
                raise WorkerLost("the sweep has stopped")
            worker = self._workers.get(slot)
            if worker is None or not worker.process.is_alive():
                worker = _start_worker(self._environment())
                self._workers[slot] = worker
            return worker

    def _environment(self) -> dict[str, str]:
        """Ours as it is now, which the server's is not. `hydra.job.env_set` has the last word."""
        environment = dict(os.environ) | ONE_THREAD
        if self.jobs:
            environment |= self.jobs.variables
        return environment


def _start_worker(environment: dict[str, str]) -> _Worker:
    context: Any
    if forking.FORK_IS_SAFE:
        context = multiprocessing.get_context("forkserver")
        start_variables = {}  # the server was started with them
    else:
        context = multiprocessing.get_context("spawn")
        start_variables = START_VARIABLES
    our_end, their_end = context.Pipe()
    process = context.Process(target=_serve, args=(their_end, os.getpid(), environment))
    try:
        with with_variables(start_variables):
            process.start()
    except (EOFError, ConnectionError) as error:
        raise WorkerLost("the process that starts workers has died") from error
    their_end.close()
    return _Worker(process, our_end)


def _serve(pipe: Connection, controller: int, environment: dict[str, str]) -> None:
    """A worker's whole life: run each call that arrives, and send back its reply."""
    # Ctrl-C reaches every process of the command, but only the controller is to act on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    exit_with(controller)
    os.environ.clear()
    os.environ.update(environment)
    while True:
        try:
            packed_call = pipe.recv_bytes()
        except (EOFError, ConnectionError):
            return
        reply = _reply_to(packed_call)
        sys.stdout.flush()
        pipe.send_bytes(cloudpickle.dumps(reply))


def _reply_to(packed_call: bytes) -> _Reply:
    try:
        call = cloudpickle.loads(packed_call)
        return _Reply(value=call())
    except Exception as error:
        return _Reply(error=error, traceback=traceback.format_exc())
