"""Ctrl-C and SIGTERM, both as a KeyboardInterrupt that carries the signal's number."""

import os
import signal
import sys
from types import FrameType
from typing import Any

_received: list[int] = []


def _on_signals(handler: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)


def _interrupt(number: int, frame: FrameType | None) -> None:
    _on_signals(signal.SIG_DFL)  # a second one does not wait for the clean-up
    _received.append(number)
    raise KeyboardInterrupt(number)


def _report_unraisable(unraisable: Any) -> None:
    if (
        unraisable.exc_type is not KeyboardInterrupt
    ):  # that one is not lost, so it needs no traceback
        sys.__unraisablehook__(unraisable)


def listen() -> None:
    sys.unraisablehook = _report_unraisable
    _on_signals(_interrupt)
    os.register_at_fork(after_in_child=lambda: _on_signals(signal.SIG_DFL))


def raise_if_interrupted() -> None:
    """For long loops. An exception is swallowed in a finaliser, and in some of NumPy's and pandas' callbacks."""
    if _received:
        raise KeyboardInterrupt(_received[0])
