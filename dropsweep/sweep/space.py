"""What a command asks to be swept: settings to search, seeds to average over, conditions to compare."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Transformer
from hydra_plugins.hydra_optuna_sweeper._impl import create_optuna_distribution_from_override
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from dropsweep.errors import DropsweepError
from dropsweep.jobs.invocation import as_text
from dropsweep.results.columns import column_of, is_condition, is_setting

MAX_TRIALS = 100_000
RATE_KEYS = ("model.dropout1", "model.dropout2")

Point = dict[str, Any]  # a value for each searched key
Key = tuple[Any, ...]


def canonical(value: Any) -> Any:
    """The same for a value and for its cell in a table, however either is spelled."""
    text = as_text(value)
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return text.lower() if text.lower() in ("true", "false") else text


def ran_under(row: Mapping[str, Any], values: Mapping[str, Any]) -> bool:
    """Whether a table's row has these values of a condition or a point."""
    return all(canonical(row.get(column_of(key))) == canonical(value) for key, value in values.items())


def choices_of(override: Override) -> list[Any]:
    """Hydra's own expansion of a discrete sweep, without repeats."""
    if not override.is_discrete_sweep():
        raise DropsweepError(
            f"{override.input_line}: {override.key_or_group} needs a list of values here, such as 0.1,0.2 or "
            "range(0,0.5,0.1). Only a searched setting takes an interval, and not in a grid."
        )
    values = list(islice(override.sweep_iterator(transformer=Transformer.encode), MAX_TRIALS + 1))
    if not 0 < len(values) <= MAX_TRIALS:
        raise DropsweepError(f"{override.input_line} must have from 1 to {MAX_TRIALS:,} values.")
    return list({canonical(value): value for value in values}.values())


def distribution_of(override: Override, current: Any, is_grid: bool) -> BaseDistribution:
    """The plugin's reading of a sweep, except that an interval follows the type of the key's `current` value."""
    if is_grid or override.is_choice_sweep():
        return CategoricalDistribution(choices_of(override))
    try:
        distribution = create_optuna_distribution_from_override(override)
    except ValueError as error:
        raise DropsweepError(f"{override.input_line}: {error}") from error
    if not override.is_interval_sweep():
        return distribution
    low, high, log = distribution.low, distribution.high, distribution.log
    if override.key_or_group in RATE_KEYS or isinstance(current, float):
        return FloatDistribution(low, high, log=log)
    if isinstance(current, int) and not isinstance(current, bool):
        if low % 1 or high % 1:
            raise DropsweepError(f"{override.input_line}: {override.key_or_group} takes whole numbers.")
        return IntDistribution(int(low), int(high), log=log)
    return distribution


def parse(overrides: list[str], config_loader: Any) -> tuple[list[str], dict[str, Override]]:
    """The fixed overrides, and the swept ones by key. A later override of a key replaces an earlier one."""
    parsed = OverridesParser.create(config_loader=config_loader).parse_overrides(overrides)
    last = {override.key_or_group: override for override in parsed}
    swept = {override.get_key_element(): override for override in last.values() if override.is_sweep_override()}
    for key in map(column_of, swept):
        if key in ("data.root", "data.max_gib") or not (key == "seed" or is_condition(key) or is_setting(key)):
            raise DropsweepError(
                f"{key} cannot be swept: it is not a setting of the model or its training. "
                "Sweep model.*, optimizer.*, epochs, seed or data.*, or run a sweep for each value."
            )
    sweeps = {override.key_or_group for override in swept.values()}
    fixed = [
        str(each.input_line) for each in parsed if each.key_or_group not in sweeps and not each.is_sweep_override()
    ]
    return fixed, swept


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
    """The value itself if the distribution has it; else its nearer end, or its first choice."""
    ends = extremes(distribution)
    if isinstance(distribution, CategoricalDistribution):
        return next((choice for choice in ends if canonical(choice) == canonical(value)), ends[0])
    return min(max(value, ends[0]), ends[1]) if isinstance(value, int | float) else ends[0]


@dataclass(frozen=True)
class Space:
    distributions: dict[str, BaseDistribution]
    seeds: list[int]
    conditions: list[dict[str, Any]]
    grid: list[Point] | None  # None if a sampler chooses the points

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

    def size(self) -> float:
        """The number of distinct points; infinite if a key is continuous."""
        return len(self.grid) if self.grid is not None else math.prod(map(_size, self.distributions.values()))

    def ranges(self) -> dict[str, list[float]]:
        """The ends of each numeric key that has more than two values."""
        ends = {name: extremes(each) for name, each in self.distributions.items() if _size(each) > 2}
        return {
            name: [min(values), max(values)]
            for name, values in ends.items()
            if all(type(value) in (int, float) for value in values)
        }


def _size(distribution: Any) -> float:
    if isinstance(distribution, CategoricalDistribution):
        return len(distribution.choices)
    if distribution.single():
        return 1
    return round((distribution.high - distribution.low) / distribution.step) + 1 if distribution.step else math.inf
