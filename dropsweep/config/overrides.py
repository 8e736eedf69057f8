"""Hydra's override grammar: reading the key of `key=value`, and writing values in it."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from dropsweep.core.values import as_text

# The keys under these roots are the parameters of a signature, which Hydra cannot know. So Hydra is
# told to accept any such key, and signatures.py checks it.
_OPEN_ROOTS = ("model.", "trainer.")
_ADD_OR_OVERRIDE = "++"

# Hydra reads a plain word as a string without quotes, unless it is a keyword.
_PLAIN_WORD = re.compile(r"[A-Za-z/][\w./-]*", re.ASCII)
_KEYWORDS = ("null", "true", "false", "inf", "nan")

# Both grammars take a backslash literally, except in a run that ends at something special. For
# Hydra that is a quote or the end of the text, and for OmegaConf it is `${`.
_QUOTE_OR_END = re.compile(r'(?P<backslashes>\\*)(?P<quote>"|\Z)')
_INTERPOLATION_START = re.compile(r"(?P<backslashes>\\*)\$\{")
_ESCAPED_INTERPOLATION_START = re.compile(r"(?P<backslashes>\\*)(?P=backslashes)\\\$\{")


def key_of(override: str) -> str:
    """`model.depth` for `+model.depth=3`, and for the bare key `+model.depth`."""
    marked_key, _, _ = override.partition("=")
    return marked_key.lstrip("+~")


def as_overrides(values: dict[str, Any]) -> list[str]:
    return [f"{key}={as_text(value)}" for key, value in values.items()]


def with_values(overrides: Iterable[str], values: dict[str, Any]) -> list[str]:
    """The overrides followed by `values`, which replace any override of the same key."""
    replaced = {key_of(key) for key in values}
    kept = [override for override in overrides if key_of(override) not in replaced]
    return kept + as_overrides(entries_last(values))


def entries_last(values: Mapping[str, Any]) -> dict[str, Any]:
    """In an order in which setting `model.rates` does not undo `model.rates.0`."""
    starts = tuple(f"{key_of(key)}." for key in values)
    keys = sorted(values, key=lambda key: key_of(key).startswith(starts))
    return {key: values[key] for key in keys}


def is_open_key(key: str) -> bool:
    """Whether the key may be missing from every YAML file, and be valid all the same."""
    return key.startswith(_OPEN_ROOTS)


def with_open_keys(override: str) -> str:
    """The override as Hydra has to see it: `++model.depth=3` for `model.depth=3`."""
    if is_open_key(override) and "=" in override:
        return _ADD_OR_OVERRIDE + override
    return override


def as_typed(override: str) -> str:
    """The override as the user typed it, before `with_open_keys`."""
    unmarked = override.removeprefix(_ADD_OR_OVERRIDE)
    return unmarked if is_open_key(unmarked) else override


def quoted(text: str, keeps_interpolations: bool = False) -> str:
    """The value of an override that Hydra reads as exactly this text, whatever it holds."""
    if _PLAIN_WORD.fullmatch(text) and text.lower() not in _KEYWORDS:
        return text
    inside = _QUOTE_OR_END.sub(_escape_quote, text if keeps_interpolations else escaped(text))
    return f'"{inside}"'


def _escape_quote(found: re.Match[str]) -> str:
    doubled = found["backslashes"] * 2
    if found["quote"]:
        return doubled + r"\""
    return doubled


def escaped(value: Any) -> Any:
    """Resolved values, made safe to resolve again: any `${` in them is only text."""
    doubled_and_escaped = r"\g<backslashes>\g<backslashes>\\${"
    return _replace_in_all_text(value, _INTERPOLATION_START, doubled_and_escaped)


def unescaped(value: Any) -> Any:
    """The values as they were before `escaped`."""
    return _replace_in_all_text(value, _ESCAPED_INTERPOLATION_START, r"\g<backslashes>${")


def _replace_in_all_text(value: Any, pattern: re.Pattern[str], replacement: str) -> Any:
    """Replace the pattern in every string, however deep in dicts and lists it lies."""
    if isinstance(value, str):
        return pattern.sub(replacement, value)
    if isinstance(value, list):
        return [_replace_in_all_text(item, pattern, replacement) for item in value]
    if isinstance(value, dict):
        return {
            key: _replace_in_all_text(item, pattern, replacement) for key, item in value.items()
        }
    return value
