"""How each measure is named and written."""

from dataclasses import dataclass

import pandas as pd

from dropsweep.core.winner import Decision
from dropsweep.verdict.confirmation import Measure


@dataclass(frozen=True)
class Unit:
    label: str
    is_share: bool = False  # levels in percent, and changes in points

    def level(self, value: float) -> str:
        if pd.isna(value):
            return ""
        return f"{value:.2%}" if self.is_share else f"{value:.4f}"

    def step(self, change: float) -> str:
        return f"{100 * change:+.2f}" if self.is_share else f"{change:+.4f}"

    def amount(self, size: float) -> str:
        """The size of a change, for a sentence."""
        if not self.is_share:
            return f"{size:.2g}"
        points = f"{100 * size:.1f}".removesuffix(".0")
        return f"{points} point{'s' * (points != '1')}"


def unit_of(decision: Decision, name: str) -> Unit:
    """Of a measure, or of a column such as test_score."""
    if not name.endswith(Measure.SCORE) or decision.score is None:
        return Unit(name.replace("_", " "))
    return Unit(
        name.replace(Measure.SCORE, decision.score.label).replace("_", " "), decision.score.is_share
    )
