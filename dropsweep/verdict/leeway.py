"""How exactly a rate has to be set: the range that is about as good, and a round number within it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dropsweep.core.floor import Floor
from dropsweep.core.winner import Decision
from dropsweep.verdict.noise import seed_noise
from dropsweep.verdict.recommendation import WORTHWHILE
from dropsweep.verdict.surface import Surface

_STEPS = (10, 5, 1)  # in hundredths, as are all rates here
_BEYOND = 5


@dataclass(frozen=True)
class Leeway:
    low: float
    rounded: float
    high: float


def leeways(decision: Decision, surface: Surface, point: pd.Series) -> dict[str, Leeway]:
    """For each searched site, with the other settings held at the point's. Empty if there are too few trials."""
    column, sign = decision.objective.quality
    if not surface.has(column):
        return {}
    unnoticed = (
        decision.tolerance / 2 if column == "test_score" else WORTHWHILE * abs(point[column])
    )
    if decision.reference is not None:  # a small gain must not be given away whole
        unnoticed = np.clip(sign * (decision.reference[column] - point[column]) / 2, 0, unnoticed)
    margin = np.fmax(unnoticed, 2 * seed_noise(decision, column)[0])
    # A fit can be too smooth, so no range goes far beyond the trials that really did about as well.
    near = decision.points[sign * (decision.points[column] - point[column]) <= 2 * margin]
    found = {}
    for site in (name for name in surface.leader if name in decision.sites):
        tried, own = 100 * surface.points[site], round(100 * point[site])
        low = max(tried.min(), 100 * near[site].min() - _BEYOND)
        high = min(tried.max(), 100 * near[site].max() + _BEYOND)
        rates = np.union1d(np.arange(round(low), round(high) + 1), [own])
        here, moved = int(rates.searchsorted(own)), {site: rates / 100}
        guess = surface.guess(column, point, moved)
        cautious = (guess.middle + (guess.high if sign > 0 else guess.low)) / 2
        good = guess.known & (sign * (cautious - guess.middle[here]) <= margin)
        if surface.has("test_score"):
            scores = surface.guess("test_score", point, moved).middle
            good &= ~Floor(scores[here] - decision.tolerance).excludes(scores)
        good[here] = True
        stretch = np.cumsum(~good)
        is_heaviest = point[site] == max(point[name] for name in decision.sites)
        if own or not is_heaviest:
            found[site] = _rounded(rates[good & (stretch == stretch[here])], own, is_heaviest)
    return {site: leeway for site, leeway in found.items() if leeway.low < leeway.high}


def _rounded(good: np.ndarray, own: int, is_heaviest: bool) -> Leeway:
    """The heaviest rate is not rounded to 0, or advice to use dropout would name none."""
    rates = [step * round(own / step) for step in _STEPS]
    rate = next((rate for rate in rates if rate in good and (rate or not is_heaviest)), own)
    ends = [*good[good % 5 == 0], rate]
    ends = ends if len(set(ends)) > 1 else list(good)
    return Leeway(int(min(ends)) / 100, rate / 100, int(max(ends)) / 100)
