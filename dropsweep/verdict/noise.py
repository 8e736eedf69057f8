"""How much seeds alone move a result on the test split."""

import math
from dataclasses import dataclass
from statistics import fmean

from dropsweep.core.decision import Decision
from dropsweep.core.measures import Measure
from dropsweep.core.setting import Setting
from dropsweep.core.summary import Summary
from dropsweep.core.trial import Role
from dropsweep.verdict.intervals import quantile


@dataclass(frozen=True)
class SeedNoise:
    deviation: float  # the standard deviation; NaN if no setting ran on two seeds
    degrees: int  # of freedom


def seed_noise(decision: Decision, measure: Measure) -> SeedNoise:
    """Between the seeds of one setting, pooled over all settings."""
    squares = []
    degrees = 0
    for by_seed in _values_by_seed(decision, measure).values():
        if len(by_seed) == 1:
            continue
        mean = fmean(by_seed.values())
        squares += [(value - mean) ** 2 for value in by_seed.values()]
        degrees += len(by_seed) - 1
    if degrees == 0:
        return SeedNoise(deviation=math.nan, degrees=0)
    return SeedNoise(math.sqrt(sum(squares) / degrees), degrees)


def _values_by_seed(decision: Decision, measure: Measure) -> dict[Setting, dict[int, float]]:
    """A seed that a setting ran on twice counts once, as it gives the same result again."""
    values: dict[Setting, dict[int, float]] = {}
    for record in decision.records:
        if not record.is_complete or not record.metrics.has(measure):
            continue
        if record.role == Role.EARLY_STOP:
            continue  # it has the reference's setting, but is scored at another epoch
        by_seed = values.setdefault(record.setting, {})
        by_seed.setdefault(record.seed, record.metrics[measure])
    return values


def ties(decision: Decision) -> list[Summary]:
    """The other candidates that seed noise alone could have put level with the search's answer."""
    answer = decision.answer
    measure = decision.objective.ranking
    noise = seed_noise(decision, measure)
    if answer is None or noise.degrees == 0:
        return []

    reach = quantile(noise.degrees) * noise.deviation
    tied = []
    for candidate in decision.candidates:
        margin = reach * math.sqrt(1 / candidate.n_seeds + 1 / answer.n_seeds)
        distance = abs(candidate.metrics[measure] - answer.metrics[measure])
        if candidate is not answer and distance <= margin:
            tied.append(candidate)
    return tied
