"""The floor is the lowest score that a winner may have. Nothing else compares a score with it."""

from dataclasses import dataclass
from typing import Any

FLOOR_CONSTRAINT = "accuracy floor"  # its name in a study, whatever the score
# Accuracies are ratios of counts, so a trial can sit exactly on the floor.
# Rounding must not drop it.
_ROUNDING = 1e-9
_PENALTY = 10  # a point of score below the floor costs 0.1 of gap


@dataclass(frozen=True)
class Floor:
    """Its methods take one score or an array of them."""

    level: float | None = None  # None until a trial has a score; everything clears it then

    def shortfall(self, score: Any) -> Any:
        """Positive below the floor."""
        if self.level is None:
            return 0 * score  # of the score's shape, and NaN where that is
        return self.level - _ROUNDING - score

    def excludes(self, score: Any) -> Any:
        return self.shortfall(score) > 0

    def guarded_gap(self, gap: float, score: float, reference_gap: float | None) -> float:
        """One number for samplers that know no constraints.

        Below the floor it is worse than the reference's gap, however small the trial's own.
        """
        if not self.excludes(score):
            return gap
        if reference_gap is not None:
            gap = max(gap, reference_gap)
        return gap + _PENALTY * self.shortfall(score)
