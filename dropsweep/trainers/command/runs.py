"""One trial's run of a command: how it is started, and where its result is found."""

import json
import reprlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from dropsweep.config.app_command import AppCommand
from dropsweep.config.app_config import contents_of, digest_of, with_callback
from dropsweep.config.command_keys import APP_DIGEST_NAME, CommandOptions, words_for
from dropsweep.config.overrides import quoted
from dropsweep.config.schema import Config
from dropsweep.core.values import is_number
from dropsweep.storage.layout import OUTPUT_FILE
from dropsweep.system.for_apps.dropsweep_callback import HandBack
from dropsweep.system.opened_files import users_files
from dropsweep.system.programs import Program
from dropsweep.trainers.command.output import Unreadable, last_json, number_after
from dropsweep.trainers.interface import Refusal
from dropsweep.trainers.users.results import Wording

_REPLY_FILE = ".reply.json"
_LABEL_ADVICE = "name the text before the number, as in 'trainer.test_loss=valid loss' before --."
_PRINTED = Wording(
    "The command printed",
    advice=(
        'Have it print a line of JSON, such as {"test_loss": 0.34}, or\n'
        f"{_LABEL_ADVICE}\nIf it has only a score, add trainer.direction=maximize."
    ),
)
_RETURNED = Wording(
    "The app's task function returned",
    advice=(
        "Have it end with one of:\n"
        "  return val_loss\n"
        '  return {"train_eval_loss": 0.21, "test_loss": 0.34, "test_score": 0.88}\n'
        f"Or, if it prints its loss, {_LABEL_ADVICE}"
    ),
)


@dataclass(frozen=True)
class ProgramRun:
    """Of any program. It prints its result."""

    config: Config
    folder: Path  # the trial's

    @cached_property
    def words(self) -> list[str]:
        return words_for(self.config, self.folder, with_secrets=True)

    @cached_property
    def options(self) -> CommandOptions:
        return CommandOptions.of(self.config.trainer)

    @property
    def output(self) -> Path:
        return self.folder / OUTPUT_FILE

    @property
    def wording(self) -> Wording:
        return _PRINTED

    def prepare(self, home: Path, environment: dict[str, str]) -> Program:
        return Program(self.words, home, environment)

    def require_same_config(self) -> None:
        """Only an app has one."""

    def imported_files(self, home: Path) -> list[str]:
        return []

    def error(self) -> str | None:
        """What it raised, if that is known."""
        return None

    def result(self) -> Any:
        """As a training function would have returned it. Raises `Unreadable`."""
        labels = self.options.labels
        if labels:
            return {name: number_after(label, self.output) for name, label in labels.items()}
        return last_json(self.output)


class AppRun(ProgramRun):
    """Of a Hydra app. Our callback hands back its result, unless labels say that it is printed."""

    @property
    def wording(self) -> Wording:
        return _PRINTED if self.options.labels else _RETURNED

    def prepare(self, home: Path, environment: dict[str, str]) -> Program:
        self._reply_file.unlink(missing_ok=True)
        command = AppCommand.of(self.words).without(["hydra.run.dir"])
        command = command.adding(f"hydra.run.dir={quoted(str(self.folder))}")
        return with_callback(command, HandBack, self._reply_file, home, environment)

    def require_same_config(self) -> None:
        if not self._reply:
            return
        seed_keys = [self.options.seed_key] if self.options.seed_key else []
        compared = contents_of(self._reply["config"], left_out=[*self.config.app, *seed_keys])
        if digest_of(compared) != self.config.trainer[APP_DIGEST_NAME]:
            raise Refusal(
                "The app's config has changed since this sweep began, so new trials could not be "
                "compared with the others.\nResuming will name the key. Undo the change or, if its "
                "value differs in every run, as a time does, start anew with an override for it."
            )

    def imported_files(self, home: Path) -> list[str]:
        return users_files(str(home / file) for file in self._reply.get("modules", []))

    def error(self) -> str | None:
        return self._reply.get("error")

    def result(self) -> Any:
        if self.options.labels:
            return super().result()
        if not self._reply or self.error():
            raise Unreadable("exited before its task function had returned")
        returned = self._reply["returned"]
        if isinstance(returned, list) and len(returned) == 1:
            (returned,) = returned
        if is_number(returned):
            return {self.options.lone_result: returned}
        if not isinstance(returned, dict):
            raise Unreadable(f"has a task function that returned {reprlib.repr(returned)}")
        return returned

    @property
    def _reply_file(self) -> Path:
        return self.folder / _REPLY_FILE

    @cached_property
    def _reply(self) -> dict[str, Any]:
        """Empty if the app ended before the callback had written it all."""
        try:
            return json.loads(self._reply_file.read_bytes())
        except (FileNotFoundError, ValueError):
            return {}
        finally:
            # It holds the holdout's results, which the search's trials are not to keep.
            self._reply_file.unlink(missing_ok=True)
