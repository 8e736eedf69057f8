"""A user's command: its words, and the placeholders in them.

A config holds it as one text, quoted as for a shell. No shell ever runs it.
"""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

from dropsweep.core.values import as_text
from dropsweep.errors import DropsweepError
from dropsweep.system.redaction import has_masked_password, redact, remember_url

COMMAND_NAME = "_command_"  # of its key under `trainer`
CHOICE_OF_TRAINER = "trainer=command"
SEPARATOR = "--"  # between our own arguments and the command

# conf/trainer/command.yaml reads the first, so the words never pass through Hydra's grammar. It has
# no password. The second has, and reaches only the trials.
_SHOWN_VARIABLE = "DROPSWEEP_COMMAND"
_SECRET_VARIABLE = "DROPSWEEP_SECRET_COMMAND"
COMMAND_VARIABLES = (_SHOWN_VARIABLE, _SECRET_VARIABLE)

# `{name}`, or `{{name}}` for that text itself. `${name}` and all other braces are only text.
_NAME = r"[A-Za-z_][A-Za-z0-9_-]*"
_PLACEHOLDER = re.compile(r"(?<!\$)\{(?P<escape>\{)?(?P<name>" + _NAME + r")(?(escape)\})\}")
_NOT_UTF8 = re.compile("[\\udc80-\\udcff]")  # how Python holds such bytes of an argument
_INNERMOST_BRACES = re.compile(r"(?<!\$)\{" + _NAME + r"\}")


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]

    @property
    def placeholders(self) -> list[str]:
        """Their names, in the order in which they first appear."""
        names = []
        for word in self.words:
            names += [found["name"] for found in _PLACEHOLDER.finditer(word) if not found["escape"]]
        return list(dict.fromkeys(names))

    @property
    def is_app(self) -> bool:
        """Without a placeholder, values can reach it only as the overrides of a Hydra app."""
        return not self.placeholders

    def filled(self, values: Mapping[str, Any]) -> list[str]:
        """The words with a value in the place of each placeholder. No value is read again."""

        def replacement(found: re.Match[str]) -> str:
            if found["escape"]:
                return f"{{{found['name']}}}"
            return as_text(values[found["name"]])

        return [_PLACEHOLDER.sub(replacement, word) for word in self.words]

    def with_secrets(self) -> Self:
        """As it was typed, for running it."""
        typed = _words_in(_SECRET_VARIABLE)
        if _without_secrets(typed) == list(self.words):
            return type(self)(tuple(typed))
        return self


@lru_cache(maxsize=16)
def parse_command(text: str) -> Command:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise DropsweepError(f"Cannot read trainer.{COMMAND_NAME}: {error}.") from error
    if not words:
        raise DropsweepError(f"There is no command. Put one after {SEPARATOR}.")
    return Command(tuple(words))


def escape_placeholders(word: str) -> str:
    """The word of a command that gives the program exactly this one."""
    return _INNERMOST_BRACES.sub(r"{\g<0>}", word)


def require_passwords(command: Command) -> None:
    """A command that we have printed or saved has none."""
    if any(map(has_masked_password, command.with_secrets().words)):
        raise DropsweepError("The command has *** for a password. Put the password back.")


def split_at_command(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Our own arguments, and the rest: the separator and a command, or nothing."""
    position = arguments.index(SEPARATOR) if SEPARATOR in arguments else len(arguments)
    return arguments[:position], arguments[position:]


def before_command(arguments: list[str], *more: str) -> list[str]:
    """The arguments, with more of our own."""
    ours, rest = split_at_command(arguments)
    return [*ours, *more, *rest]


def give_command(words: list[str]) -> None:
    """Make these the words that follow our own arguments, here and in every worker and job."""
    for name in COMMAND_VARIABLES:
        os.environ.pop(name, None)
    if not words:
        return
    shown = _without_secrets(words)
    if Command(tuple(shown)).placeholders != Command(tuple(words)).placeholders:
        raise DropsweepError(
            f"A placeholder stands in what looks like a password: {shlex.join(shown)}\n"
            "Move it to a word of its own."
        )
    if _NOT_UTF8.search("".join(words)):
        raise DropsweepError("The command has bytes that are no UTF-8 text.")
    os.environ[_SHOWN_VARIABLE] = shlex.join(shown)
    if shown != words:
        os.environ[_SECRET_VARIABLE] = shlex.join(words)


def given_command() -> list[str]:
    """The words that followed our own arguments, if any did, with no password."""
    return _words_in(_SHOWN_VARIABLE)


def _words_in(variable: str) -> list[str]:
    return shlex.split(os.environ.get(variable, ""))


def _without_secrets(words: list[str]) -> list[str]:
    for word in words:
        remember_url(word)
    return [redact(word) for word in words]
