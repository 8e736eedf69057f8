"""What a command asks for, checked once: the `SweepSpec` that the engine runs."""

import copy
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from omegaconf import DictConfig

from dropsweep.config.app_composer import composer_for
from dropsweep.config.composer import Composer
from dropsweep.config.invocation import typed_overrides
from dropsweep.config.overrides import as_overrides, key_of
from dropsweep.config.schema import Config
from dropsweep.config.sweeper_options import SweeperOptions
from dropsweep.core.distributions import extremes
from dropsweep.core.setting import BATCH_SIZE_KEY, Point
from dropsweep.core.space import Space, combinations
from dropsweep.core.values import is_number


@dataclass(frozen=True)
class SweepSpec:
    composer: Composer
    space: Space
    # Of the first condition, at `base`. The keys that steer a sweep are read from it.
    config: Config
    # Each searched key as near to the config's own value as its range allows.
    base: Point = field(default_factory=Point)
    own: Point = field(default_factory=Point)  # and that value itself
    options: SweeperOptions = field(default_factory=SweeperOptions)
    n_points: int = 0  # for each condition
    may_stop_early: bool = False  # short of `n_points`, once the answer has settled
    notes: list[str] = field(default_factory=list)  # for the user, when the sweep starts
    # Plans the same command with these keys as conditions. None unless it is our own sweep.
    plan_again: Callable[[Collection[str]], "SweepSpec"] | None = None

    def with_conditions(self, keys: Collection[str]) -> "SweepSpec":
        """A stored sweep keeps its conditions, even one whose key a new sweep would search."""
        if self.plan_again and any(key in self.space.distributions for key in keys):
            return self.plan_again(keys)
        return self

    def with_defaults(self, defaults: Mapping[str, Any]) -> "SweepSpec":
        """With these values for the keys that the command leaves alone."""
        named = {*map(key_of, self.composer.fixed), *self.space.conditions[0]}
        lacking = {key: value for key, value in defaults.items() if key not in named}
        if not lacking:
            return self
        composer = self.composer
        for override in as_overrides(lacking):
            composer = composer.also_fixing(override)
        config = composer.config({**self.space.conditions[0], **self.base})
        return replace(self, composer=composer, config=config)

    def sites_at_stake(self, config: Config) -> list[str]:
        """The sites that a verdict will speak of: those that are searched, or else those on."""
        is_single_job = self.plan_again is None
        if self.space.site_keys or is_single_job:
            return self.space.site_keys
        return [key for key, rate in config.sites.items() if rate]

    @property
    def largest_batch(self) -> Point:
        """The searched batch size that takes the most memory. Empty if none is searched."""
        distribution = self.space.distributions.get(BATCH_SIZE_KEY)
        if distribution is None:
            return Point()
        sizes = filter(is_number, extremes(distribution))
        return Point({BATCH_SIZE_KEY: max(sizes, default=None)})

    @property
    def n_trials(self) -> int:
        return self.n_points * self.space.trials_a_point

    @property
    def is_guided_by_results(self) -> bool:
        """Whether it is a search, and neither a grid nor random draws."""
        return self.space.grid is None and self.config.sweep.name == "search"

    @property
    def starts_at_own_rates(self) -> bool:
        """Whether the search's first point has the config's own rates."""
        if not self.is_guided_by_results:
            return False
        site_keys = self.space.site_keys
        has_dropout = any(self.base[key] for key in site_keys)
        are_searched = all(self.base[key] == self.own[key] for key in site_keys)
        return has_dropout and are_searched

    @property
    def variants(self) -> list[Point]:
        """`base` under each choice of the searched groups, such as `optimizer=sgd,adam`."""
        groups = {}
        for key, distribution in self.space.distributions.items():
            if self.composer.is_group(key):
                groups[key] = extremes(distribution)
        return [self.base | choice for choice in combinations(groups)]


def spec_of_job(composed: DictConfig, hydra_config: Any) -> SweepSpec:
    """A single run, or one job of a stock sweeper, is a spec that sweeps nothing."""
    composer = composer_for(
        composed,
        hydra_config,
        fixed=typed_overrides(hydra_config),
        compose=lambda overrides: copy.deepcopy(composed),
        spellings={},
    )
    config = composer.config({})
    space = Space(distributions={}, site_keys=[], seeds=[config.seed])
    return SweepSpec(composer, space, config)
