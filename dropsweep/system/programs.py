"""Running a user's program: with no shell, with its output in a file, and leaving no process."""

import signal
import subprocess
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from dropsweep.errors import DropsweepError
from dropsweep.system.processes import describe_status
from dropsweep.system.sessions import lead_session, supervised

_POLL_SECONDS = 0.2


class CannotStart(DropsweepError):
    """There is no such program, or it may not be run."""


@dataclass(frozen=True)
class Ending:
    status: int  # the negative of a signal's number, if one killed the program

    @property
    def is_success(self) -> bool:
        return self.status == 0

    def __str__(self) -> str:
        return f"the command {describe_status(self.status)}"


@dataclass(frozen=True)
class Program:
    words: list[str]
    folder: Path  # the working folder
    environment: Mapping[str, str]

    def run(self, output: Path, while_waiting: Callable[[], None] = lambda: None) -> Ending:
        """Run it to its end. `while_waiting` is called a few times a second, and may raise.

        However it ends, and even if this process is killed, nothing that it has started lives on.
        """
        with output.open("wb") as file:
            leader = _Leader(self, output=file.fileno())
            with supervised(leader):
                while not leader.has_ended_within(_POLL_SECONDS):
                    while_waiting()
        return Ending(leader.process.returncode)


class _Leader:
    """The program's process, as `supervised` needs it."""

    def __init__(self, program: Program, output: int) -> None:
        self._program = program
        self._output = output

    @property
    def pid(self) -> int:
        return self.process.pid

    def start(self) -> None:
        try:
            self.process = subprocess.Popen(
                self._program.words,
                cwd=self._program.folder,
                env=self._program.environment,
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=subprocess.STDOUT,
                preexec_fn=_prepare_process,
            )
        except OSError as error:
            raise CannotStart(f"Cannot run {self._program.words[0]}: {error.strerror}.") from error
        # Waiting with a time limit polls, and would notice the end up to 50 ms late.
        self._waiter = threading.Thread(target=self.process.wait, daemon=True)

    def has_ended_within(self, seconds: float) -> bool:
        # Only now, as a process that has been waited for can no longer be looked up.
        if self._waiter.ident is None:
            self._waiter.start()
        self._waiter.join(seconds)
        return not self._waiter.is_alive()

    def is_alive(self) -> bool:
        return self.process.poll() is None

    def join(self) -> None:
        self.process.wait()


def _prepare_process() -> None:
    lead_session()
    # Our workers ignore Ctrl-C, and a program would inherit that.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Slurm may pass its notice of pre-emption to every process of a job. Only we are to act on it.
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
