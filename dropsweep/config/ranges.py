"""From the sweeps in overrides to distributions, in the grammar of hydra-optuna-sweeper."""

from itertools import islice
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Transformer
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from dropsweep.core.columns import column_of, is_condition, is_setting
from dropsweep.core.values import canonical, is_number
from dropsweep.errors import DropsweepError

MAX_TRIALS = 100_000


def parse(overrides: list[str], config_loader: Any) -> tuple[list[str], dict[str, Override]]:
    """The fixed overrides, and the swept ones by key. A later override of a key replaces an earlier one."""
    parsed = OverridesParser.create(config_loader=config_loader).parse_overrides(overrides)
    last = {override.key_or_group: override for override in parsed}
    swept = {
        override.get_key_element(): override
        for override in last.values()
        if override.is_sweep_override()
    }
    for key in swept:
        require_sweepable(column_of(key))
    sweeps = {override.key_or_group for override in swept.values()}
    fixed = [
        str(each.input_line)
        for each in parsed
        if each.key_or_group not in sweeps and not each.is_sweep_override()
    ]
    return fixed, swept


def require_sweepable(key: str) -> None:
    if key in ("data.root", "data.max_gib", "trainer") or not (
        key == "seed" or is_condition(key) or is_setting(key)
    ):
        raise DropsweepError(
            f"{key} cannot be swept: it is not a setting of the model or its training. "
            "Sweep model.*, optimizer.*, trainer.*, epochs, seed or data.*, or run a sweep for each value."
        )


def choices_of(override: Override) -> list[Any]:
    """Hydra's own expansion of a discrete sweep, without repeats."""
    if not override.is_discrete_sweep():
        raise DropsweepError(
            f"{override.input_line}: {override.key_or_group} needs a list of values here, such as 0.1,0.2 or "
            "range(0,0.5,0.1). Only a searched setting takes an interval, and not in a grid."
        )
    values = list(islice(override.sweep_iterator(transformer=Transformer.encode), MAX_TRIALS + 1))
    if not 0 < len(values) <= MAX_TRIALS:
        raise DropsweepError(
            f"{override.input_line} must have from 1 to {MAX_TRIALS:,} values. Or use an interval."
        )
    return list({canonical(value): value for value in values}.values())


def categorical(values: Any) -> CategoricalDistribution:
    """Sorted, so that the order in which they were listed changes nothing."""
    return CategoricalDistribution(
        sorted(values, key=lambda value: (isinstance(canonical(value), str), canonical(value)))
    )


def distribution_of(override: Override, current: Any, is_grid: bool) -> BaseDistribution:
    """An interval follows the type of the key's `current` value."""
    sweep: Any = override.value()
    if is_grid or not override.is_interval_sweep():
        values = choices_of(override)
        if is_grid or override.is_choice_sweep() or sweep.shuffle or sweep.transformers:
            return categorical(values)
        if all(type(value) is int for value in values):
            return IntDistribution(min(values), max(values), step=abs(sweep.step))
        return FloatDistribution(min(values), max(values), step=float(abs(sweep.step)))
    low, high, log = sweep.start, sweep.end, "log" in sweep.tags
    is_whole = type(current) is int if is_number(current) else type(low) is type(high) is int
    if is_whole and (low % 1 or high % 1):
        raise DropsweepError(f"{override.input_line}: {override.key_or_group} takes whole numbers.")
    try:
        return (
            IntDistribution(int(low), int(high), log=log)
            if is_whole
            else FloatDistribution(low, high, log=log)
        )
    except ValueError as error:
        raise DropsweepError(f"{override.input_line}: {error}") from error
