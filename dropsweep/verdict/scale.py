"""A network's finished model beside its rivals, on the same examples."""

from dataclasses import dataclass
from typing import Self

from dropsweep.core.measures import FINISHED_HOLDOUT_LOSS
from dropsweep.core.rivals import Level, Rivals
from dropsweep.core.trial import Record


@dataclass(frozen=True)
class Scale:
    network: Level
    rivals: dict[str, Level]  # by name
    is_on_holdout: bool

    @classmethod
    def of(cls, record: Record, rivals: Rivals) -> Self | None:
        """None unless both have been scored."""
        if not rivals.models or not record.is_finished:
            return None
        metrics = record.metrics
        on_holdout = {rival.name: rival.holdout for rival in rivals.models if rival.holdout}
        if on_holdout and metrics.has(FINISHED_HOLDOUT_LOSS):
            network = Level(metrics.finished_holdout_loss, metrics.finished_holdout_score)
            return cls(network, on_holdout, is_on_holdout=True)
        network = Level(metrics.finished_test_loss, metrics.finished_test_score)
        on_test = {rival.name: rival.test for rival in rivals.models}
        return cls(network, on_test, is_on_holdout=False)

    @property
    def better_rival(self) -> str | None:
        """The one with the lowest loss, if that is lower than the network's."""
        best = min(self.rivals, key=lambda name: self.rivals[name].loss)
        return best if self.rivals[best].loss < self.network.loss else None
