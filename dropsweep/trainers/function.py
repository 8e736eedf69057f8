"""A training function of the user's. Each trial calls it in a process of its own."""

import multiprocessing
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from multiprocessing.connection import Connection
from typing import Any, ClassVar

from dropsweep.config import usercode
from dropsweep.config.schema import Config
from dropsweep.core.trial import State, TrialResult
from dropsweep.core.values import as_text
from dropsweep.errors import DropsweepError
from dropsweep.imports import importing
from dropsweep.processes import describe_exit, kill_with_children
from dropsweep.storage.layout import OUTPUT_FILE
from dropsweep.storage.manifest import DataFacts
from dropsweep.trainers import function_call
from dropsweep.trainers.interface import Checked, Request

_POLL_SECONDS = 0.2
_EXIT_SECONDS = 10  # for a function that has returned to finish its own threads and children


@dataclass(frozen=True)
class FunctionTrainer:
    owns_loop: ClassVar[bool] = False

    def settle(self, config: Config) -> Config:
        if config.objective.score not in ("auto", None):
            raise DropsweepError("objective.score does not apply to a training function: its score is its test_score.")
        tolerance = 0.01 if config.objective.tolerance is None else config.objective.tolerance
        return replace(config, epochs=None, objective=replace(config.objective, score=None, tolerance=tolerance))

    def facts(self, config: Config) -> DataFacts:
        return DataFacts()

    def describe(self, config: Config) -> list[str]:
        keys = (f"{key}={as_text(value)}" for key, value in config.trainer.items() if key != "_target_")
        return [f"Training: {config.target}({', '.join(keys)}); what it prints goes to trials/N/{OUTPUT_FILE}"]

    def inputs(self) -> None:
        return None

    def check(self, config: Config, searched: list[str], on_device: bool) -> Checked:
        description, gpus = _probe(config.device) if on_device else (f"{config.device}, on the launcher's nodes", 0)
        return Checked(description, gpus or None, usercode.source_digest(config.target), bool(config.sweep.fixed))

    def train(self, config: Config, request: Request) -> TrialResult:
        gpus = _probe(config.device)[1]
        device = "cuda" if gpus else "mps" if config.device == "mps" else "cpu"
        index = int(config.device.partition(":")[2] or request.slot % gpus) if gpus else None
        if device == "cpu":
            usercode.load(config.target)  # once for all of this worker's trials, which are forked from it
        arguments = config, request.folder, request.scores_holdout, device, index
        try:
            return _in_child(function_call.call, arguments, device != "cpu", request.after_epoch, request.still_waiting)
        except ChildProcessError as error:
            return TrialResult(State.FAILED, error=f"the function's process {error}")


@cache
def _probe(device: str) -> tuple[str, int]:
    """The device in words, and the number of GPUs to use. A process that has touched a GPU cannot fork."""
    with importing():
        import torch

    if device == "cpu" or (device != "mps" and not torch.cuda.device_count()):  # counting touches none
        return function_call.probe(None, device)
    return _in_child(function_call.probe, (device,), True, bool, lambda: None)


def _in_child(
    work: Callable[..., Any], arguments: Any, spawn: bool, answer: Callable[[Any], bool], tick: Callable[[], None]
) -> Any:
    """`work(ask, *arguments)` in a new process, where `ask(question)` gets the value of `answer(question)` here."""
    multiprocessing.set_start_method(None, force=True)  # a worker's own method would break a DataLoader's workers
    context: Any = multiprocessing.get_context("spawn" if spawn else "fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=function_call.serve, args=(theirs, os.getpid(), work, arguments))
    child.start()
    theirs.close()
    try:
        while (message := _next_message(ours, child, tick))[0] == function_call.ASKING:
            ours.send(answer(message[1]))
        child.join(_EXIT_SECONDS)
    finally:
        kill_with_children(child)
        child.join()
        ours.close()
    if isinstance(message[1], DropsweepError):
        raise message[1]
    return message[1]


def _next_message(pipe: Connection, child: Any, tick: Callable[[], None]) -> tuple[str, Any]:
    try:
        # Its own children may hold the pipe open after it has died.
        while not pipe.poll(_POLL_SECONDS) and (child.is_alive() or pipe.poll()):
            tick()
        if pipe.poll():
            return pipe.recv()
    except (EOFError, ConnectionError):
        pass
    raise ChildProcessError(describe_exit(child))
