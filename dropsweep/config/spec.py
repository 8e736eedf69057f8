"""What a command asks for, checked once: the `SweepSpec` that the engine runs. A single run sweeps nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from omegaconf import DictConfig

from dropsweep.config.composer import Composer
from dropsweep.config.overrides import key_of
from dropsweep.config.schema import Config
from dropsweep.config.sweeper_options import SweeperOptions
from dropsweep.core.space import Space, combinations, extremes
from dropsweep.core.trial import Point, Role


@dataclass(frozen=True)
class SweepSpec:
    composer: Composer
    space: Space
    config: (
        Config  # of the first condition, at `base`; the keys that steer a sweep are read from it
    )
    base: Point = field(
        default_factory=dict
    )  # each searched key as near to the config's value as its range allows
    own: Point = field(default_factory=dict)  # and that value itself
    options: SweeperOptions = field(default_factory=SweeperOptions)
    n_points: int = 0  # for each condition
    notes: list[str] = field(default_factory=list)
    _sites: dict[str, list[str]] = field(default_factory=dict)  # by the values of the other keys

    @property
    def n_trials(self) -> int:
        return self.n_points * len(self.space.seeds) * len(self.space.conditions)

    @property
    def starts_at_own_rates(self) -> bool:
        rates = [self.base[site] for site in self.space.sites]
        is_sampled = self.space.grid is None and self.config.sweep.name == "search"
        return is_sampled and any(rates) and rates == [self.own[site] for site in self.space.sites]

    @property
    def variants(self) -> list[Point]:
        """`base` under each choice of the searched groups."""
        groups = {
            key: extremes(each)
            for key, each in self.space.distributions.items()
            if self.composer.is_group(key)
        }
        return [self.base | choice for choice in combinations(groups)]

    def without_dropout(self, point: Point) -> Point:
        """The point with every site at 0, searched or not."""
        point = {key: value for key, value in point.items() if key not in self.space.sites}
        if str(point) not in self._sites:
            self._sites[str(point)] = list(
                self.composer.config(self.space.conditions[0] | self.base | point).sites
            )
        spelled = {key_of(key): key for key in self.space.sites}
        return {spelled.get(key, key): 0.0 for key in [*self._sites[str(point)], *spelled]} | point

    def point_in_role(self, role: Role, row: Mapping[str, Any]) -> Point:
        """The values that train a point of the winner rule again."""
        point = self.space.point_of(row)
        return self.without_dropout(point) if role in (Role.REFERENCE, Role.EARLY_STOP) else point


def spec_of_job(composed: DictConfig, hydra_config: Any) -> SweepSpec:
    composer = Composer.of_job(composed, hydra_config)
    config = composer.config({})
    return SweepSpec(composer, Space({}, [config.seed], [{}], None, []), config)
