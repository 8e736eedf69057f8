"""A command of the user's. Each trial runs it once, in the user's own environment."""

import os
import shlex
import shutil
from dataclasses import dataclass
from typing import Self

from dropsweep.config.app_config import users_environment
from dropsweep.config.invocation import start_folder
from dropsweep.config.schema import Config
from dropsweep.core.trial import State, TrialResult
from dropsweep.errors import DropsweepError
from dropsweep.storage.layout import OUTPUT_FILE
from dropsweep.system.environment import ONE_THREAD
from dropsweep.system.opened_files import file_digest
from dropsweep.system.printed import describe_ending, last_lines
from dropsweep.system.programs import CannotStart, Ending
from dropsweep.system.redaction import MAX_ERROR_LENGTH, redact
from dropsweep.system.terminal import printable
from dropsweep.trainers.command.files import Snapshot, code_files
from dropsweep.trainers.command.output import Unreadable
from dropsweep.trainers.command.runs import AppRun, ProgramRun
from dropsweep.trainers.interface import Checked, Refusal, Request
from dropsweep.trainers.users import hardware
from dropsweep.trainers.users.results import NoResult, read_result
from dropsweep.trainers.users.sources import SourceFiles
from dropsweep.trainers.users.trainer import UsersTrainer, sweep_start

_LINES_IN_A_ROW = 3  # of a failed command's output
# Without this, Python would hold its lines back, and lose them if it were killed.
_USUAL_VARIABLES = ONE_THREAD | {"PYTHONUNBUFFERED": "1"}


@dataclass(frozen=True)
class CommandTrainer(UsersTrainer):
    """The `Trainer` for `trainer=command`. It runs in `sources.home`, where it was typed."""

    code: frozenset[str] = frozenset()  # the paths of its scripts

    @classmethod
    def of(cls, config: Config) -> Self:
        assert config.command is not None
        home = start_folder()
        return cls(SourceFiles(home), code_files(config.command.words, home))

    def describe(self, config: Config) -> list[str]:
        assert config.command is not None
        command = shlex.join(config.command.words)
        return [f"Training: {command}; what it prints goes to trials/N/{OUTPUT_FILE}"]

    def check(self, config: Config, searched: list[str], on_device: bool) -> Checked:
        assert config.command is not None
        program = config.command.words[0]
        # A cluster's nodes may have programs that this machine lacks.
        if on_device and "{" not in program and not self._can_run(program):
            raise DropsweepError(f"Cannot run {program}: there is no such program.")
        found = hardware.found_for(config, on_device)
        return Checked(
            device=found.description,
            most_at_once=found.n_gpus or None,
            is_still_random=bool(config.sweep.fixed),
        )

    def train(self, config: Config, request: Request) -> TrialResult:
        assert config.command is not None
        home = self.sources.home
        kind = AppRun if config.command.is_app else ProgramRun
        run = kind(config, request.folder.absolute())
        program = run.prepare(home, _environment(config, request))
        before = Snapshot.take(self.code, run.words, home)
        try:
            ending = program.run(run.output, while_waiting=request.still_waiting)
        except CannotStart as error:
            raise Refusal(str(error)) from error

        run.require_same_config()
        self._keep_sources(before, run, ending, request)
        if not ending.is_success:
            return _failure(str(ending), run)
        try:
            return read_result(run.result(), config, request.scores_holdout, run.wording)
        except Unreadable as unreadable:
            cause = f"The command {unreadable}."
        except NoResult as no_result:
            cause = no_result.cause
        if _has_had_a_result(request):
            return _failure(cause.removesuffix("."), run)
        raise Refusal(f"{cause} {describe_ending(run.output)}\n{run.wording.advice}")

    def _can_run(self, program: str) -> bool:
        if os.sep in program:
            return (self.sources.home / program).is_file()
        return shutil.which(program) is not None

    def _keep_sources(
        self, before: Snapshot, run: ProgramRun, ending: Ending, request: Request
    ) -> None:
        start = sweep_start(request)
        if request.sweep_folder is None or start is None:
            return
        opened = before.opened(start, ending.is_success)
        for path in run.imported_files(self.sources.home):
            if path not in opened.digests:
                opened.digests[path] = file_digest(path)
        self.sources.add(opened, request.sweep_folder)


def _environment(config: Config, request: Request) -> dict[str, str]:
    environment = _USUAL_VARIABLES | users_environment()
    gpu = hardware.gpu_of_trial(config, request)
    # The command may be able to use a GPU that our own PyTorch cannot, so only `cpu` hides all.
    if gpu is not None or config.device == "cpu":
        environment |= hardware.showing_only(gpu)
    return environment


def _failure(cause: str, run: ProgramRun) -> TrialResult:
    """Its row has the very end of the output, and its traceback.txt some more."""
    raised = run.error()
    room = MAX_ERROR_LENGTH - len(cause)
    if raised:
        detail = _one_line(raised)[:room]
    else:
        detail = _one_line(" | ".join(last_lines(run.output)[-_LINES_IN_A_ROW:]))[-room:]
    error = _one_line(cause)
    if detail and room > 0:
        error += f": {detail}"
    explanation = f"{cause[0].upper()}{cause[1:]}. {describe_ending(run.output)}\n"
    return TrialResult(State.FAILED, error=error, traceback=explanation)


def _one_line(text: str) -> str:
    return printable(" ".join(redact(text).split()))


def _has_had_a_result(request: Request) -> bool:
    """If so, it is this trial that is at fault, and not the way in which all are read."""
    if request.sweep_folder is None:
        return False
    return any(record.state != State.FAILED for record in request.sweep_folder.records())
