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
    """Runs a call for each slot at a time. This one runs it at once, in this process."""

    slots = 1
    has_device = True  # whether a call that is no trial runs on the hardware that trials get

    def submit(
        self, call: Callable[[], Any], slot: int, job: HydraJob | None = None
    ) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(call())
        return future

    def close(self) -> None:
        pass
