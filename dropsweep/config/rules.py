"""Conditions on a key's value, each with the words that say what was expected."""

import math
from collections.abc import Callable
from typing import Any

from dropsweep.core.values import is_number

Rule = tuple[Callable[[Any], bool], str]


def one_of(*choices: str) -> Rule:
    return (lambda value: value in choices), f"one of {', '.join(choices)}"


RATE: Rule = (lambda value: is_number(value) and 0 <= value <= 1), "between 0 and 1"
POSITIVE: Rule = (lambda value: 0 < value < math.inf), "greater than 0"
NOT_NEGATIVE: Rule = (lambda value: 0 <= value < math.inf), "0 or more"
BELOW_ONE: Rule = (lambda value: 0 <= value < 1), "at least 0 and below 1"
WIDTHS: Rule = (
    lambda value: (
        isinstance(value, list)
        and len(value) > 0
        and all(type(each) is int and each > 0 for each in value)
    ),
    "a list of positive widths, such as [256,256]",
)
