"""The change between two settings, and how far luck could have moved it.

Both ran on the same seeds and were scored on the same examples. Seeds and examples are crossed,
so each adds a variance of its own. These are taken from the two-way analysis of variance, not by
resampling: a bootstrap of five seeds is too narrow, and no resample holds an example that the
holdout lacks. benchmarks/interval_coverage.py measures the result.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

LEVEL = 0.95
_SMALLEST_LOSS = 1e-7  # float32 rounds a smaller cross-entropy to 0


class Levels(NamedTuple):
    """How sure an interval has to be about each kind of luck."""

    of_seeds: float = LEVEL
    of_examples: float = LEVEL


USUAL_LEVELS = Levels()


def quantile(degrees: float, level: float = LEVEL) -> float:
    """How many standard errors a two-sided interval reaches, by Student's t."""
    return float(stdtrit(degrees, (1 + level) / 2))


@dataclass(frozen=True)
class Runs:
    """One measure of one setting."""

    by_seed: np.ndarray
    by_example: np.ndarray | None = None  # seeds by examples

    @classmethod
    def of_one(cls, by_example: np.ndarray) -> "Runs":
        row = by_example.astype(np.float64).reshape(1, -1)
        return cls(row.mean(axis=1), row)

    def divided_by(self, unit: float) -> "Runs":
        by_example = None if self.by_example is None else self.by_example / unit
        return Runs(self.by_seed / unit, by_example)


class Interval(NamedTuple):
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low * self.high > 0


class Margins(NamedTuple):
    """The half-widths that each kind of luck would give an interval on its own."""

    by_seeds: float
    by_examples: float


@dataclass(frozen=True)
class Change:
    """Candidate minus reference."""

    reference: float
    candidate: float
    n_seeds: int
    seed_variance: float  # of the mean, as is the next
    example_variance: float = 0.0
    units: float = 0.0  # how many independent examples there are in effect; 0 if none were stored
    shifts: tuple[float, ...] = ()  # how far each of a few surprising examples would move the mean

    @property
    def mean(self) -> float:
        return self.candidate - self.reference

    @property
    def covers_examples(self) -> bool:
        """Whether its interval allows for the luck of the examples, besides that of the seeds."""
        return self.units > 0

    def out_of_fold(self, n_folds: int) -> "Change":
        """With the luck of the examples as Nadeau and Bengio correct it. 0 folds change nothing.

        Each example has also trained the other folds' models, and helped to choose the candidate.
        """
        if not n_folds:
            return self
        inflation = 1 + n_folds / (n_folds - 1)
        return replace(self, example_variance=inflation * self.example_variance)

    def margins(self, levels: Levels = USUAL_LEVELS, shift: float = 0.0) -> Margins:
        seed_error = math.sqrt(self.seed_variance)
        example_error = math.sqrt(self.example_variance + shift**2)
        example_degrees = max(1, self.units - 1)
        return Margins(
            by_seeds=quantile(max(1, self.n_seeds - 1), levels.of_seeds) * seed_error,
            by_examples=quantile(example_degrees, levels.of_examples) * example_error,
        )

    def interval(self, levels: Levels = USUAL_LEVELS) -> Interval:
        """Wide enough for the examples as they are, and with any one of the surprises added."""
        ends = []
        for shift in (0.0, *self.shifts):
            margins = self.margins(levels, shift)
            reach = math.hypot(margins.by_seeds, margins.by_examples)
            centre = self.mean + shift
            ends += [centre - reach, centre + reach]
        return Interval(min(ends), max(ends))


def loss_change(
    reference: Runs, candidate: Runs, groups: np.ndarray | None, cross_entropy: bool
) -> Change:
    """The change in a loss, or in the gap."""
    return _loss_change_in(_Units(1.0, 1.0), reference, candidate, groups, cross_entropy)


def log_loss_change(
    reference: Runs, candidate: Runs, groups: np.ndarray | None, cross_entropy: bool
) -> Change | None:
    """The change in the logarithm of a loss. None unless both losses are positive.

    A share needs this, as the reference's loss is uncertain too. Luck moves the logarithm of a
    mean by about as much as it moves that mean in its own units.
    """
    units = _Units(float(reference.by_seed.mean()), float(candidate.by_seed.mean()))
    if min(units) <= 0:
        return None
    change = _loss_change_in(units, reference, candidate, groups, cross_entropy)
    return replace(change, reference=math.log(units.reference), candidate=math.log(units.candidate))


