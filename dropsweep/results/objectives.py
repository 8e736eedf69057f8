"""What each objective optimises, and the numbers that a sampler follows for it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

PENALTY = 10  # a point of accuracy below the floor costs 0.1 of gap
_DIVERGED = {"gap": 100.0, "test_loss": 100.0, "test_acc": 0.0}


@dataclass(frozen=True)
class Objective:
    columns: tuple[str, ...]  # what a study optimises; the first ranks trials
    measure: str  # the first column's name in the confirmation
    has_floor: bool

    @property
    def directions(self) -> list[Any]:
        return ["maximize" if column == "test_acc" else "minimize" for column in self.columns]

    @property
    def ranking(self) -> tuple[str, int]:
        """The column that ranks trials, and the sign that makes smaller better."""
        return self.columns[0], 1 if self.directions[0] == "minimize" else -1

    def values(self, metrics: Mapping[str, Any] | None) -> list[float]:
        """`metrics` is None for a trial that diverged, which gets the worst values."""
        return [float((metrics or _DIVERGED)[column]) for column in self.columns]


OBJECTIVES = {
    "gap": Objective(("gap",), "gap", has_floor=True),
    "pareto": Objective(("gap", "test_acc"), "gap", has_floor=True),
    "test_loss": Objective(("test_loss",), "loss", has_floor=False),
    "accuracy": Objective(("test_acc",), "accuracy", has_floor=False),
}


def guarded_gap(gap: float, accuracy: float, floor: float, reference_gap: float) -> float:
    """The gap, or something worse than the reference's for a trial below the floor, however small its own."""
    if not accuracy < floor:
        return gap
    return (gap if math.isnan(reference_gap) else max(gap, reference_gap)) + PENALTY * (floor - accuracy)
