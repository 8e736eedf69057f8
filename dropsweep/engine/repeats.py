"""Noticing a user's own training that ignores its seed or a rate.

It gives the same numbers twice, so its sweep would mean nothing, and its intervals have no width.
"""

import math
from collections import Counter
from fractions import Fraction

from dropsweep.core.measures import TEST_LOSS, TEST_SCORE, TRAIN_LOSS, Measure
from dropsweep.core.setting import own_name
from dropsweep.core.sites import without_root
from dropsweep.core.trial import Phase, Record
from dropsweep.core.values import canonical
from dropsweep.errors import DropsweepError

WATCHED_TRIALS = 50  # the references and the probe of each site come first
COARSE_TIES = 10  # pairs of trials: as many as five equal ones make
_MEASURES = (TEST_LOSS, TRAIN_LOSS, TEST_SCORE)
_SEED = "seed"

Keys = tuple[str, ...]


class RepeatWatch:
    def __init__(self, site_keys: list[str], passes_seeds: bool = True) -> None:
        self._passes_seeds = passes_seeds
        self._site_keys = site_keys
        self._watched: list[Record] = []
        # These were seen to matter. So a later tie is chance, or two trainings that collapsed.
        self._effective_keys: set[str] = set()
        self._n_ties: Counter[Keys] = Counter()  # by the keys in which the two trials differ

    def check(self, record: Record) -> None:
        if not record.is_complete or record.phase == Phase.REPEAT:
            return
        tied = []
        for other in self._watched:
            changed = self._changed_keys(record, other)
            if _numbers(other) == _numbers(record):
                tied.append(other)
            elif len(changed) == 1:
                self._effective_keys.update(changed)

        for other in tied:
            self._judge_tie(record, other)
        if len(self._watched) < WATCHED_TRIALS:
            self._watched.append(record)

    def _judge_tie(self, record: Record, other: Record) -> None:
        changed = self._changed_keys(record, other)
        self._n_ties[changed] += 1
        if not changed or not self._effective_keys.isdisjoint(changed):
            return
        if _could_tie_by_chance(record) and self._n_ties[changed] < COARSE_TIES:
            return

        tie = f"Trials {other.number} and {record.number} gave identical results, though"
        if changed == (_SEED,):
            raise DropsweepError(
                f"{tie} their seeds differ: the training ignores its seed, or sets one of its own. "
                "Seed everything from the function's parameter `seed`, or the command's seed."
            )
        if set(changed) <= set(self._site_keys):
            name = without_root(changed[0])
            keys = ", ".join(map(own_name, changed))
            raise DropsweepError(
                f"{tie} they differ in {keys}: that has no effect on this training. "
                f"Use it there, or leave it out with 'sweep.fixed=[{name}]'."
            )

    def _changed_keys(self, record: Record, other: Record) -> Keys:
        changed = []
        if self._passes_seeds and record.seed != other.seed:
            changed.append(_SEED)
        for key, value in record.setting.items():
            if canonical(value) != canonical(other.setting.get(key)):
                changed.append(key)
        return tuple(changed)


def _numbers(record: Record) -> dict[Measure, float]:
    metrics = record.metrics
    return {measure: metrics[measure] for measure in _MEASURES if metrics.has(measure)}


def _could_tie_by_chance(record: Record) -> bool:
    """Error rates and rounded losses take few values, and each is a simple fraction."""
    finite = [number for number in _numbers(record).values() if math.isfinite(number)]
    return all(_is_simple_fraction(number) for number in finite)


def _is_simple_fraction(number: float) -> bool:
    exact = Fraction(number)
    as_double = math.isclose(exact.limit_denominator(10**6), number, rel_tol=1e-15)
    as_float32 = math.isclose(exact.limit_denominator(1000), number, rel_tol=2e-7)
    return as_double or as_float32
