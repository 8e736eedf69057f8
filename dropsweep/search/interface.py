"""What the engine needs of a search, and the simplest one."""

from collections.abc import Collection
from dataclasses import dataclass
from statistics import fmean
from typing import Protocol, Self

from dropsweep.core.space import Key, Space
from dropsweep.core.trial import Point, Record, State
from dropsweep.core.winner import Decision


@dataclass(frozen=True)
class Outcome:
    """How a point did, over all its seeds."""

    state: State
    means: dict[str, float]  # NaN for what was not measured, such as a pruned trial's gap

    @classmethod
    def of(cls, records: list[Record]) -> Self:
        states = {record.state for record in records}
        worst = next(
            state
            for state in (State.DIVERGED, State.FAILED, State.PRUNED, State.COMPLETE)
            if state in states
        )
        return cls(worst, {
            name: fmean(float("nan") if (cell := record.row.get(name)) is None else cell for record in records)
            for name in ("gap", "test_loss", "test_score")
        })  # fmt: skip


class Search(Protocol):
    """`decision` is the winner rule on all the rows so far."""

    learns: bool  # from results, so that they are worth waiting for

    def propose(self, decision: Decision, tried: Collection[Key]) -> Point:
        """A point that is not among those `tried`, which may still be running. The caller makes sure there is one."""

    def observe(self, decision: Decision, point: Point, outcome: Outcome) -> None:
        """A point has ended. It may have been proposed by an earlier command, or by another machine."""


class GridSearch:
    learns = False

    def __init__(self, space: Space) -> None:
        self.space, self.untried = space, iter(space.grid or ())

    def propose(self, decision: Decision, tried: Collection[Key]) -> Point:
        return next(point for point in self.untried if self.space.key(point) not in tried)

    def observe(self, decision: Decision, point: Point, outcome: Outcome) -> None:
        pass
