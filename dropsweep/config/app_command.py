"""The command of a Hydra app: what starts it, and the overrides that follow."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException

from dropsweep.config.overrides import as_overrides, entries_last, key_of

_OVERRIDE = re.compile(r"[+~]{0,2}[\w$][\w$./@:-]*=|~[\w$][\w$./@:-]*\Z")
_CONFIG_FLAGS = ("--config-name", "-cn", "--config-path", "-cp", "--config-dir", "-cd")
_SWEEP_FLAGS = ("-m", "--multirun")


@dataclass(frozen=True)
class AppCommand:
    start: tuple[str, ...]  # the program, and then Hydra's flags
    overrides: tuple[str, ...]

    @classmethod
    def of(cls, words: Sequence[str]) -> Self:
        """Read from the end, as the `A=1` of `env A=1 python app.py` is no override.

        The flags are put first, since Hydra 1.3 takes no override on both sides of one. A flag that
        asks for a sweep is left out.
        """
        program = list(words)
        flags: list[str] = []
        overrides: list[str] = []
        while len(program) > 1:
            last = program[-1]
            if program[-2] in _CONFIG_FLAGS:
                flags = program[-2:] + flags
                program.pop()
            elif last.partition("=")[0] in _CONFIG_FLAGS:
                flags.insert(0, last)
            elif _is_override(last):
                overrides.insert(0, last)
            elif last not in _SWEEP_FLAGS:
                break
            program.pop()
        return cls((*program, *flags), tuple(overrides))

    @property
    def words(self) -> list[str]:
        return [*self.start, *self.overrides]

    @property
    def sweeps(self) -> dict[str, Override]:
        """The overrides that sweep a key, unless a later one sets it."""
        latest = {key_of(override): _parsed(override) for override in self.overrides}
        return {key: each for key, each in latest.items() if each and each.is_sweep_override()}

    @property
    def pinned_keys(self) -> list[str]:
        """`+key=value` only adds a key, so it pins nothing."""
        sweeps = self.sweeps
        setting = [override for override in self.overrides if not override.startswith("+")]
        return [key for key in map(key_of, setting) if key not in sweeps]

    def spelling_of(self, key: str) -> str:
        """The key with the `+` that the command gives it, if any."""
        for override in reversed(self.overrides):
            if key_of(override) == key and override.startswith("+"):
                return override.partition("=")[0]
        return key

    def without(self, keys: Collection[str]) -> Self:
        kept = [override for override in self.overrides if key_of(override) not in keys]
        return replace(self, overrides=tuple(kept))

    def adding(self, *overrides: str) -> Self:
        return replace(self, overrides=(*self.overrides, *overrides))

    def with_values(self, values: Mapping[str, Any]) -> Self:
        """These replace any override of the same key. Text is in Hydra's grammar already."""
        spelt = {self.spelling_of(key): value for key, value in values.items()}
        return self.without(values).adding(*as_overrides(entries_last(spelt)))


def _is_override(word: str) -> bool:
    """The path of a script may look like one, as `runs/lr=0.1/train.py` does."""
    if not _OVERRIDE.match(word):
        return False
    try:
        return not Path(word).is_file()
    except OSError:
        return True  # it is too long for a path


@lru_cache(maxsize=256)
def _parsed(override: str) -> Override | None:
    """None if our Hydra cannot read it. The app's own will then say what it makes of it."""
    try:
        return OverridesParser.create().parse_override(override)
    except HydraException:
        return None
