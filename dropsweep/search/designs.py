"""Points that are chosen before any result is in."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution

from dropsweep.core.distributions import at_share, extremes, is_plain_interval, size
from dropsweep.core.setting import Point
from dropsweep.core.space import Space, combinations

# Shares of two rates' ranges: a Latin square that brackets where the score gives way.
_OPENING_PAIRS = [(0.4, 0.6), (0.6, 0.2), (0.2, 0.4), (0.8, 0.8)]
# Shares of a range.
_HEAVY = 0.45
_LIGHT = 0.08
_PROBE_SHARES = (0.35, 0.15, 0.0, 1.0)
_SMALLEST_PROBE = 0.05  # a rate that moves by less may well show no effect
_ALL_COMBINATIONS_UP_TO = 8
_SPREAD_POINTS = 6
_BLIND_DRAWS = 1000
_LIGHTEST = 0.05  # as a share of the highest rate searched


def opening_design(space: Space) -> list[Point]:
    """Rates for the sites that are searched over a plain interval. A sampler fills in the rest."""
    keys = [key for key in space.site_keys if is_plain_interval(space.distributions[key])]
    if not keys:
        return []
    scale = min(1, math.sqrt(2 / len(keys)))  # rates add up, so many sites get lighter ones

    points = []
    for row in range(len(_OPENING_PAIRS)):
        rates = {}
        for index, key in enumerate(keys):
            # The sites go in twos, and each two take the square's rows one later than the last.
            couple, side = divmod(index, 2)
            pair = _OPENING_PAIRS[(row + couple) % len(_OPENING_PAIRS)]
            rates[key] = at_share(space.distributions[key], scale * pair[side])
        points.append(Point(rates))
    return points


def each_site_heavy(space: Space) -> list[Point]:
    """Sites differ much in what they gain and cost, and the best rates often lean on one."""
    n_sites = len(space.site_keys)
    light_shares = [_LIGHT * 4 * step / n_sites**2 for step in range(1, n_sites)]
    shares = [_HEAVY, *light_shares]

    points = []
    for heavy_index in range(n_sites):
        # Turning the shares round by one for each point makes a Latin square.
        rates = {}
        for index, key in enumerate(space.site_keys):
            rates[key] = at_share(space.distributions[key], shares[index - heavy_index])
        points.append(Point(rates))
    return points


def one_site_at_a_time(space: Space, start: Point) -> list[Point]:
    """`start` with each site moved in turn, which shows up a rate that does nothing."""
    points = []
    for key in space.site_keys:
        points.append(start | {key: _another_rate(space.distributions[key], start[key])})
    return points


def _another_rate(distribution: BaseDistribution, rate: float) -> float:
    for share in _PROBE_SHARES:
        other = at_share(distribution, share)
        if abs(other - rate) > _SMALLEST_PROBE:
            return other
    return rate


def reference_points(space: Space, base: Point) -> list[Point]:
    """`base` with the values of the other keys under which to try no dropout, its own first."""
    others = {}
    for key, distribution in space.distributions.items():
        if key not in space.site_keys:
            others[key] = distribution

    n_combinations = math.prod(size(distribution) for distribution in others.values())
    if space.grid is not None:
        spread = combinations({key: extremes(each) for key, each in others.items()})
    elif n_combinations <= _ALL_COMBINATIONS_UP_TO:
        spread = combinations({key: _every_value(each) for key, each in others.items()})
    else:
        spread = _latin_hypercube(others)
    points = [base, *(base | values for values in spread)]
    return list(dict.fromkeys(points))


def _every_value(distribution: BaseDistribution) -> list[Any]:
    count = int(size(distribution))
    last = max(1, count - 1)
    return [at_share(distribution, index / last) for index in range(count)]


def _latin_hypercube(distributions: dict[str, BaseDistribution]) -> Iterator[dict[str, Any]]:
    """A few points, over which each key visits every part of its range."""
    random = np.random.RandomState(0)
    shares = {}
    for key in sorted(distributions):
        shares[key] = (random.permutation(_SPREAD_POINTS) + 0.5) / _SPREAD_POINTS
    for row in range(_SPREAD_POINTS):
        yield {key: at_share(each, shares[key][row]) for key, each in distributions.items()}


def random_rates(space: Space, random: np.random.Generator, count: int) -> np.ndarray:
    """A row of rates for each draw, with a column for each site."""
    lows = np.array([site.low for site in space.sites])
    highs = np.array([site.high for site in space.sites])
    # Rates add up, so with more sites the draws lean to light ones.
    shares = random.random((count, len(lows))) ** max(1, len(lows) / 2)
    # Some are pushed onto an edge, where the best rates often lie.
    shares = np.clip(1.2 * shares - 0.1, 0, 1)
    return lows + (highs - lows) * shares


def point_at(space: Space, rates: np.ndarray) -> Point:
    return Point(zip(space.site_keys, rates.tolist(), strict=True))


def has_dropout(space: Space, point: Point) -> bool:
    """Next to none is the reference's to try. It could differ from that only by luck."""
    return any(point[site.key] >= _LIGHTEST * site.high for site in space.sites)


def spread_points(space: Space, seed: int) -> Iterator[Point]:
    """Rates for the workers that are free before any result is in."""
    yield from opening_design(space)
    for rates in random_rates(space, np.random.default_rng(seed), _BLIND_DRAWS):
        yield point_at(space, rates)
