"""A score is the higher-is-better measure that the floor guards. scikit-learn is imported only where one needs it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

UNEVEN_SHARE = 0.8  # with this share in one class, naming that class is already "accurate"

# Both take a model's outputs, a row of logits or one prediction for each example, and the targets.
Measure = Callable[[np.ndarray, np.ndarray], float]
Influence = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Score:
    name: str
    label: str
    measure: Measure
    influence: Influence  # how far each example moves the score, times the number of examples
    for_regression: bool = False
    is_share: bool = False  # shown in percent

    def by_example(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Values whose mean is the score, and whose mean over a resample is that resample's score to first order."""
        score = self.measure(outputs, targets)
        if math.isnan(score):
            return np.full(len(targets), score)
        influence = self.influence(outputs, targets)
        return score + influence - influence.mean()


def _hits(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return (outputs.argmax(1) == targets).astype(np.float64)


def _within_classes(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The influence on the sum, over classes, of each class's mean."""
    _, members, counts = np.unique(classes, return_inverse=True, return_counts=True)
    return (
        (values - (np.bincount(members, values) / counts)[members]) * len(values) / counts[members]
    )


def _balanced_accuracy(outputs: np.ndarray, targets: np.ndarray) -> float:
    from sklearn.metrics import recall_score

    return float(
        recall_score(targets, outputs.argmax(1), labels=np.unique(targets), average="macro")
    )


def _balanced_influence(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return _within_classes(_hits(outputs, targets), targets) / len(np.unique(targets))


def _rankings(outputs: np.ndarray, targets: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each class against the rest: who is in it, and the log-odds, which do not saturate as probabilities do."""
    logits, present = outputs.astype(np.float64), np.unique(targets)
    return [
        (targets == each, logits[:, each] - np.logaddexp.reduce(np.delete(logits, each, 1), 1))
        for each in (
            present if len(present) > 2 or logits.shape[1] > len(present) > 1 else present[1:]
        )
    ]


def _auc(outputs: np.ndarray, targets: np.ndarray) -> float:
    from sklearn.metrics import roc_auc_score

    areas = [roc_auc_score(*ranking) for ranking in _rankings(outputs, targets)]
    return float(np.mean(areas)) if areas else math.nan


def _auc_influence(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """From DeLong's placements: the share of the other side that an example is ranked rightly against."""

    def share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
        others = np.sort(others)
        return (others.searchsorted(values, "left") + others.searchsorted(values, "right")) / (
            2 * len(others)
        )

    influences = [
        _within_classes(
            np.where(inside, share_below(odds, odds[~inside]), 1 - share_below(odds, odds[inside])),
            inside,
        )
        for inside, odds in _rankings(outputs, targets)
    ]
    return np.mean(influences, axis=0)


def _r2(outputs: np.ndarray, targets: np.ndarray) -> float:
    from sklearn.metrics import r2_score

    return (
        float(r2_score(targets.astype(np.float64), outputs[:, 0])) if np.ptp(targets) else math.nan
    )


def _r2_influence(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    targets = targets.astype(np.float64)
    errors, spreads = (outputs[:, 0] - targets) ** 2, (targets - targets.mean()) ** 2
    return (errors.mean() * spreads / spreads.mean() - errors) / spreads.mean()


SCORES = {
    score.name: score
    for score in (
        Score(
            "accuracy", "accuracy", lambda *pair: float(_hits(*pair).mean()), _hits, is_share=True
        ),
        Score(
            "balanced_accuracy",
            "balanced accuracy",
            _balanced_accuracy,
            _balanced_influence,
            is_share=True,
        ),
        Score("auc", "AUC", _auc, _auc_influence),
        Score("r2", "R\u00b2", _r2, _r2_influence, for_regression=True),
    )
}


def automatic_score(train_targets: np.ndarray, test_targets: np.ndarray) -> Score:
    if train_targets.dtype.kind == "f":
        return SCORES["r2"]
    uneven = np.bincount(train_targets).max() >= UNEVEN_SHARE * len(train_targets)
    return SCORES["auc" if uneven and np.ptp(test_targets) else "accuracy"]
