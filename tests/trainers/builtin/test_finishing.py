"""The temperature, the best epoch and the constant guess."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from support import QUICK, TINY

import dropsweep
from dropsweep.trainers.builtin.finishing import (
    fit_temperature,
    losses_of_guessing,
    with_temperature,
)
from dropsweep.trainers.builtin.loop import Evaluation


def evaluation_of(outputs, targets):
    accuracy = 0.5 if targets.dtype.kind == "i" else None
    return Evaluation(np.nan, accuracy, np.asarray(outputs, np.float32), targets)


@given(st.integers(0, 1000), st.floats(0.3, 30), st.integers(2, 12))
def test_the_temperature_gives_the_lowest_loss(seed, overconfidence, n_classes):
    random = np.random.default_rng(seed)
    true_logits = random.normal(0, 1.5, (2000, n_classes))
    chances = softmax(true_logits, axis=1)
    labels = (chances.cumsum(axis=1) < random.random((2000, 1))).sum(axis=1).clip(0, n_classes - 1)
    test = evaluation_of(overconfidence * true_logits, labels)

    def loss_at(log_temperature):
        logs = log_softmax(test.outputs / np.exp(log_temperature), axis=1)
        return -logs[np.arange(2000), labels].mean()

    temperature = fit_temperature(test)
    assert temperature == pytest.approx(overconfidence, rel=0.2)
    assert with_temperature(test, temperature).loss == pytest.approx(
        minimize_scalar(loss_at, bounds=(-3, 5)).fun, abs=1e-4
    )


def test_a_split_without_a_mistake_does_not_call_for_certainty():
    labels = np.arange(20) % 2
    test = evaluation_of(np.eye(2)[labels], labels)
    finished = with_temperature(test, fit_temperature(test))
    assert 0.01 < finished.loss < 0.05


def test_regression_has_no_temperature_and_guesses_the_training_mean():
    test = evaluation_of([[0.0], [0.0]], np.array([1.0, 4.0], np.float32))
    assert fit_temperature(test) is None
    assert losses_of_guessing(np.array([1.0, 3.0]), test).tolist() == [1, 4]


def test_the_guess_for_classes_is_their_shares_in_training():
    test = evaluation_of(np.zeros((2, 2)), np.array([0, 1]))
    losses = losses_of_guessing(np.arange(10_000) % 4 == 0, test)
    assert np.exp(-losses) == pytest.approx([0.75, 0.25], abs=1e-3)


def test_a_trial_is_finished_at_the_epoch_with_its_lowest_test_loss(cli):
    cli.run(*TINY, "epochs=40", "optimizer.schedule=constant", "hydra.run.dir=out")
    run = dropsweep.load(cli.out)
    curve = run.history.set_index("epoch")["test_loss"]
    row = run.results.iloc[0]
    assert row["finished_epoch"] == curve.idxmin() < 40
    assert row["finished_test_loss"] < curve.min()


def test_on_random_labels_no_model_beats_guessing_and_dropout_gains_nothing(cli):
    random = np.random.default_rng(0)
    np.savez(
        cli.folder / "noise.npz", X=random.normal(size=(600, 20)), y=random.integers(2, size=600)
    )
    data = ["data=npz", "data.path=noise.npz", "model.hidden=[32,32]", "epochs=40"]
    done = cli.run(*QUICK, *data, "optimizer.lr=0.01", "sweep.n_points=2", "confirm.seeds=3")
    sweep = dropsweep.load(cli.out)
    verdict = sweep.verdict
    assert "Verdict: No model clearly beats guessing." in done.stdout
    assert verdict["recommendation"] == "undecided"
    assert verdict["beats_guessing"] is False
    assert verdict["changes"]["best_loss"]["loss"]["high"] < 0
    assert abs(verdict["gain"]["share"]) < 0.03
