"""Taking paths and the names of columns as the shell delivers them.

The shell removes the quotes of `data.path="My Files (1)/a.csv"`, and Hydra cannot read what is
left. So we quote the values of such keys again before Hydra sees them.
"""

import re

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException

from dropsweep.config.overrides import quoted
from dropsweep.system.files import users_path

_PATH_KEYS = ("data.path", "data.test_path", "data.root", "hydra.sweep.dir", "hydra.run.dir")
_NAME_KEYS = ("data.target", "data.features", "data.group", "data.time")
_NAME_LIST_KEYS = ("data.drop", "data.categorical", "data.numeric", "data.keep")
_TEXT_KEYS = (*_PATH_KEYS, *_NAME_KEYS, *_NAME_LIST_KEYS)

_SIGN_OF_HYDRAS_GRAMMAR = re.compile(
    r"""
      \$\{            # an interpolation
    | \\              # an escaped character
    | ^\[?[ ]*["']    # a quote that opens the value, or the first item of a list
    | ,[ ]*["']       # a quote that opens a later item
    """,
    re.VERBOSE,
)


def with_text_quoted(override: str, is_sweep: bool) -> str:
    """The override with its path or names in quotes, unless it is meant as Hydra's grammar."""
    marked_key, _, value = override.partition("=")
    key = marked_key.lstrip("+")
    if key not in _TEXT_KEYS:
        return override
    if value in ("", "null"):
        return override

    if marked_key.startswith("hydra.") and value.startswith("~/"):
        # Hydra would make a folder named `~`.
        expanded = str(users_path(value))
        return f"{marked_key}={quoted(expanded)}"

    # The name of a file that exists is meant as it is, whatever characters it holds.
    is_existing_path = key in _PATH_KEYS and users_path(value).exists()
    if is_existing_path:
        return f"{marked_key}={quoted(value)}"

    parsed = _parsed_or_none(override)
    if parsed is not None and _SIGN_OF_HYDRAS_GRAMMAR.search(value):
        return override
    if key in _NAME_LIST_KEYS:
        return f"{marked_key}={_with_names_quoted(value)}"
    if is_sweep and parsed is not None and parsed.is_sweep_override():
        return override
    return f"{marked_key}={quoted(value)}"


def as_text_override(override: str) -> str:
    """For a key whose value is always plain text. One that is in quotes already stays as it is."""
    key, _, value = override.partition("=")
    parsed = _parsed_or_none(override)
    is_one_value = parsed is not None and not parsed.is_sweep_override()
    is_quoted = is_one_value and value.startswith(("'", '"'))
    if is_quoted or value == "null":
        return override
    return f"{key}={quoted(value)}"


def _parsed_or_none(override: str) -> Override | None:
    try:
        return OverridesParser.create().parse_override(override)
    except HydraException:
        return None


def _with_names_quoted(name_list: str) -> str:
    """`["size (m)",age]` for `[size (m), age]`. The brackets may be left out."""
    is_sweep_over_lists = "],[" in name_list
    if is_sweep_over_lists:
        return name_list
    inside = name_list.removeprefix("[").removesuffix("]")
    names = [name.strip() for name in inside.split(",")]
    items = ",".join(quoted(name) for name in names if name)
    return f"[{items}]"
