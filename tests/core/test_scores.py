import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from dropsweep.core.scores import SCORES, automatic_score

CASES = [("accuracy", 3), ("balanced_accuracy", 3), ("auc", 2), ("auc", 3), ("r2", 0)]


def predictions(classes, size=300):
    random = np.random.default_rng(0)
    if not classes:
        targets = random.normal(size=size)
        return targets[:, None] + random.normal(0, 0.7, (size, 1)), targets
    targets = random.choice(classes, size, p=softmax(-0.8 * np.arange(classes)))
    return np.eye(classes)[targets] + random.normal(size=(size, classes)), targets


@pytest.mark.parametrize(("name", "classes"), CASES)
def test_a_score_and_the_mean_of_its_examples_are_the_librarys(name, classes):
    outputs, targets = predictions(classes)
    expected = {
        "accuracy": lambda: metrics.accuracy_score(targets, outputs.argmax(1)),
        "balanced_accuracy": lambda: metrics.balanced_accuracy_score(targets, outputs.argmax(1)),
        "auc": lambda: metrics.roc_auc_score(np.eye(classes)[targets], softmax(outputs, 1)),
        "r2": lambda: metrics.r2_score(targets, outputs[:, 0]),
    }[name]()
    assert SCORES[name].measure(outputs, targets) == pytest.approx(expected)
    assert SCORES[name].by_example(outputs, targets).mean() == pytest.approx(expected)


@pytest.mark.parametrize(("name", "classes"), CASES)
def test_an_examples_value_is_what_leaving_it_out_does_to_the_score(name, classes):
    (outputs, targets), score = predictions(classes), SCORES[name]
    whole = score.measure(outputs, targets)
    left_out = np.array(
        [score.measure(np.delete(outputs, n, 0), np.delete(targets, n)) for n in range(15)]
    )
    assert score.by_example(outputs, targets)[:15] - whole == pytest.approx(
        299 * (whole - left_out), rel=0.05, abs=0.01
    )


def test_auc_ranks_confident_outputs_and_counts_ties_as_half():
    targets = np.array([0, 0, 1, 1])
    assert (
        SCORES["auc"].measure(
            np.array([[0, 100], [0, 200], [0, 300], [0, 400]], np.float32), targets
        )
        == 1
    )
    assert SCORES["auc"].by_example(np.zeros((4, 2)), targets).tolist() == [0.5] * 4


@pytest.mark.parametrize(
    ("name", "targets"), [("auc", [0, 0, 0]), ("auc", [1, 1, 1]), ("r2", [2.0, 2.0, 2.0])]
)
def test_a_score_that_has_no_value_is_nan(name, targets):
    assert np.isnan(SCORES[name].by_example(np.eye(3)[:, :2], np.array(targets))).all()


@pytest.mark.parametrize(
    ("train", "test", "name"),
    [
        ([0, 1, 1], [0, 1], "accuracy"),
        ([0] * 19 + [1], [0, 1], "auc"),
        ([0] * 19 + [1], [0], "accuracy"),
        ([0.5], [0.5], "r2"),
    ],
)
def test_the_automatic_score(train, test, name):
    assert automatic_score(np.array(train), np.array(test)).name == name
