"""Reading what a function reports and returns."""

import math

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dropsweep.config.schema import Config
from dropsweep.core.measures import Metrics
from dropsweep.core.setting import is_condition, is_setting
from dropsweep.core.trial import EpochRecord
from dropsweep.storage.columns import RESULTS
from dropsweep.trainers.interface import Refusal
from dropsweep.trainers.users.results import read_report, read_result

CONFIG = Config(trainer={"_target_": "my.train"})


@pytest.mark.parametrize(
    ("returned", "cause"),
    [
        (None, "returned None, not a dict"),
        ((0.3, 0.9), "not a dict"),
        ({"val_loss": 0.3}, "with a test_loss"),
        ({"test_loss": "0.3"}, "'test_loss' as '0.3'"),
        ({"test_loss": [0.3, 0.2]}, "not one number"),
        ({"test_loss": 0.3, "model": torch.nn.Linear(1, 1)}, "'model'"),
        ({"test_loss": 0.3, "holdout_loss": np.ones((3, 2))}, "a value an example"),
        ({"test_loss": 0.3, "holdout_loss": [torch.ones(3), torch.ones(2)]}, "a value an example"),
        (
            {"test_loss": 0.3, "holdout_loss": [1, 2, 3], "holdout_score": [1, 2]},
            "different lengths",
        ),
        (
            {"test_loss": 0.3, "holdout_loss": np.arange(50), "holdout_score": np.arange(50) > 40},
            "must be higher for a better model",
        ),
    ],
)
def test_a_wrong_return_value_is_refused_with_its_cause(returned, cause):
    with pytest.raises(Refusal, match=cause):
        read_result(returned, CONFIG, scores_holdout=False)


@pytest.mark.parametrize(
    "values",
    [
        [1, 0, 1, 1],
        np.array([[1], [0], [1], [1]], bool),
        pd.Series([1.0, 0, 1, 1]),
        torch.tensor([1, 0, 1, 1], dtype=torch.bfloat16, requires_grad=True),
        list(torch.tensor([1.0, 0, 1, 1])),
    ],
)
def test_the_holdout_may_be_any_array_and_only_confirmation_sees_it(values):
    returned = {
        "test_loss": torch.tensor(0.5),
        "train_eval_loss": np.float32(0.25),
        "holdout_score": values,
    }
    searched = read_result(returned, CONFIG, scores_holdout=False)
    assert searched.metrics == Metrics(test_loss=0.5, train_loss=0.25, gap=0.25)
    assert searched.examples is None
    confirmed = read_result(returned, CONFIG, scores_holdout=True)
    assert confirmed.metrics.holdout_score == 0.75
    assert confirmed.examples.score.tolist() == [1, 0, 1, 1]


@pytest.mark.parametrize("name", ["test_loss", "train_eval_loss", "test_score", "holdout_loss"])
def test_a_number_that_is_not_finite_is_a_diverged_trial(name):
    assert read_result({"test_loss": 0.3} | {name: math.nan}, CONFIG, True).state == "diverged"


@given(
    st.sampled_from(["trial", "seed", "gap", "state", "seconds", "epochs", "data.n", "trainer.lr"])
    | st.text("abc")
)
def test_an_extra_number_gets_a_column_that_means_nothing_else(name):
    own = read_result({"test_loss": 0.3, name: 7}, CONFIG, False).metrics.own
    (column,) = own
    assert own[column] == 7 and column.endswith(name)
    assert column not in RESULTS and not is_setting(column) and not is_condition(column)


def test_a_report_keeps_its_step_apart_from_its_numbers():
    epoch = read_report(np.int64(50), {"test_loss": 0.3, "epoch": 2.5, "test_score": None})
    assert epoch == EpochRecord(50, Metrics(test_loss=0.3, own={"reported_epoch": 2.5}))


@pytest.mark.parametrize(
    ("step", "numbers"), [(0.5, {}), (math.nan, {}), ("one", {}), (1, {"test_loss": "low"})]
)
def test_a_wrong_report_is_refused_with_a_right_one(step, numbers):
    with pytest.raises(Refusal, match=r"report\(step, test_loss=0.34"):
        read_report(step, numbers)
