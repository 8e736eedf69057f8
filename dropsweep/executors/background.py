"""Waiting for a trial on a thread, so that the controller can wait for several."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


def in_background(work: Callable[[], Any]) -> Future[Any]:
    """Start the work on a daemon thread. A thread of a pool would hold up the command's exit."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
