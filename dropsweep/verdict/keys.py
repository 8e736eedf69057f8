"""Which keys tell a sweep's trials apart, and what kind of values they have."""

from collections.abc import Iterable, Sequence
from typing import Any

from dropsweep.core.decision import Decision
from dropsweep.core.summary import Summary
from dropsweep.core.trial import Phase, Record
from dropsweep.core.values import is_number

_WIDE_FACTOR = 20


def values_of(key: str, trials: Iterable[Record | Summary]) -> list[Any]:
    """None stands for a trial whose setting lacks the key, as when models are searched too."""
    return [trial.setting.get(key) for trial in trials]


def known_values_of(key: str, trials: Iterable[Record | Summary]) -> list[Any]:
    return [value for value in values_of(key, trials) if value is not None]


def varies(key: str, trials: Sequence[Record | Summary]) -> bool:
    if not trials:
        return False
    first_value = trials[0].setting.get(key)
    return any(trial.setting.get(key) != first_value for trial in trials)


def varied_keys(decision: Decision) -> list[str]:
    """The keys that tell one trial from another, sites first.

    A site that only the reference turns off is one. If all trials have the same setting, as in
    a single run, they are the sites that are on.
    """
    sites = sorted(decision.site_keys)
    others = [key for key in decision.keys if key not in sites]
    varied = [key for key in sites + others if varies(key, decision.records)]
    if varied:
        return varied
    return [key for key in sites if any(values_of(key, decision.records))]


def searched_keys(decision: Decision) -> list[str]:
    """Those of the varied keys in which the search's own trials differ."""
    records = decision.records_in(Phase.SEARCH)
    return [key for key in varied_keys(decision) if varies(key, records)]


def are_numbers(values: Iterable[Any]) -> bool:
    return all(is_number(value) for value in values)


def is_wide(numbers: Sequence[float]) -> bool:
    """Whether they span so large a factor that they are best read on a log scale."""
    lowest = min(numbers)
    return lowest > 0 and max(numbers) / lowest >= _WIDE_FACTOR