class _Units(NamedTuple):
    """By which each side's losses are divided."""

    reference: float
    candidate: float


def _loss_change_in(
    units: _Units, reference: Runs, candidate: Runs, groups: np.ndarray | None, cross_entropy: bool
) -> Change:
    """A loss has a long tail, and a holdout that misses the tail looks more certain than it is."""
    scaled_reference = reference.divided_by(units.reference)
    scaled_candidate = candidate.divided_by(units.candidate)
    if reference.by_example is None or candidate.by_example is None:
        return _change_over_seeds(scaled_reference, scaled_candidate)

    by_run = candidate.by_example / units.candidate - reference.by_example / units.reference
    differences = by_run.mean(axis=0)
    if cross_entropy:
        of_candidate = _loss_if_wrong(candidate.by_example) / units.candidate
        of_reference = _loss_if_wrong(reference.by_example) / units.reference
        extremes = [of_candidate - of_reference]
    else:
        extremes = [differences.min(), differences.max()]
    surprises = np.array(extremes) - differences.mean()
    return _change(scaled_reference, scaled_candidate, groups, surprises)


def _loss_if_wrong(losses: np.ndarray) -> float:
    """The mean cross-entropy if each label had been another: the cost of misplaced confidence."""
    losses = np.maximum(losses, _SMALLEST_LOSS)
    chances_of_other_labels = -np.expm1(-losses)
    return float(-np.log(chances_of_other_labels).mean())


def score_change(reference: Runs, candidate: Runs, groups: np.ndarray | None) -> Change:
    """Two models that agree on every example so far may differ on the next."""
    if reference.by_example is None or candidate.by_example is None:
        return _change_over_seeds(reference, candidate)

    spread = max(reference.by_example.std(), candidate.by_example.std())
    return _change(reference, candidate, groups, surprises=(-spread, spread))


def _change_over_seeds(reference: Runs, candidate: Runs) -> Change:
    """Its interval is the paired t interval."""
    differences = candidate.by_seed - reference.by_seed
    n_seeds = len(differences)
    return Change(
        reference=float(reference.by_seed.mean()),
        candidate=float(candidate.by_seed.mean()),
        n_seeds=n_seeds,
        seed_variance=float(_variance_over_seeds(differences)) / n_seeds,
    )


def _change(
    reference: Runs, candidate: Runs, groups: np.ndarray | None, surprises: Iterable[float]
) -> Change:
    """For runs with results by example. A surprise is how far one more might lie from the mean."""
    assert reference.by_example is not None and candidate.by_example is not None
    change = _change_over_seeds(reference, candidate)
    differences = candidate.by_example - reference.by_example
    _, n_examples = differences.shape
    group_of = _group_numbers(groups, n_examples)

    # This is Kish's effective number, as groups may differ in size.
    sizes = np.bincount(group_of)
    units = n_examples**2 / float(sizes @ sizes)

    # How far each group pulls each seed's mean, by seed and group.
    sums = [np.bincount(group_of, of_seed - of_seed.mean()) for of_seed in differences]
    pulls = np.array(sums) / n_examples
    correction = units / max(1, units - 1)
    example_variance = correction * float((pulls.mean(axis=0) ** 2).sum())

    # What one seed does to one example is in both variances, and must count only once. It stays
    # with the seeds: taken from a variance of so few, it would often leave them none by chance.
    interaction = correction * float(_variance_over_seeds(pulls).sum()) / change.n_seeds
    counted_twice = min(interaction, change.seed_variance, example_variance)
    shifts = tuple(float(surprise) / (units + 1) for surprise in surprises)
    return replace(
        change, example_variance=example_variance - counted_twice, units=units, shifts=shifts
    )


def _variance_over_seeds(values: np.ndarray) -> np.ndarray:
    """0 for a single run, whose interval is then about that very model."""
    return values.var(axis=0, ddof=min(1, len(values) - 1))


def _group_numbers(groups: np.ndarray | None, n_examples: int) -> np.ndarray:
    """Each example's group, counted from 0. Without groups, each example is one."""
    if groups is None:
        return np.arange(n_examples)
    _, numbers = np.unique(groups, return_inverse=True)
    return numbers
