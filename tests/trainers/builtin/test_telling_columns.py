import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeClassifier

from dropsweep.trainers.builtin.telling_columns import Sample, telling_columns

FEATURES = np.random.default_rng(0).normal(size=(2000, 5))
PLACES = {"a": slice(0, 1), "b": slice(1, 2), "c": slice(2, 3), "pair": slice(3, 5)}
A, B, C, D, E = FEATURES.T


@pytest.mark.parametrize(
    ("targets", "wanted"),
    [
        ((B > 0.3).astype(int), ["b"]),
        (((A > 0) & (C > 0)).astype(int), ["a", "c"]),
        (D - E, ["pair"]),
        (100 * C + A, ["c"]),
        (A + B + C, []),
        ((B + 0.3 * A * C > 0).astype(int), []),
    ],
)
def test_one_or_two_columns_are_named_only_if_they_suffice(targets, wanted):
    train = Sample(FEATURES[:1500], targets[:1500])
    test = Sample(FEATURES[1500:], targets[1500:])
    model = Ridge() if targets.dtype == float else DecisionTreeClassifier(random_state=0)
    assert telling_columns(model.fit(*train), train, test, PLACES) == wanted
