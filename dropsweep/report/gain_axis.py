"""The candidates' gains as intervals on one axis, for the page to draw."""

from dataclasses import dataclass

from dropsweep.report.units import gain_with_interval, unit_of_aspect
from dropsweep.report.wording import name_of_roles
from dropsweep.verdict.finding import Finding

_WORST_SHARE_SHOWN = -1.0  # a loss that doubles; beyond it, an interval runs off the axis
_PADDING = 0.05  # of the axis, at each end


@dataclass(frozen=True)
class GainBar:
    """Places are in percent of the axis."""

    name: str
    text: str
    low: float
    middle: float
    high: float
    is_marked: bool


@dataclass(frozen=True)
class GainAxis:
    title: str
    zero: float
    bars: list[GainBar]


def gain_axis(finding: Finding) -> GainAxis | None:
    decision = finding.decision
    judgements = finding.judgements
    if not judgements:
        return None
    ends = [end for judgement in judgements for end in judgement.gain.interval()]
    lowest = min(0.0, *ends)
    if judgements[0].gain.is_share:
        lowest = max(lowest, _WORST_SHARE_SHOWN)
    width = max(0.0, *ends) - lowest or 1.0

    def place(gain: float) -> float:
        padded = _PADDING + (1 - 2 * _PADDING) * (gain - lowest) / width
        return round(100 * max(padded, 0.0), 1)

    bars = []
    for judgement in judgements:
        interval = judgement.gain.interval()
        bar = GainBar(
            name=name_of_roles(finding, judgement.comparison.roles),
            text=gain_with_interval(decision, judgement),
            low=place(interval.low),
            middle=place(judgement.gain.size),
            high=place(interval.high),
            is_marked=finding.model_role in judgement.comparison.roles,
        )
        bars.append(bar)
    label = unit_of_aspect(decision, judgements[0].aspect).label
    title = f"Gain in {label}: right of the line is better than {finding.reference_name}"
    return GainAxis(title, place(0.0), bars)
