"""Finding a program's results in what it has printed: after labels, or in a line of JSON."""

import json
import re
from pathlib import Path
from typing import Any

from dropsweep.system.printed import passages_from_the_end

_RESULT_NAME = re.compile(rb'"test_(?:loss|score)"')
# What may stand between a label and its number: as in `loss: 1`, `"loss"=1` or a table's row.
_GAP = r"""(?P<gap>(?:[ \t:="'|]|│|tensor\()*+)"""
_NUMBER = re.compile(
    r"""
    (?: (?P<part>\d+)/(?P<whole>0*[1-9]\d*) (?!,\d)
      | (?P<decimal>[+-]?(?:(?:\d+\.\d+|\.\d+)(?:e[+-]?\d+)?|\d+\.?e[+-]?\d+|nan|inf(?:inity)?))
      | (?P<integer>[+-]?\d+) (?!,\d)  # that comma may be a decimal mark
    )
    (?![\w/]|\.\d)
    (?P<percent>\ ?%)?
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
# The word that runs into a label, as "train" does in "train loss" and in "train/loss".
_WORD_BEFORE = re.compile(r"(?<![\w.])(?!(?:nan|inf)\b)[^\W\d]\w*[ /.-]\Z", re.IGNORECASE)
_CONTEXT = 40  # characters


class Unreadable(Exception):
    """Its message completes the sentence "The command ..."."""


def last_json(output: Path) -> dict[str, Any]:
    """From the last line that names a result. Whatever stands before its first brace is ignored."""
    for passage in passages_from_the_end(output):
        for line in reversed(passage.split(b"\n") if _RESULT_NAME.search(passage) else []):
            if _RESULT_NAME.search(line):
                return _json_in(line.decode(errors="replace"))
    raise Unreadable("printed no result")


def _json_in(line: str) -> dict[str, Any]:
    try:
        content, _end = json.JSONDecoder().raw_decode(line, line.index("{"))
    except (ValueError, RecursionError) as error:
        raise Unreadable("printed its last result in a line that is no whole JSON dict") from error
    return content


def number_after(label: str, output: Path) -> float:
    """The number after the last label. One within a longer word or a sentence does not count."""
    pattern = _pattern_of(label)
    for passage in passages_from_the_end(output):
        text = passage.decode(errors="replace")
        if label not in text:
            continue
        latest = None
        phrase = None
        for found in filter(_announces_a_value, pattern.finditer(text)):
            phrase = _same_phrase(phrase, found, label)
            latest = found
        if latest:
            return _number_at(latest, label)
    raise Unreadable(f"printed no number after '{label}'")


def _pattern_of(label: str) -> re.Pattern[str]:
    start = r"(?<!\w)" if re.match(r"\w", label) else ""
    end = r"(?!\w)" if re.search(r"\w\Z", label) else ""
    return re.compile(start + re.escape(label) + end + _GAP)


def _announces_a_value(found: re.Match[str]) -> bool:
    """Even one that we cannot read: an earlier epoch's number must not stand in for it."""
    following = found.string[found.end() : found.end() + 1]
    if following.isdigit() or _NUMBER.match(found.string, found.end()):
        return True
    has_sign = found.group().rstrip().endswith((":", "="))
    return has_sign and following not in ("", "\n")


def _same_phrase(earlier: str | None, found: re.Match[str], label: str) -> str | None:
    """The label with the word before it. Raises if that was another word earlier."""
    word = _WORD_BEFORE.search(found.string, max(0, found.start() - _CONTEXT), found.start())
    if word is None:
        return earlier
    phrase = word.group() + label
    if earlier not in (None, phrase):
        raise Unreadable(
            f"printed '{label}' both in '{earlier}' and in '{phrase}', so the label must say which"
        )
    return phrase


def _number_at(found: re.Match[str], label: str) -> float:
    number = _NUMBER.match(found.string, found.end())
    if number is None:
        following, _, _ = found.string[found.end() : found.end() + _CONTEXT].partition("\n")
        raise Unreadable(f"printed '{following}' after its last '{label}', and that is no number")
    if number["whole"]:
        return float(number["part"]) / float(number["whole"])
    value = float(number["decimal"] or number["integer"])
    return value / 100 if number["percent"] else value
