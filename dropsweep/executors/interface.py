"""What the engine needs of a place to run trials, and the simplest such place."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any


class WorkerLost(Exception):
    """The process or cluster job that was given a call ended without a result."""


@dataclass(frozen=True)
class HydraJob:
    """How Hydra's launchers and callbacks know a trial."""

    number: int
    overrides: list[str]


class Executor:
    """Runs calls, one at a time in each of its slots.

    This base class has one slot, and runs each call at once, in this process.
    """

    slots = 1
    # Whether a call that is not a trial, such as the check of a model, runs on the same hardware
    # as the trials do.
    has_device = True

    def submit(
        self, call: Callable[[], Any], slot: int, job: HydraJob | None = None
    ) -> Future[Any]:
        """Start the call in a slot. `job` is given if the call is a trial."""
        future: Future[Any] = Future()
        future.set_result(call())
        return future

    def close(self) -> None:
        """Stop whatever is still running. This may be called more than once."""
