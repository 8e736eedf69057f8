"""Ctrl-C and SIGTERM, both as a KeyboardInterrupt that carries the signal's number."""

import os
import signal
import sys
from types import FrameType
from typing import Any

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


def _set_handler(handler: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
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
