"""The winner rule as numbers that a sampler can follow."""

import math
from collections.abc import Mapping
from typing import Any

PENALTY = 10  # a point of accuracy below the floor costs 0.1 of gap
WORST_LOSS = 100.0


def objective_values(objective: str, metrics: Mapping[str, Any] | None) -> list[float]:
    """The objective as reported. `metrics` is None for a trial that diverged, which gets the worst value."""
    metrics = metrics or {"gap": WORST_LOSS, "test_loss": WORST_LOSS, "test_acc": 0.0}
    columns = {
        "gap": ["gap"],
        "test_loss": ["test_loss"],
        "accuracy": ["test_acc"],
        "pareto": ["gap", "test_acc"],
    }
    return [float(metrics[column]) for column in columns[objective]]


def guarded_gap(gap: float, accuracy: float, floor: float, reference_gap: float) -> float:
    """The gap, or something worse than the reference's for a trial below the floor, however small its own."""
    if not accuracy < floor:
        return gap
    return (gap if math.isnan(reference_gap) else max(gap, reference_gap)) + PENALTY * (floor - accuracy)
