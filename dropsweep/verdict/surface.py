"""A smooth guess at each measure between the trials, over the searched keys."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from dropsweep.core.decision import Decision
from dropsweep.core.measures import TEST_SCORE, Measure
from dropsweep.core.setting import Setting
from dropsweep.core.summary import Summary
from dropsweep.core.trial import Phase, Record, State
from dropsweep.core.values import as_text
from dropsweep.verdict.fit import Fit, Guess
from dropsweep.verdict.keys import are_numbers, is_wide, searched_keys, values_of, varies
from dropsweep.verdict.noise import seed_noise

_MAX_SETTINGS = 100  # a fit takes time with the cube of their number
_MAX_HOPELESS = 50
_SPARE_SETTINGS = 3  # that a fit needs beyond one for each axis


class Surface:
    """Each measure is fitted when it is first asked for."""

    def __init__(self, decision: Decision) -> None:
        self.decision = decision
        self.axis_of = _axes_by_key(decision)  # for each searched key
        self.axes = list(dict.fromkeys(self.axis_of.values()))
        self.site_axes = [key for key in self.axes if key in decision.site_keys]
        self.summaries = _summaries_to_fit(decision, searched=list(self.axis_of))
        self._fits: dict[Measure, Fit] = {}

    @property
    def is_fitted(self) -> bool:
        if not self.axes:
            return False
        return len(self.summaries) >= len(self.axes) + _SPARE_SETTINGS

    def has(self, measure: Measure) -> bool:
        if not self.is_fitted:
            return False
        return all(math.isfinite(summary.metrics[measure]) for summary in self.summaries)

    def guess(self, measure: Measure, around: Setting, moved: Mapping[str, np.ndarray]) -> Guess:
        """Where some keys take the `moved` values, and the others stay as they are in `around`."""
        n_places = max(len(values) for values in moved.values())
        places: dict[str, Any] = {axis: [around.get(axis)] * n_places for axis in self.axes}
        for key, values in moved.items():
            places[self.axis_of[key]] = values
        if measure not in self._fits:
            self._fits[measure] = self._fit(measure)
        return self._fits[measure].guess(self._features(places))

    def _fit(self, measure: Measure) -> Fit:
        trials: list[Summary | Record] = list(self.summaries)
        values = [summary.metrics[measure] for summary in self.summaries]
        floor = self.decision.floor.level
        if measure == TEST_SCORE and floor is not None:
            # These have no final score, but they show where the floor runs.
            for record in _pruned_below_floor(self.decision)[:_MAX_HOPELESS]:
                trials.append(record)
                values.append(floor - self.decision.rule.tolerance)

        places = {axis: values_of(axis, trials) for axis in self.axes}
        return Fit(
            features=self._features(places),
            values=np.array(values),
            sign=measure.sign,
            seed_deviation=seed_noise(self.decision, measure).deviation,
        )

    def _features(self, places: Mapping[str, Any]) -> np.ndarray:
        """A row for each place, given its values by axis. Every feature has a range of about 1."""
        features = []
        for axis in self.axes:
            seen = values_of(axis, self.summaries)
            if are_numbers(seen):
                is_logarithmic = axis not in self.site_axes and is_wide(seen)
                features.append(_scaled(places[axis], seen, is_logarithmic))
            else:
                features += _indicators(places[axis], seen)
        return np.array(features, dtype=float).T


def _axes_by_key(decision: Decision) -> dict[str, str]:
    """Of keys that are tied to each other, the first stands for all. Any other is its own axis."""
    records = decision.records_in(Phase.SEARCH)
    first_with: dict[tuple[str, ...], str] = {}
    axis_of = {}
    for key in searched_keys(decision):
        values = tuple(map(as_text, values_of(key, records)))
        axis_of[key] = first_with.setdefault(values, key)
    return axis_of


def _summaries_to_fit(decision: Decision, searched: list[str]) -> list[Summary]:
    """The searched settings, and the reference if it differs from them only in searched keys."""
    summaries = decision.searched
    if len(summaries) > _MAX_SETTINGS:
        random = np.random.RandomState(0)
        chosen = random.choice(len(summaries), _MAX_SETTINGS, replace=False)
        summaries = [summaries[index] for index in chosen]

    reference = decision.reference
    if reference is None:
        return summaries
    with_reference = [*summaries, reference]
    for key in decision.keys:
        if key not in searched and varies(key, with_reference):
            return summaries
    return with_reference


def _pruned_below_floor(decision: Decision) -> list[Record]:
    pruned = [record for record in decision.records if record.state == State.PRUNED]
    return [record for record in pruned if decision.floor.excludes(record.metrics.test_score)]


def _scaled(values: Any, seen: list[float], is_logarithmic: bool) -> np.ndarray:
    """In units of the range of the values that were seen."""
    numbers = np.array(values, dtype=float)
    seen_numbers = np.array(seen, dtype=float)
    if is_logarithmic:
        numbers = np.log(numbers)
        seen_numbers = np.log(seen_numbers)
    width = np.ptp(seen_numbers)
    if width == 0:
        return numbers
    return numbers / width


def _indicators(values: Any, seen: list[Any]) -> list[np.ndarray]:
    """For each choice that was seen, which of the values are that choice."""
    texts = np.array([str(value) for value in values])
    choices = dict.fromkeys(map(str, seen))
    return [texts == choice for choice in choices]
