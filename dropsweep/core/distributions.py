"""Questions about the values that one searched key may take, which Optuna calls a distribution."""

import math
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from dropsweep.core.values import canonical, is_number


def is_plain_interval(distribution: BaseDistribution) -> bool:
    """Whether it has every number between two ends, on a linear scale."""
    if not isinstance(distribution, FloatDistribution):
        return False
    return not (distribution.step or distribution.log or distribution.single())


def extremes(distribution: Any) -> list[Any]:
    """The values that have to be valid for all to be: every choice, or a range's two ends."""
    if isinstance(distribution, CategoricalDistribution):
        return list(distribution.choices)
    return [distribution.low, distribution.high]


def size(distribution: Any) -> float:
    """How many values it has; infinite for an interval."""
    if isinstance(distribution, CategoricalDistribution):
        return len(distribution.choices)
    if distribution.single():
        return 1
    if not distribution.step:
        return math.inf
    return round((distribution.high - distribution.low) / distribution.step) + 1


def nearest(distribution: Any, value: Any) -> Any:
    """The value if the distribution has it. Else the nearest number, or the first choice."""
    if isinstance(distribution, CategoricalDistribution):
        meaning = canonical(value)
        for choice in distribution.choices:
            if canonical(choice) == meaning:
                return choice
        return distribution.choices[0]

    inside = distribution.low
    if is_number(value):
        inside = min(max(value, distribution.low), distribution.high)
    if not distribution.step:
        return float(inside)
    n_steps = round((inside - distribution.low) / distribution.step)
    # Rounded, or three steps of 0.1 would give 0.30000000000000004.
    return round(distribution.low + n_steps * distribution.step, 12)


def at_share(distribution: Any, share: float) -> Any:
    """The value that lies this share of the way through the distribution, to four digits."""
    if isinstance(distribution, CategoricalDistribution):
        choices = distribution.choices
        index = min(int(share * len(choices)), len(choices) - 1)
        return choices[index]

    low, high = extremes(distribution)
    if distribution.log:
        value = low * (high / low) ** share
    else:
        value = low + share * (high - low)
    return nearest(distribution, float(f"{value:.4g}"))
