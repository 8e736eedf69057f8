"""What each objective optimises, and the numbers that a sampler follows for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

WORST = {
    "gap": 100.0,
    "test_loss": 100.0,
    "test_score": 0.0,
}  # what a sampler is told of a trial that diverged


@dataclass(frozen=True)
class Objective:
    name: str
    columns: tuple[str, ...]  # what a study optimises; the first ranks trials
    has_floor: bool

    @property
    def directions(self) -> list[Any]:
        return ["maximize" if column == "test_score" else "minimize" for column in self.columns]

    @property
    def is_guarded(self) -> bool:
        """Whether a search must be kept from going below the floor."""
        return self.has_floor and len(self.columns) == 1

    @property
    def ranking(self) -> tuple[str, int]:
        """The column that ranks trials, and the sign that makes smaller better."""
        return self.columns[0], 1 if self.directions[0] == "minimize" else -1

    @property
    def quality(self) -> tuple[str, int]:
        """Likewise for how good a model is, which the gap does not say."""
        return ("test_loss", 1) if self.has_floor else self.ranking

    def values(self, metrics: Mapping[str, Any]) -> list[float]:
        return [float(metrics[column]) for column in self.columns]


OBJECTIVES = {
    objective.name: objective
    for objective in (
        Objective("gap", ("gap",), has_floor=True),
        Objective("pareto", ("gap", "test_score"), has_floor=True),
        Objective("test_loss", ("test_loss",), has_floor=False),
        Objective("accuracy", ("test_score",), has_floor=False),
    )
}
