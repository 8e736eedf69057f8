"""Points that are chosen before any result is in."""

import math
from collections.abc import Iterator

import numpy as np

from dropsweep.core.space import Space, at_share, combinations, extremes, is_plain_interval, size
from dropsweep.core.trial import Point
from dropsweep.core.values import canonical

# Shares of two rates' ranges: a Latin square that brackets where the score gives way.
_OPENING = [(0.4, 0.6), (0.6, 0.2), (0.2, 0.4), (0.8, 0.8)]
_ALL_COMBINATIONS_UP_TO = 8
_HEAVY, _LIGHT = 0.45, 0.08  # shares of a range
_SPREAD = 6
_BLIND_DRAWS = 1000


def opening_design(space: Space) -> list[Point]:
    """Values for the sites that are searched over a plain interval. The sampler fills in any other key."""
    sites = [site for site in space.sites if is_plain_interval(space.distributions[site])]
    weaker = min(1, math.sqrt(2 / len(sites))) if sites else 1  # rates add up
    return [
        {
            site: at_share(
                space.distributions[site],
                weaker * _OPENING[(row + index // 2) % len(_OPENING)][index % 2],
            )
            for index, site in enumerate(sites)
        }
        for row in range(len(_OPENING) if sites else 0)
    ]


def each_site_heavy(space: Space) -> list[Point]:
    """Sites differ much in what they gain and cost, and the best rates often lean on one of them."""
    count = len(space.sites)
    shares = [
        _HEAVY,
        *(_LIGHT * 4 * step / count**2 for step in range(1, count)),
    ]  # a Latin square's first row
    return [
        {
            site: at_share(space.distributions[site], shares[index - row])
            for index, site in enumerate(space.sites)
        }
        for row in range(count)
    ]


def one_site_at_a_time(space: Space, start: Point) -> list[Point]:
    """`start` with each site moved in turn, which shows up a rate that does nothing."""

    def moved(site: str) -> object:
        values = (at_share(space.distributions[site], share) for share in (0.35, 0.15, 0.0, 1.0))
        return next((value for value in values if abs(value - start[site]) > 0.05), start[site])

    return [start | {site: moved(site)} for site in space.sites]


def reference_settings(space: Space, base: Point) -> list[Point]:
    """The values of the searched keys other than sites under which to try no dropout."""
    others = {key: each for key, each in space.distributions.items() if key not in space.sites}
    first = {key: base[key] for key in others}
    if space.grid is not None:
        spread = combinations({key: extremes(each) for key, each in others.items()})
    elif math.prod(map(size, others.values())) <= _ALL_COMBINATIONS_UP_TO:
        counts = {key: int(size(each)) for key, each in others.items()}
        spread = combinations({
            key: [at_share(others[key], index / max(1, count - 1)) for index in range(count)]
            for key, count in counts.items()
        })  # fmt: skip
    else:
        random = np.random.RandomState(
            0
        )  # a Latin hypercube: each key visits every part of its range
        shares = {key: (random.permutation(_SPREAD) + 0.5) / _SPREAD for key in sorted(others)}
        spread = (
            {key: at_share(others[key], shares[key][row]) for key in others}
            for row in range(_SPREAD)
        )
    return list(
        {
            tuple(canonical(point[key]) for key in others): point for point in [first, *spread]
        }.values()
    )


def random_rates(space: Space, random: np.random.Generator, count: int) -> np.ndarray:
    """Rates add up, so with more sites the draws lean to light ones. Some lie on an edge, as the best often do."""
    low, high = np.array([extremes(each) for each in space.distributions.values()]).T
    shares = random.random((count, len(low))) ** max(1, len(low) / 2)
    return low + (high - low) * np.clip(1.2 * shares - 0.1, 0, 1)


def spread_points(space: Space, seed: int) -> Iterator[Point]:
    """Rates for the workers that are free before any result is in."""
    yield from opening_design(space)
    for rates in random_rates(space, np.random.default_rng(seed), _BLIND_DRAWS):
        yield dict(zip(space.distributions, rates.tolist(), strict=True))
