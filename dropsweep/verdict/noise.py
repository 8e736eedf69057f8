"""How much seeds alone move a result on the test split."""

import math
from dataclasses import dataclass
from statistics import fmean

from dropsweep.core.decision import Decision
from dropsweep.core.measures import Measure
from dropsweep.core.setting import Setting
from dropsweep.core.summary import Summary
from dropsweep.core.trial import Record, Role
from dropsweep.verdict.intervals import quantile


@dataclass(frozen=True)
class SeedNoise:
    deviation: float  # the standard deviation; NaN if no setting ran on two seeds
    degrees: int  # of freedom


def seed_noise(decision: Decision, measure: Measure) -> SeedNoise:
    """Between the seeds of one setting, pooled over all settings."""
    squares = []
    degrees = 0
    for runs in _repeated_runs(decision):
        values = _one_value_a_seed(runs, measure)
        if len(values) > 1:
            mean = fmean(values)
            squares += [(value - mean) ** 2 for value in values]
            degrees += len(values) - 1
    if degrees == 0:
        return SeedNoise(deviation=math.nan, degrees=0)
    return SeedNoise(math.sqrt(sum(squares) / degrees), degrees)


def _repeated_runs(decision: Decision) -> list[list[Record]]:
    """The trials of each setting that has more than one."""
    by_setting: dict[Setting, list[Record]] = {}
    for record in decision.records:
        by_setting.setdefault(record.setting, []).append(record)
    return [runs for runs in by_setting.values() if len(runs) > 1]


def _one_value_a_seed(runs: list[Record], measure: Measure) -> list[float]:
    """A seed that a setting ran on twice counts once, as it gives the same result again."""
    by_seed: dict[int, float] = {}
    for run in runs:
        if run.role == Role.EARLY_STOP:
            continue  # it has the reference's setting, but is scored at another epoch
        if run.is_complete and run.metrics.has(measure):
            by_seed.setdefault(run.seed, run.metrics[measure])
    return list(by_seed.values())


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
