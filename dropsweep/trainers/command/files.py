"""The user's files that a command depends on, as far as its words show them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from dropsweep.config.code_digests import files_of_module, files_of_script
from dropsweep.system.opened_files import OpenedFiles, file_digest, has_changed_since

_SCRIPT_SUFFIXES = (".py", ".sh", ".pl", ".rb", ".js", ".mjs", ".ts", ".lua", ".jl", ".R", ".awk")
_SIGNS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")


def code_files(words: Sequence[str], home: Path) -> frozenset[str]:
    """The program if it is the user's own, any script, and what a Python script imports."""
    program = home / words[0]
    files = set()
    if os.sep in words[0] and not _is_installed(program):
        files |= files_of_script(program) if _is_python_file(program) else {program}
    for earlier, word in pairwise(words):
        if earlier == "-m":
            files |= files_of_module(word, home)
        elif _is_python_file(home / word):
            files |= files_of_script(home / word)
        elif word.endswith(_SCRIPT_SUFFIXES):
            files.add(home / word)
    return frozenset(os.path.normpath(file) for file in files if _is_file(file))


@dataclass(frozen=True)
class Snapshot:
    """The digests of a command's files, from just before a trial."""

    code: dict[str, str]
    named: dict[str, str]  # the other files that its arguments name. Some may be its outputs

    @classmethod
    def take(cls, code: frozenset[str], words: Sequence[str], home: Path) -> "Snapshot":
        named = _named_files(words, home) - code
        return cls(
            code={path: file_digest(path) for path in code},
            named={path: file_digest(path) for path in named},
        )

    def opened(self, sweep_start: float, has_succeeded: bool) -> OpenedFiles:
        """A named file is an output if it has changed by the end of the first trial to name it."""
        if not has_succeeded:
            # It may not have got as far as writing its outputs.
            return OpenedFiles(dict(self.code))
        recent = {path for path in self.named if has_changed_since(path, sweep_start)}
        return OpenedFiles(self.code | self.named, recent)


def _named_files(words: Sequence[str], home: Path) -> set[str]:
    """A path is a word of its own, or follows the `=` of one."""
    files = set()
    for word in words[1:]:
        _, _, value = word.partition("=")
        for path in (home / word, home / value.strip("'\"")):
            if _is_file(path) and not _is_installed(path):
                files.add(os.path.normpath(path))
    return files


def _is_installed(program: Path) -> bool:
    """An interpreter may be upgraded, as a library may."""
    if str(program.parent) in os.get_exec_path():
        return True
    installation = program.parent.parent
    is_in_bin = program.parent.name == "bin"
    return is_in_bin and any((installation / name).exists() for name in _SIGNS_OF_AN_ENVIRONMENT)


def _is_python_file(path: Path) -> bool:
    return path.suffix == ".py" and _is_file(path)


def _is_file(path: Path) -> bool:
    """Unlike `Path.is_file`, this takes a word that is too long for a path."""
    return os.path.isfile(path)  # noqa: PTH113
