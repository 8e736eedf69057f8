"""How much better one model is than another, and how far luck could have moved that."""

import math
from dataclasses import dataclass
from typing import Self

from dropsweep.verdict.intervals import USUAL_LEVELS, Change, Interval, Levels

_LARGEST_EXPONENT = 700


@dataclass(frozen=True)
class Gain:
    """Positive is better, be it a lower loss or a higher score."""

    change: Change  # of the logarithm, if it is a share
    is_share: bool  # of the other model's loss
    sign: int  # of a change for the better

    @classmethod
    def in_score(cls, change: Change) -> Self:
        return cls(change, is_share=False, sign=1)

    @classmethod
    def in_loss(cls, change: Change) -> Self:
        """For a loss that is not positive, of which there can be no share."""
        return cls(change, is_share=False, sign=-1)

    @classmethod
    def of_log_loss(cls, change: Change) -> Self:
        return cls(change, is_share=True, sign=-1)

    @property
    def size(self) -> float:
        return self._size_of(self.change.mean)

    def interval(self, levels: Levels = USUAL_LEVELS) -> Interval:
        ends = [self._size_of(end) for end in self.change.interval(levels)]
        return Interval(min(ends), max(ends))

    def _size_of(self, change: float) -> float:
        if self.is_share:
            # Two seeds can give an interval so wide that its exponential would overflow.
            return -math.expm1(min(change, _LARGEST_EXPONENT))
        return self.sign * change
