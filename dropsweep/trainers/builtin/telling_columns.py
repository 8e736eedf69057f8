"""Finding the one or two columns that give the target away to one of scikit-learn's models."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

# A model is near perfect if it makes at most this share of the mistakes that guessing would make,
# or of its squared error.
_SHARE_OF_MISTAKES = 0.02
_SHARE_OF_SQUARED_ERROR = 0.005
_FEWEST_EXAMPLES = 20
_MOST_COLUMNS_NAMED = 2
_MOST_COLUMNS_TRIED = 1000


class Sample(NamedTuple):
    features: np.ndarray
    targets: np.ndarray


def is_near_perfect(outputs: np.ndarray, targets: np.ndarray) -> bool:
    """`outputs` are as a network's."""
    predictions = outputs[:, 0] if _are_quantities(targets) else outputs.argmax(axis=1)
    return _is_near(predictions, targets)


def telling_columns(model: Any, train: Sample, test: Sample, places: dict[str, slice]) -> list[str]:
    """Empty if it takes more columns to be near perfect. `places` has each column's features."""
    if len(places) > _MOST_COLUMNS_TRIED:
        return []
    errors = {name: _error_without(place, model, test) for name, place in places.items()}
    most_missed = sorted(places, key=lambda name: -errors[name])

    for n_columns in range(1, _MOST_COLUMNS_NAMED + 1):
        names = [name for name in places if name in most_missed[:n_columns]]
        kept = np.r_[tuple(places[name] for name in names)]
        narrow = clone(model).fit(train.features[:, kept], train.targets)
        if _is_near(narrow.predict(test.features[:, kept]), test.targets):
            return names
    return []


def _error_without(place: slice, model: Any, test: Sample) -> float:
    """When each row has another row's value in that column."""
    features = test.features.copy()
    features[:, place] = np.random.RandomState(0).permutation(features[:, place])
    return _error(model.predict(features), test.targets)


def _is_near(predictions: np.ndarray, targets: np.ndarray) -> bool:
    if _are_quantities(targets):
        allowed_error = _SHARE_OF_SQUARED_ERROR * _error(targets.mean(), targets)
    else:
        allowed_error = _SHARE_OF_MISTAKES * _error(np.bincount(targets).argmax(), targets)
    has_enough_examples = len(targets) >= _FEWEST_EXAMPLES and allowed_error > 0
    return has_enough_examples and _error(predictions, targets) <= allowed_error


def _error(predictions: Any, targets: np.ndarray) -> float:
    if _are_quantities(targets):
        return float(((predictions - targets) ** 2).mean())
    return float((predictions != targets).mean())


def _are_quantities(targets: np.ndarray) -> bool:
    return targets.dtype.kind == "f"
