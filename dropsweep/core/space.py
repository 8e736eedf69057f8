"""What is swept: settings to search, seeds to average over, conditions to compare."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from dropsweep.core.columns import column_of
from dropsweep.core.trial import Point
from dropsweep.core.values import canonical, is_number

Key = tuple[Any, ...]  # a point, hashable and in one spelling
REFERENCE_SEEDS = 3


def reference_seeds(search_seeds: list[int]) -> list[int]:
    """The search's own seeds, topped up."""
    return [
        *search_seeds,
        *(max(search_seeds) + step for step in range(1, 1 + REFERENCE_SEEDS - len(search_seeds))),
    ]


def combinations(choices: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(choices, values, strict=True)) for values in product(*choices.values()))


def is_plain_interval(distribution: BaseDistribution) -> bool:
    return isinstance(distribution, FloatDistribution) and not (
        distribution.step or distribution.log or distribution.single()
    )


def extremes(distribution: Any) -> list[Any]:
    """The values that have to be valid for all to be."""
    if isinstance(distribution, CategoricalDistribution):
        return list(distribution.choices)
    return [distribution.low, distribution.high]


def nearest(distribution: Any, value: Any) -> Any:
    """The value itself if the distribution has it; else the nearest number that it has, or its first choice."""
    ends = extremes(distribution)
    if isinstance(distribution, CategoricalDistribution):
        return next((choice for choice in ends if canonical(choice) == canonical(value)), ends[0])
    inside = min(max(value, ends[0]), ends[1]) if is_number(value) else ends[0]
    if not distribution.step:
        return float(inside)
    return round(ends[0] + round((inside - ends[0]) / distribution.step) * distribution.step, 12)


def at_share(distribution: Any, share: float) -> Any:
    """The value that lies this share of the way through the distribution."""
    ends = extremes(distribution)
    if isinstance(distribution, CategoricalDistribution):
        return ends[min(int(share * len(ends)), len(ends) - 1)]
    low, high = ends
    value = low * (high / low) ** share if distribution.log else low + share * (high - low)
    return nearest(distribution, float(f"{value:.4g}"))


def size(distribution: Any) -> float:
    if isinstance(distribution, CategoricalDistribution):
        return len(distribution.choices)
    if distribution.single():
        return 1
    return (
        round((distribution.high - distribution.low) / distribution.step) + 1
        if distribution.step
        else math.inf
    )


@dataclass(frozen=True)
class Space:
    distributions: dict[str, BaseDistribution]
    seeds: list[int]
    conditions: list[dict[str, Any]]
    grid: list[Point] | None  # None if a sampler chooses the points
    sites: list[str]  # the searched keys that are dropout rates

    def key(self, point: Point) -> Key:
        return tuple(canonical(point[name]) for name in self.distributions)

    def point_of(self, row: Mapping[str, Any]) -> Point:
        point = {}
        for name, distribution in self.distributions.items():
            value = canonical(row[column_of(name)])
            if isinstance(distribution, CategoricalDistribution):
                value = nearest(distribution, value)
            point[name] = int(value) if isinstance(distribution, IntDistribution) else value
        return point

    def n_points(self) -> float:
        """The number of distinct points; infinite if a key is continuous."""
        return (
            len(self.grid)
            if self.grid is not None
            else math.prod(map(size, self.distributions.values()))
        )

    def ranges(self) -> dict[str, list[float]]:
        """The ends of each numeric key that has more than two values."""
        ends = {name: extremes(each) for name, each in self.distributions.items() if size(each) > 2}
        return {
            name: [min(values), max(values)]
            for name, values in ends.items()
            if all(type(value) in (int, float) for value in values)
        }
