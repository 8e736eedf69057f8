"""The floor is the lowest score that a winner may have. Nothing else compares a score with it."""

import math
from dataclasses import dataclass
from typing import Any

FLOOR_CONSTRAINT = "accuracy floor"  # its name in a study, whatever the score
# Accuracies are ratios of counts, so a trial can sit exactly on the floor; rounding must not drop it.
_ROUNDING = 1e-9
_PENALTY = 10  # a point of score below the floor costs 0.1 of gap


@dataclass(frozen=True)
class Floor:
    """Takes one score or a column of them."""

    level: float | None = None  # None until a trial has a score; everything clears it then

    def shortfall(self, score: Any) -> Any:
        """Positive below the floor."""
        return 0 * score if self.level is None else self.level - _ROUNDING - score

    def excludes(self, score: Any) -> Any:
        return self.shortfall(score) > 0

    def guarded_gap(self, gap: float, score: float, reference_gap: float) -> float:
        """One number for samplers that know no constraints: below the floor, worse than the reference's gap."""
        if not self.excludes(score):
            return gap
        return (
            gap if math.isnan(reference_gap) else max(gap, reference_gap)
        ) + _PENALTY * self.shortfall(score)
