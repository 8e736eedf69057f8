"""What is swept: settings to search, seeds to average over, conditions to compare."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from dropsweep.core.distributions import extremes, nearest, size
from dropsweep.core.setting import Condition, Point
from dropsweep.core.sites import Site
from dropsweep.core.values import canonical, is_number


def combinations(choices: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    """Every way to take one choice for each key."""
    for values in product(*choices.values()):
        yield dict(zip(choices, values, strict=True))


@dataclass(frozen=True)
class Space:
    distributions: dict[str, BaseDistribution]  # by searched key
    site_keys: list[str]  # those of the searched keys that are dropout rates
    seeds: list[int]  # every point is trained on each
    conditions: list[Condition] = field(default_factory=lambda: [Condition()])
    grid: list[Point] | None = None  # None if a sampler chooses the points

    @cached_property
    def sites(self) -> list[Site]:
        """The searched sites, each with its range."""
        sites = []
        for key in self.site_keys:
            rates = extremes(self.distributions[key])
            sites.append(Site(key, low=min(rates), high=max(rates)))
        return sites

    @property
    def has_only_sites(self) -> bool:
        return bool(self.site_keys) and set(self.distributions) == set(self.site_keys)

    @property
    def trials_a_point(self) -> int:
        return len(self.seeds) * len(self.conditions)

    def point_of(self, values: Mapping[str, Any]) -> Point:
        """The searched keys of a setting, each with the type that its distribution gives it."""
        typed = {}
        for key, distribution in self.distributions.items():
            typed[key] = _as_drawn_from(distribution, values[key])
        return Point(typed)

    def n_points(self) -> float:
        """The number of distinct points; infinite if a key is continuous."""
        if self.grid is not None:
            return len(self.grid)
        return math.prod(size(distribution) for distribution in self.distributions.values())

    def ranges(self) -> dict[str, list[float]]:
        """The ends of each numeric key that has more than two values."""
        ranges = {}
        for key, distribution in self.distributions.items():
            values = extremes(distribution)
            if size(distribution) > 2 and all(is_number(value) for value in values):
                ranges[key] = [min(values), max(values)]
        return ranges


def _as_drawn_from(distribution: BaseDistribution, value: Any) -> Any:
    """A table gives back text or floats, whatever was written to it."""
    if isinstance(distribution, CategoricalDistribution):
        choice = nearest(distribution, value)
        # The config's own value is trained too, and need not be among the choices.
        return choice if canonical(choice) == canonical(value) else value
    number = float(canonical(value))
    return int(number) if isinstance(distribution, IntDistribution) else number
