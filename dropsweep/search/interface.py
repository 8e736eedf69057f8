"""What the planner needs of a search, and the simplest one."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Protocol

from dropsweep.core.decision import Decision
from dropsweep.core.setting import Point
from dropsweep.core.summary import Summary
from dropsweep.core.trial import State


@dataclass(frozen=True)
class SearchState:
    """All that a search is told. Points may come from earlier commands, or from other machines."""

    decision: Decision  # the winner rule on the rows so far
    outcomes: Mapping[Point, Summary]  # the points that have ended, in the order that they did
    running: Set[Point]

    @property
    def n_tried(self) -> int:
        return len(self.outcomes) + len(self.running)

    @property
    def n_failed(self) -> int:
        """Such points say nothing of their rates, unlike those that have diverged."""
        return sum(outcome.state == State.FAILED for outcome in self.outcomes.values())

    def has_tried(self, point: Point) -> bool:
        return point in self.outcomes or point in self.running


class Search(Protocol):
    learns: bool  # from results, so that they are worth waiting for

    def propose(self, state: SearchState) -> Point:
        """A point that has not been tried. The caller makes sure that there is one."""


class GridSearch:
    learns = False

    def __init__(self, grid: list[Point]) -> None:
        self._remaining = iter(grid)

    def propose(self, state: SearchState) -> Point:
        return next(point for point in self._remaining if not state.has_tried(point))
