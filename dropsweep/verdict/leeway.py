"""How exactly a rate has to be set: the range that is about as good, and a round number in it.

Until a `Leeway` is made, rates are whole hundredths, so that they can be compared exactly.
"""

import math
from dataclasses import dataclass

import numpy as np

from dropsweep.core.decision import Decision
from dropsweep.core.floor import Floor
from dropsweep.core.measures import TEST_SCORE, Measure
from dropsweep.core.setting import Setting
from dropsweep.core.summary import Summary
from dropsweep.verdict.fit import Guess
from dropsweep.verdict.keys import known_values_of
from dropsweep.verdict.surface import Surface

_UNNOTICED = 0.02  # of the loss
_CAUTION = 0.75  # of the way to the end of the fit's 95% band
_ROUND_STEPS = (10, 5, 1)  # the roundest first
_STEP_OF_ENDS = 5
_BEYOND_TRIALS = 5


@dataclass(frozen=True)
class Leeway:
    low: float
    rounded: float
    high: float


def leeways(surface: Surface, chosen: Summary, unusable: list[Setting]) -> dict[str, Leeway]:
    """By the key of each searched site that has any, with the other keys as they are in `chosen`.

    Empty if there are too few trials to tell. The fit knows nothing of the `unusable` settings.
    """
    decision = surface.decision
    if not surface.has(decision.quality):
        return {}

    margin = _margin(decision, chosen)
    heaviest_rate = max((chosen.setting.rate(site) for site in decision.sites), default=0.0)
    found = {}
    for key in surface.axis_of:
        if key not in decision.site_keys or key not in chosen.setting:
            continue
        own = round(100 * chosen.setting[key])
        is_heaviest = chosen.setting[key] == heaviest_rate
        if is_heaviest and own == 0:
            continue  # it is too small to be given in hundredths
        good_rates = _good_rates(surface, chosen, key, margin)
        unusable_rates = [round(100 * setting[key]) for setting in unusable if key in setting]
        good_rates = _nearer_to(own, good_rates, than=unusable_rates)
        leeway = _leeway_within(good_rates, _roundest(good_rates, own, is_heaviest))
        if leeway.low < leeway.high:
            found[key] = leeway
    return found


def _margin(decision: Decision, chosen: Summary) -> float:
    """How much worse than the chosen setting another may be, and still be about as good."""
    quality = decision.quality
    if decision.objective.quality == TEST_SCORE:
        unnoticed = decision.rule.tolerance / 2
    else:
        unnoticed = _UNNOTICED * abs(chosen.metrics[quality])

    if decision.reference is not None:
        # Most of a small gain has to be kept.
        gain = quality.sign * (decision.reference.metrics[quality] - chosen.metrics[quality])
        unnoticed = np.clip(gain / 3, 0, unnoticed)
    return unnoticed


def _good_rates(surface: Surface, chosen: Summary, key: str, margin: float) -> list[int]:
    """The unbroken stretch around the chosen rate that is about as good."""
    own = round(100 * chosen.setting[key])
    rates = sorted({own, *_plausible_rates(surface, chosen, key, margin)})
    here = rates.index(own)
    moved = {key: np.array(rates) / 100}
    is_good = _is_about_as_good(surface, chosen, moved, here, margin)

    first = here
    while first > 0 and is_good[first - 1]:
        first -= 1
    last = here
    while last + 1 < len(rates) and is_good[last + 1]:
        last += 1
    return rates[first : last + 1]


def _plausible_rates(surface: Surface, chosen: Summary, key: str, margin: float) -> range:
    """A fit can be too smooth, so no range goes far beyond trials that really did about as well."""
    quality = surface.decision.quality
    near = []
    for summary in surface.decision.searched:
        if summary.cost(quality) - chosen.cost(quality) <= 2 * margin:
            near.append(summary)

    near_rates = known_values_of(key, near)
    tried_rates = known_values_of(key, surface.summaries)
    lowest_near = 100 * min(near_rates, default=-math.inf)
    highest_near = 100 * max(near_rates, default=math.inf)
    low = max(100 * min(tried_rates), lowest_near - _BEYOND_TRIALS)
    high = min(100 * max(tried_rates), highest_near + _BEYOND_TRIALS)
    return range(round(low), round(high) + 1)


def _nearer_to(own: int, rates: list[int], than: list[int]) -> list[int]:
    """Those rates that lie at most halfway from `own` to any of the others."""
    kept = []
    for rate in rates:
        if all(abs(rate - own) <= abs(rate - other) for other in than):
            kept.append(rate)
    return kept


def _is_about_as_good(
    surface: Surface, chosen: Summary, moved: dict[str, np.ndarray], here: int, margin: float
) -> np.ndarray:
    """For each of the moved rates, against the chosen one, which has the index `here`."""
    decision = surface.decision
    quality = decision.quality
    guess = surface.guess(quality, chosen.setting, moved)
    worse_by = quality.sign * (_cautious(guess, quality) - guess.middle[here])
    is_good = guess.is_known & (worse_by <= margin)

    score = decision.judged(TEST_SCORE)
    if surface.has(score):
        scores = surface.guess(score, chosen.setting, moved)
        floor = Floor(scores.middle[here] - decision.rule.tolerance)
        is_good &= ~floor.excludes(_cautious(scores, score))
    return is_good


def _cautious(guess: Guess, measure: Measure) -> np.ndarray:
    worst = guess.high if measure.direction == "minimize" else guess.low
    return guess.middle + _CAUTION * (worst - guess.middle)


def _roundest(good_rates: list[int], own: int, is_heaviest: bool) -> int:
    for step in _ROUND_STEPS:
        rate = step * round(own / step)
        if rate == 0 and is_heaviest:
            continue  # or the advice to use dropout would name none
        if rate in good_rates:
            return rate
    return own


def _leeway_within(good_rates: list[int], rounded: int) -> Leeway:
    """Its ends are round too, unless that would leave nothing of it."""
    rates = {rate for rate in good_rates if rate % _STEP_OF_ENDS == 0}
    rates.add(rounded)
    if len(rates) == 1:
        rates = set(good_rates)
    return Leeway(low=min(rates) / 100, rounded=rounded / 100, high=max(rates) / 100)
