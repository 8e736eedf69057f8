"""Conditions on a key's value, each with the words that say what was expected."""

import math
from collections.abc import Callable
from typing import Any

Rule = tuple[Callable[[Any], bool], str]


def one_of(*choices: str) -> Rule:
    return (lambda value: value in choices), f"one of {', '.join(choices)}"


RATE: Rule = (lambda value: isinstance(value, int | float) and 0 <= value <= 1), "between 0 and 1"
POSITIVE: Rule = (lambda value: 0 < value < math.inf), "greater than 0"
NOT_NEGATIVE: Rule = (lambda value: 0 <= value < math.inf), "0 or more"
BELOW_ONE: Rule = (lambda value: 0 <= value < 1), "at least 0 and below 1"
WIDTHS: Rule = ((lambda value: len(value) > 0 and min(value) > 0), "a list of positive widths, such as [256,256]")
