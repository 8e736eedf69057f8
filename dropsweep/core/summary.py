"""A setting is judged by its means over seeds."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from dropsweep.core.measures import Measure, Metrics, mean_of
from dropsweep.core.setting import Setting
from dropsweep.core.trial import Record, State

_WORST_FIRST = (State.DIVERGED, State.FAILED, State.PRUNED, State.COMPLETE)


@dataclass(frozen=True, eq=False)
class Summary:
    """The trials of one setting in one phase, taken together."""

    records: list[Record]

    @property
    def setting(self) -> Setting:
        return self.records[0].setting

    @cached_property
    def first(self) -> Record:
        """The trial by whose number the setting is known."""
        return min(self.records, key=lambda record: record.number)

    @cached_property
    def metrics(self) -> Metrics:
        return mean_of([record.metrics for record in self.records])

    @property
    def n_seeds(self) -> int:
        return len({record.seed for record in self.records})

    @property
    def state(self) -> State:
        """The worst that any of its trials ended in."""
        return min((record.state for record in self.records), key=_WORST_FIRST.index)

    def cost(self, measure: Measure) -> float:
        """For ranking: smaller is better, and what was not measured comes last."""
        if not self.metrics.has(measure):
            return math.inf
        return measure.sign * self.metrics[measure]


def summarise_settings(records: Iterable[Record]) -> list[Summary]:
    """A summary for each setting, in the order in which they were first tried."""
    by_setting: dict[Setting, list[Record]] = {}
    for record in records:
        by_setting.setdefault(record.setting, []).append(record)
    summaries = [Summary(runs) for runs in by_setting.values()]
    return sorted(summaries, key=lambda summary: summary.first.number)
