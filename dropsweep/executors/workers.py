"""Our own workers: a long-lived process for each slot, so that one's death touches no other trial.

All are forked from one server that has imported torch, so that import is paid for once.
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
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle

from dropsweep.executors.forkserver import ONE_THREAD, start_server
from dropsweep.executors.interface import Executor, HydraJob, WorkerLost
from dropsweep.executors.launcher import HydraJobs, in_background
from dropsweep.system.processes import describe_exit, exit_with, kill_with_children


def _serve(pipe: Connection, controller: int, environment: dict[str, str]) -> None:
    signal.signal(
        signal.SIGINT, signal.SIG_IGN
    )  # Ctrl-C reaches the whole group; the controller decides
    exit_with(controller)
    os.environ.clear()
    os.environ.update(environment | ONE_THREAD)
    reply: tuple[Any, Exception | None, str]
    while True:
        try:
            packed = pipe.recv_bytes()
        except (EOFError, ConnectionError):
            return
        try:
            reply = cloudpickle.loads(packed)(), None, ""
        except Exception as error:
            reply = None, error, traceback.format_exc()
        sys.stdout.flush()
        pipe.send_bytes(cloudpickle.dumps(reply))


class Workers(Executor):
    def __init__(self, slots: int, jobs: HydraJobs | None = None) -> None:
        """With `jobs`, a worker runs each trial as a Hydra job, which costs a tenth of a second."""
        self.slots, self.jobs, self.is_closed = slots, jobs, False
        self.workers: dict[int, tuple[Any, Connection]] = {}
        self.turns: dict[int, threading.Lock] = defaultdict(threading.Lock)
        self.starting = threading.Lock()
        start_server()

    def submit(
        self, call: Callable[[], Any], slot: int, job: HydraJob | None = None
    ) -> Future[Any]:
        packed = cloudpickle.dumps(
            self.jobs.wrap(call, job, for_worker=True) if self.jobs and job else call
        )
        turn = self.turns[slot]
        return in_background(lambda: self._run(packed, slot, turn))

    def _run(self, packed: bytes, slot: int, turn: threading.Lock) -> Any:
        with turn:
            process, pipe = self._worker(slot)
            try:
                pipe.send_bytes(packed)
                value, error, trace = cloudpickle.loads(pipe.recv_bytes())
            except (EOFError, ConnectionError) as lost:
                raise WorkerLost(f"the worker {describe_exit(process)}") from lost
        if error:
            raise error from RuntimeError(f"In the worker:\n{trace}")
        return value

    def _worker(self, slot: int) -> tuple[Any, Connection]:
        with self.starting:
            if self.is_closed:
                raise WorkerLost("the sweep has stopped")
            if slot not in self.workers or not self.workers[slot][0].is_alive():
                context = multiprocessing.get_context("forkserver")
                ours, theirs = context.Pipe()
                process = context.Process(
                    target=_serve, args=(theirs, os.getpid(), dict(os.environ))
                )
                try:
                    process.start()
                except (EOFError, ConnectionError) as error:
                    raise WorkerLost("the process that starts workers has died") from error
                theirs.close()
                self.workers[slot] = process, ours
            return self.workers[slot]

    def close(self) -> None:
        with self.starting:
            self.is_closed = True
            for process, _ in self.workers.values():
                kill_with_children(process)
