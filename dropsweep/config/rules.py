"""Conditions on a key's value, each with the words that say what was expected."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dropsweep.core.values import is_number


@dataclass(frozen=True)
class Rule:
    holds: Callable[[Any], bool]
    expectation: str  # Completes the sentence "KEY must be ...".


def one_of(*choices: str) -> Rule:
    listed = ", ".join(choices)
    return Rule(lambda value: value in choices, f"one of {listed}")


def _is_list_of_widths(value: Any) -> bool:
    if not isinstance(value, list) or not value:
        return False
    # `isinstance` would let `true` pass as a width.
    return all(type(width) is int and width > 0 for width in value)


RATE = Rule(lambda value: is_number(value) and 0 <= value <= 1, "between 0 and 1")
SHARE = Rule(lambda value: 0 < value < 1, "above 0 and below 1")
BELOW_ONE = Rule(lambda value: 0 <= value < 1, "at least 0 and below 1")
POSITIVE = Rule(lambda value: 0 < value < math.inf, "greater than 0")
NOT_NEGATIVE = Rule(lambda value: 0 <= value < math.inf, "0 or more")
WIDTHS = Rule(_is_list_of_widths, "a list of positive widths, such as [256,256]")
