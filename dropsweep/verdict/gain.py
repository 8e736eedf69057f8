"""How much better one model is than another, and how far luck could have moved that."""

import math
from dataclasses import dataclass, replace
from typing import Self

from dropsweep.verdict.intervals import LEVEL, Change, Interval, Levels

# With `confirm.seeds=auto`, the evidence is looked at after so many seeds. The fourth is worth a
# look of its own, as it about halves the seeds' margin.
LOOKS = (3, 4, 6, 12)
# The looks share their seeds, so together they miss only as often as this many separate ones.
_SEPARATE_LOOKS = 3.2
AMPLE_SEEDS = 6  # fewer may all have been lucky, or leave an interval needlessly wide
_LARGEST_EXPONENT = 700


def levels_for(strictness: int = 1) -> Levels:
    """For an interval that misses so many times less often than one in twenty.

    Each look is another chance of luck, but it only brings new seeds.
    """
    chance_of_missing = (1 - LEVEL) / strictness
    return Levels(
        of_seeds=1 - chance_of_missing / _SEPARATE_LOOKS, of_examples=1 - chance_of_missing
    )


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

    def interval(self, strictness: int = 1) -> Interval:
        """It holds at whichever look confirmation stops."""
        ends = [self._size_of(end) for end in self.change.interval(levels_for(strictness))]
        return Interval(min(ends), max(ends))

    def after_many_seeds(self, luck: float) -> Self:
        """What they would leave, if they moved it by `luck` of the seeds' standard errors."""
        move = self.sign * luck * math.sqrt(self.change.seed_variance)
        change = replace(self.change, candidate=self.change.candidate + move, seed_variance=0.0)
        return replace(self, change=change)

    def _size_of(self, change: float) -> float:
        if self.is_share:
            # Two seeds can give an interval so wide that its exponential would overflow.
            return -math.expm1(min(change, _LARGEST_EXPONENT))
        return self.sign * change
