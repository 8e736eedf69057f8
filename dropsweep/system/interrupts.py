"""Ctrl-C and SIGTERM, both as a KeyboardInterrupt that carries the signal's number."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_received: list[int] = []


def listen() -> None:
    """From now on, raise KeyboardInterrupt for either signal, in this process but not its forks."""
    sys.unraisablehook = _report_unraisable
    _set_handler(_interrupt)
    os.register_at_fork(after_in_child=_stop_listening)


def raise_if_interrupted() -> None:
    """Raise the KeyboardInterrupt again, in case it was swallowed. Long loops call this.

    An exception is swallowed in a finaliser, and in some of NumPy's and pandas' callbacks.
    """
    if _received:
        raise KeyboardInterrupt(_received[0])


@contextmanager
def postponed() -> Iterator[None]:
    """Hold back either signal until the block has ended, for short work that must be done whole."""
    arrived: list[int] = []

    def hold_back(number: int, frame: FrameType | None) -> None:
        arrived.append(number)

    handlers = {number: signal.signal(number, hold_back) for number in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if arrived:
        signal.raise_signal(arrived[0])


def _set_handler(handler: Any) -> None:
    for number in _SIGNALS:
        signal.signal(number, handler)


def _stop_listening() -> None:
    _set_handler(signal.SIG_DFL)


def _interrupt(number: int, frame: FrameType | None) -> None:
    # A second signal ends the process at once, without waiting for the clean-up.
    _stop_listening()
    _received.append(number)
    raise KeyboardInterrupt(number)


def _report_unraisable(unraisable: Any) -> None:
    # A swallowed interrupt needs no traceback, as `raise_if_interrupted` will raise it again.
    if unraisable.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(unraisable)
