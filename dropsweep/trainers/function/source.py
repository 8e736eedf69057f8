"""Telling whether a training function's files are still the same. Its model is often in a file beside it."""

import ast
import hashlib
import sys
from collections.abc import Iterator
from pathlib import Path

from dropsweep.config import usercode


def code_digest(target: str) -> str | None:
    """A hash of the function's file, and of the files that it imports from the same folder or package."""
    own = usercode.source_digest(target)
    module = sys.modules.get(target.rpartition(".")[0])
    if (
        own is None
        or hasattr(module, "SOURCE_DIGEST")
        or not (file := getattr(module, "__file__", None))
    ):
        return own
    return files_digest(Path(file), target.rpartition(".")[0], own)


def files_digest(file: Path, module: str, start: str = "") -> str:
    root = file.parents[module.count(".") + (file.stem == "__init__")]
    # An installed package's neighbours are all the libraries.
    within = root / module.partition(".")[0] if root.name.endswith("-packages") else root
    found = [file]
    for each in found:
        found += {
            path
            for path in _imported(each, root)
            if path.is_relative_to(within) and path not in found
        }
    return hashlib.sha256(
        b"\0".join([start.encode(), *(path.read_bytes() for path in sorted(found))])
    ).hexdigest()[:16]


def _imported(file: Path, root: Path) -> Iterator[Path]:
    """Read from the source, as an import inside a function has not happened yet."""
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except (SyntaxError, ValueError):  # compiled, or broken: importing it will say so
        return
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, package = getattr(node, "level", 0), getattr(node, "module", None) or ""
            for alias in node.names:
                place = file.parents[level - 1] if level else root
                for part in f"{package}.{alias.name}".strip(".").split("."):
                    place /= part
                    yield from filter(
                        Path.is_file, (place.with_suffix(".py"), place / "__init__.py")
                    )
