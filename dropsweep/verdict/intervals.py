"""The change between two settings that ran on the same seeds and examples, and how far luck could have moved it.

Seeds and examples are crossed, so each adds a variance of its own. They are taken from the two-way analysis of
variance, not by resampling: a bootstrap of five seeds is too narrow, and no resample holds an example that the
holdout lacks. benchmarks/interval_coverage.py measures the result.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

LEVEL = 0.95
_SMALLEST_LOSS = 1e-7  # float32 rounds a smaller cross-entropy to 0


def quantile(degrees: float, level: float = LEVEL) -> float:
    return float(stdtrit(degrees, (1 + level) / 2))


@dataclass(frozen=True)
class Runs:
    """One measure of one setting."""

    by_seed: np.ndarray
    by_example: np.ndarray | None = None  # seeds by examples


@dataclass(frozen=True)
class Change:
    """Candidate minus reference."""

    reference: float
    candidate: float
    seeds: int
    seed_variance: float  # of the mean, as is the next
    example_variance: float = 0.0
    units: float = 0.0  # how many independent examples there are in effect; 0 if none were stored
    shifts: tuple[float, ...] = ()  # how far each of a few surprising examples would move the mean

    @property
    def mean(self) -> float:
        return self.candidate - self.reference

    def margins(self, level: float = LEVEL, shift: float = 0.0) -> tuple[float, float]:
        """The half-widths due to seeds and to examples."""
        return (
            quantile(self.seeds - 1, level) * math.sqrt(self.seed_variance),
            quantile(max(1, self.units - 1), level) * math.sqrt(self.example_variance + shift**2),
        )

    def interval(self, level: float = LEVEL) -> tuple[float, float]:
        """Wide enough for the examples as they are, and with any one of the surprises added."""
        reaches = {shift: math.hypot(*self.margins(level, shift)) for shift in (0.0, *self.shifts)}
        ends = [
            self.mean + shift + side * reach for shift, reach in reaches.items() for side in (-1, 1)
        ]
        return min(ends), max(ends)


def loss_change(
    reference: Runs, candidate: Runs, groups: np.ndarray | None, cross_entropy: bool
) -> Change:
    """Also of the gap. A loss has a long tail, and a holdout that misses the tail looks more certain than it is."""
    if reference.by_example is None or candidate.by_example is None:
        return _change(reference, candidate, groups, ())
    differences = (candidate.by_example - reference.by_example).mean(0)
    surprises = [differences.min(), differences.max()]
    if cross_entropy:
        surprises = [_loss_if_wrong(candidate.by_example) - _loss_if_wrong(reference.by_example)]
    return _change(reference, candidate, groups, np.array(surprises) - differences.mean())


def _loss_if_wrong(losses: np.ndarray) -> float:
    """The mean cross-entropy if each label had been another: what a model's confidence costs when misplaced."""
    return float(-np.log(-np.expm1(-np.maximum(losses, _SMALLEST_LOSS))).mean())


def score_change(reference: Runs, candidate: Runs, groups: np.ndarray | None) -> Change:
    """Two models that agree on every example so far may differ on the next."""
    both = [runs.by_example for runs in (reference, candidate) if runs.by_example is not None]
    spread = max((float(values.std()) for values in both), default=0.0)
    return _change(reference, candidate, groups, (-spread, spread))


def _change(
    reference: Runs, candidate: Runs, groups: np.ndarray | None, surprises: Iterable[float]
) -> Change:
    seeds = len(reference.by_seed)
    means = float(reference.by_seed.mean()), float(candidate.by_seed.mean())
    seed_variance = float((candidate.by_seed - reference.by_seed).var(ddof=1)) / seeds
    if reference.by_example is None or candidate.by_example is None:
        return Change(*means, seeds, seed_variance)
    differences = candidate.by_example - reference.by_example
    count = differences.shape[1]
    members = np.arange(count) if groups is None else np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(members)
    units = count**2 / float(sizes @ sizes)  # Kish's effective number, as groups may differ in size
    shares = np.array([np.bincount(members, row - row.mean()) for row in differences]) / count
    correction = units / max(1, units - 1)
    example_variance = correction * float((shares.mean(0) ** 2).sum())
    in_both = (
        correction * float(shares.var(0, ddof=1).sum()) / seeds
    )  # what one seed does to one example
    shifts = tuple(float(surprise) / (units + 1) for surprise in surprises)
    return Change(*means, seeds, max(0.0, seed_variance - in_both), example_variance, units, shifts)
