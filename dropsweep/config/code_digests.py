"""Telling whether the files of a user's model or training function are still the same.

Its parts are often in files beside it, so the files that it imports count too.
"""

import ast
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from dropsweep.config import usercode
from dropsweep.system.libraries import is_in_library


def function_digest(target: str) -> str | None:
    """A hash of the function's file, and of those it imports from the same folder or package."""
    own_digest = usercode.source_digest(target)
    if own_digest is None:
        return None

    if usercode.stated_digest(target):
        # The stand-in for a notebook's function states a digest that covers all that it uses.
        return own_digest
    module_name = usercode.module_name_of(target)
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if not file:
        return own_digest
    return files_digest(Path(file), module_name, start=own_digest)


def imports_digest(targets: Iterable[str]) -> str | None:
    """A hash of all the user's files that the targets need. None if they need only libraries."""
    files: set[Path] = set()
    for target in targets:
        usercode.load(target)
        if not usercode.stated_digest(target):
            files |= _users_files_behind(target)
    if not files:
        return None
    # The files are in the order of their contents, as that of their paths may change with a move.
    contents = sorted(path.read_bytes() for path in files)
    return usercode.short_digest(b"\0".join(contents))


def _users_files_behind(target: str) -> set[Path]:
    """Loading `nets.small.Net` has run the files of `nets` and of `nets.small`."""
    files: set[Path] = set()
    module = usercode.module_name_of(target)
    while module:
        file = getattr(sys.modules.get(module), "__file__", None)
        if file and not is_in_library(file):
            files |= _files_needed_by(Path(file), module)
        module = usercode.module_name_of(module)
    return {path for path in files if not is_in_library(str(path))}


def files_digest(file: Path, module: str, start: str = "") -> str:
    """A hash of `start`, of the file of the named module, and of the user's files that it needs."""
    files = sorted(_files_needed_by(file, module))
    contents = [path.read_bytes() for path in files]
    return usercode.short_digest(b"\0".join([start.encode(), *contents]))


def files_of_script(file: Path) -> set[Path]:
    """A file that Python is told to run, and the files beside it that it needs."""
    return _files_needed_by(file, file.stem.replace(".", "_"))


def files_of_module(name: str, folder: Path) -> set[Path]:
    """Those that `python -m NAME` needs from this folder. None at all for an installed module."""
    if not all(part.isidentifier() for part in name.split(".")):
        return set()
    files: set[Path] = set()
    for file in _files_along(f"{name}.__main__", folder):
        module = ".".join(file.relative_to(folder).with_suffix("").parts)
        files |= _files_needed_by(file, module.removesuffix(".__init__"))
    return files


def _files_needed_by(file: Path, module: str) -> set[Path]:
    """The file itself, and the user's files that it imports, directly or through others."""
    root = _import_root(file, module)
    users_folder = root
    if root.name.endswith("-packages"):
        # The neighbours of an installed package are all the libraries, which are not the user's.
        package, _, _ = module.partition(".")
        users_folder = root / package

    found = {file}
    unread = [file]
    while unread:
        for path in _files_imported_by(unread.pop(), root):
            if path.is_relative_to(users_folder) and path not in found:
                found.add(path)
                unread.append(path)
    return found


def _import_root(file: Path, module: str) -> Path:
    """The folder that absolute imports start from: `src` for `src/nets/small.py`, `nets.small`."""
    depth = module.count(".")
    if file.stem == "__init__":
        depth += 1
    return file.parents[depth]


def _files_imported_by(file: Path, root: Path) -> Iterator[Path]:
    """They are read from the source, because an import inside a function has not happened yet."""
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        # The file is compiled code, or it is broken, which importing it will report.
        return

    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _files_along(alias.name, root)
        elif isinstance(node, ast.ImportFrom):
            yield from _files_of_from_import(node, file, root)


def _files_of_from_import(node: ast.ImportFrom, file: Path, root: Path) -> Iterator[Path]:
    """In `from a import b`, `b` may be a module too."""
    leading_dots = node.level
    folder = file.parents[leading_dots - 1] if leading_dots else root
    for alias in node.names:
        dotted_name = f"{node.module}.{alias.name}" if node.module else alias.name
        yield from _files_along(dotted_name, folder)


def _files_along(dotted_name: str, folder: Path) -> Iterator[Path]:
    """Importing `a.b` runs the file of `a`, and then that of `a.b`."""
    place = folder
    for part in dotted_name.split("."):
        place /= part
        for candidate in (place.with_suffix(".py"), place / "__init__.py"):
            if candidate.is_file():
                yield candidate
