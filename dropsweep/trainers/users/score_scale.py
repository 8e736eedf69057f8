"""Refusing a score that the floor would misread: one in percent, or one where lower is better."""

import numpy as np

from dropsweep.core.rule import DEFAULT_TOLERANCE
from dropsweep.core.trial import Examples
from dropsweep.trainers.interface import Refusal

_ROUNDING = 1e-6
_FEWEST_EXAMPLES = 30
_CLEAR_CORRELATION = 0.5


def require_fitting_scale(score: float, tolerance: float | None, what: str) -> None:
    """The usual tolerance is one point of a score from 0 to 1."""
    if score > 1 + _ROUNDING and tolerance == DEFAULT_TOLERANCE:
        raise Refusal(
            f"{what} a test_score of {score:.4g}, but the tolerance of {tolerance} is meant for a "
            "score from 0 to 1. Divide a percentage by 100, or set objective.tolerance in the "
            "score's own units."
        )


def require_higher_is_better(examples: Examples, what: str) -> None:
    loss = examples.loss
    score = examples.score
    if loss is None or score is None or len(loss) < _FEWEST_EXAMPLES:
        return
    if not np.isfinite(loss + score).all() or np.ptp(loss) == 0 or np.ptp(score) == 0:
        return
    if np.corrcoef(loss, score)[0, 1] > _CLEAR_CORRELATION:
        raise Refusal(
            f"{what} a holdout_score that is highest where the loss is highest, as an error "
            "would be. A score must be higher for a better model: return 1 less an error rate, "
            "or the negative of an error."
        )
