"""Hydra's override grammar: writing values in it, and accepting what the shell delivers."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from dropsweep.core.values import as_text

_PATHS = ("data.path", "data.test_path", "data.root", "hydra.sweep.dir", "hydra.run.dir")
_NAMES = ("data.target", "data.features", "data.group", "data.time")
_NAME_LISTS = ("data.drop", "data.categorical", "data.numeric", "data.keep")
_OPEN_ROOTS = ("model.", "trainer.")


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def as_overrides(values: dict[str, Any]) -> list[str]:
    return [f"{key}={as_text(value)}" for key, value in values.items()]


def with_values(overrides: Iterable[str], values: dict[str, Any]) -> list[str]:
    replaced = set(map(key_of, values))
    return [
        *(override for override in overrides if key_of(override) not in replaced),
        *as_overrides(values),
    ]


def _in_all_text(value: Any, pattern: str, replacement: str) -> Any:
    if isinstance(value, dict):
        return {key: _in_all_text(each, pattern, replacement) for key, each in value.items()}
    if isinstance(value, list):
        return [_in_all_text(each, pattern, replacement) for each in value]
    return re.sub(pattern, replacement, value) if isinstance(value, str) else value


def escaped(value: Any) -> Any:
    """Resolved values, made safe to resolve again: `${` in them is text."""
    return _in_all_text(value, r"(\\*)\$\{", r"\1\1\\${")


def unescaped(value: Any) -> Any:
    return _in_all_text(value, r"(\\*)\1\\\$\{", r"\1${")


def quoted(text: str) -> str:
    """Text as one string, whatever it holds."""
    if re.fullmatch(r"[A-Za-z/][\w./-]*", text, re.ASCII) and text.lower() not in (
        "null",
        "true",
        "false",
        "inf",
        "nan",
    ):
        return text
    return (
        '"'
        + re.sub(r'(\\*)("|\Z)', lambda found: 2 * found[1] + '\\"' * len(found[2]), escaped(text))
        + '"'
    )


def with_open_keys(override: str) -> str:
    """The keys of a model or a function are those of its signature, which Hydra cannot know: we check them."""
    return f"++{override}" if override.startswith(_OPEN_ROOTS) and "=" in override else override


def as_typed(override: str) -> str:
    return (
        override[2:] if override[:2] == "++" and override[2:].startswith(_OPEN_ROOTS) else override
    )


def with_text_quoted(override: str, is_sweep: bool) -> str:
    """A path or a column's name is taken as the shell delivered it, unless it is meant as Hydra's grammar."""
    key, _, value = override.partition("=")
    if key.lstrip("+") not in (*_PATHS, *_NAMES, *_NAME_LISTS) or value in ("", "null"):
        return override
    if key.startswith("hydra.") and value.startswith("~/"):  # Hydra would make a folder named ~
        return f"{key}={quoted(str(Path(value).expanduser()))}"
    try:
        parsed = OverridesParser.create().parse_override(override)
    except HydraException:
        parsed = None
    is_path = key.lstrip("+") in _PATHS and Path(value).expanduser().exists()
    if parsed and not is_path and re.search(r"""\$\{|\\|^\[? *["']|, *["']""", value):
        return override
    if key.lstrip("+") in _NAME_LISTS:
        names = (name.strip() for name in value.removeprefix("[").removesuffix("]").split(","))
        return (
            override
            if "],[" in value
            else f"{key}=[{','.join(quoted(name) for name in names if name)}]"
        )
    is_list = parsed and is_sweep and parsed.is_sweep_override() and not is_path
    return override if is_list else f"{key}={quoted(value)}"
