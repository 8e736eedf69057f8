"""A score is the higher-is-better measure that the floor guards.

Each function takes a model's outputs and the targets. The outputs have a row for each example:
its logits, or its one prediction. scikit-learn is imported only where a score needs it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

UNEVEN_SHARE = 0.8  # with this share in one class, naming that class is already "accurate"


@dataclass(frozen=True)
class Score:
    name: str
    label: str
    measure: Callable[[np.ndarray, np.ndarray], float]
    # How far each example moves the score, times the number of examples.
    influence: Callable[[np.ndarray, np.ndarray], np.ndarray]
    for_regression: bool = False
    is_share: bool = False  # shown in percent

    def by_example(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Values whose mean is the score.

        Their mean over any resample of the examples is that resample's score, to first order.
        """
        score = self.measure(outputs, targets)
        if math.isnan(score):
            return np.full(len(targets), score)
        influence = self.influence(outputs, targets)
        return score + influence - influence.mean()


def _hits(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return (outputs.argmax(1) == targets).astype(np.float64)


def _accuracy(outputs: np.ndarray, targets: np.ndarray) -> float:
    return float(_hits(outputs, targets).mean())


def _within_classes(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each value's influence on the sum, over classes, of each class's mean."""
    _, class_of, class_sizes = np.unique(classes, return_inverse=True, return_counts=True)
    class_means = np.bincount(class_of, values) / class_sizes
    deviations = values - class_means[class_of]
    return deviations * len(values) / class_sizes[class_of]


def _balanced_accuracy(outputs: np.ndarray, targets: np.ndarray) -> float:
    from sklearn.metrics import recall_score

    predicted = outputs.argmax(1)
    return float(recall_score(targets, predicted, labels=np.unique(targets), average="macro"))


def _balanced_influence(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    n_classes = len(np.unique(targets))
    return _within_classes(_hits(outputs, targets), targets) / n_classes


class _Ranking(NamedTuple):
    """One class against the rest."""

    is_member: np.ndarray
    log_odds: np.ndarray  # which do not saturate as probabilities do


def _rankings(outputs: np.ndarray, targets: np.ndarray) -> list[_Ranking]:
    logits = outputs.astype(np.float64)
    classes = np.unique(targets)
    if len(classes) < 2:
        return []
    if len(classes) == 2 and logits.shape[1] <= 2:
        classes = classes[1:]  # the other class would give the same ranking, turned round

    rankings = []
    for label in classes:
        others = np.logaddexp.reduce(np.delete(logits, label, axis=1), axis=1)
        rankings.append(_Ranking(is_member=targets == label, log_odds=logits[:, label] - others))
    return rankings


def _auc(outputs: np.ndarray, targets: np.ndarray) -> float:
    from sklearn.metrics import roc_auc_score

    rankings = _rankings(outputs, targets)
    if not rankings:
        return math.nan
    areas = [roc_auc_score(ranking.is_member, ranking.log_odds) for ranking in rankings]
    return float(np.mean(areas))


def _share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each value, the share of the others that lie below it. Ties count half."""
    others = np.sort(others)
    below = others.searchsorted(values, "left")
    below_or_equal = others.searchsorted(values, "right")
    return (below + below_or_equal) / (2 * len(others))


def _auc_influence(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """From DeLong's placements: the share of the other side that an example is ranked right of."""
    influences = []
    for is_member, log_odds in _rankings(outputs, targets):
        above_outsiders = _share_below(log_odds, log_odds[~is_member])
        below_members = 1 - _share_below(log_odds, log_odds[is_member])
        placements = np.where(is_member, above_outsiders, below_members)
        influences.append(_within_classes(placements, is_member))
    return np.mean(influences, axis=0)


def _r2(outputs: np.ndarray, targets: np.ndarray) -> float:
    """It is taken after each epoch, where scikit-learn's checks would outweigh the sum."""
    if np.ptp(targets) == 0:
        return math.nan
    targets = targets.astype(np.float64)
    errors = (outputs[:, 0] - targets) ** 2
    return float(1 - errors.mean() / targets.var())


def _r2_influence(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    targets = targets.astype(np.float64)
    errors = (outputs[:, 0] - targets) ** 2
    spreads = (targets - targets.mean()) ** 2
    variance = spreads.mean()
    return (errors.mean() * spreads / variance - errors) / variance


ACCURACY = Score("accuracy", "accuracy", _accuracy, _hits, is_share=True)
BALANCED_ACCURACY = Score(
    "balanced_accuracy", "balanced accuracy", _balanced_accuracy, _balanced_influence, is_share=True
)
AUC = Score("auc", "AUC", _auc, _auc_influence)
R2 = Score("r2", "R\u00b2", _r2, _r2_influence, for_regression=True)
SCORES = {score.name: score for score in (ACCURACY, BALANCED_ACCURACY, AUC, R2)}


def automatic_score(train_targets: np.ndarray, test_targets: np.ndarray) -> Score:
    if train_targets.dtype.kind == "f":
        return R2
    largest_class = np.bincount(train_targets).max()
    is_uneven = largest_class >= UNEVEN_SHARE * len(train_targets)
    can_be_ranked = np.ptp(test_targets) > 0  # AUC needs two classes
    return AUC if is_uneven and can_be_ranked else ACCURACY
