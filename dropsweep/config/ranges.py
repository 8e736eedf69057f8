"""From the sweeps in overrides to distributions, in the grammar of hydra-optuna-sweeper."""

from collections.abc import Iterable
from dataclasses import dataclass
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

from dropsweep.core.setting import is_condition, is_setting
from dropsweep.core.values import canonical, is_number
from dropsweep.errors import DropsweepError

MAX_TRIALS = 100_000
_NEVER_SWEPT = ("data.root", "data.max_gib", "trainer")


@dataclass(frozen=True)
class ParsedOverrides:
    fixed: list[str]  # as typed
    swept: dict[str, Override]  # by key, without any "+"


def parse(overrides: list[str], config_loader: Any) -> ParsedOverrides:
    """A later override of a key replaces an earlier one."""
    parsed = OverridesParser.create(config_loader=config_loader).parse_overrides(overrides)
    latest = {override.key_or_group: override for override in parsed}

    swept = {}
    for key, override in latest.items():
        if override.is_sweep_override():
            _require_sweepable(override.get_key_element().lstrip("+"))
            swept[key] = override

    fixed = []
    for override in parsed:
        if override.key_or_group not in swept and not override.is_sweep_override():
            fixed.append(str(override.input_line))
    return ParsedOverrides(fixed, swept)


def _require_sweepable(key: str) -> None:
    changes_training = key == "seed" or is_condition(key) or is_setting(key)
    if key in _NEVER_SWEPT or not changes_training:
        raise DropsweepError(
            f"{key} cannot be swept: it is not a setting of the model or its training. "
            "Sweep model.*, optimizer.*, trainer.*, epochs, seed or data.*, "
            "or run a sweep for each value."
        )


def choices_of(override: Override) -> list[Any]:
    """Hydra's own expansion of a discrete sweep, without repeats."""
    if not override.is_discrete_sweep():
        raise DropsweepError(
            f"{override.input_line}: {override.key_or_group} needs a list of values here, such as "
            "0.1,0.2 or range(0,0.5,0.1). Only a searched setting takes an interval, and not in a "
            "grid."
        )
    expansion = override.sweep_iterator(transformer=Transformer.encode)
    values = list(islice(expansion, MAX_TRIALS + 1))
    if not 0 < len(values) <= MAX_TRIALS:
        raise DropsweepError(
            f"{override.input_line} must have from 1 to {MAX_TRIALS:,} values. Or use an interval."
        )
    by_meaning = {canonical(value): value for value in values}
    return list(by_meaning.values())


def first_value(override: Override) -> Any:
    """One value of a sweep, to compose a config with before its distribution is known."""
    if not override.is_interval_sweep():
        return categorical(choices_of(override)).choices[0]
    interval: Any = override.value()
    # A key of whole numbers would refuse 1.0.
    return interval.start if interval.start % 1 else int(interval.start)


def categorical(values: Iterable[Any]) -> CategoricalDistribution:
    """Sorted, so that the order in which they were listed changes nothing."""
    numbers = []
    texts = []
    for value in values:
        if isinstance(canonical(value), str):
            texts.append(value)
        else:
            numbers.append(value)
    return CategoricalDistribution(sorted(numbers, key=canonical) + sorted(texts, key=canonical))


def distribution_of(override: Override, current: Any, is_grid: bool) -> BaseDistribution:
    """`current` is the value that the key has in the config."""
    if is_grid or override.is_choice_sweep():
        return categorical(choices_of(override))
    if override.is_interval_sweep():
        return _distribution_of_interval(override, current)
    return _distribution_of_range(override)


def _distribution_of_range(override: Override) -> BaseDistribution:
    values = choices_of(override)
    sweep: Any = override.value()
    if sweep.shuffle or sweep.transformers:
        return categorical(values)
    step = abs(sweep.step)
    if all(type(value) is int for value in values):
        return IntDistribution(min(values), max(values), step=step)
    return FloatDistribution(min(values), max(values), step=float(step))


def _distribution_of_interval(override: Override, current: Any) -> BaseDistribution:
    """It follows the type of its key, so that interval(0,1) on a rate draws floats."""
    sweep: Any = override.value()
    is_log = "log" in sweep.tags
    if is_number(current):
        is_whole = type(current) is int
    else:
        is_whole = type(sweep.start) is int and type(sweep.end) is int

    if is_whole and (sweep.start % 1 or sweep.end % 1):
        raise DropsweepError(f"{override.input_line}: {override.key_or_group} takes whole numbers.")
    try:
        if is_whole:
            return IntDistribution(int(sweep.start), int(sweep.end), log=is_log)
        return FloatDistribution(sweep.start, sweep.end, log=is_log)
    except ValueError as error:
        raise DropsweepError(f"{override.input_line}: {error}") from error
