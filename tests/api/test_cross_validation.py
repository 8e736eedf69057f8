"""A table's default sweep, from the command to its predictions."""

import json
import shlex
import shutil
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from fold_coverage import measure_draw
from sklearn.linear_model import Ridge
from support import OWN_MODELS, QUICK, Cli

import dropsweep
from dropsweep.config.data_schema import TableConfig
from dropsweep.data.encoders import Encoder
from dropsweep.data.sources import prepare
from dropsweep.executors.interface import Executor
from dropsweep.models import MLP
from dropsweep.trainers.builtin.trainer import BuiltinTrainer

TABLE = ["data=csv", "data.path=table.csv", "data.target=y"]
SHORT = ["model.hidden=[16,16]", "epochs=8"]
SEED = 1000  # of the first confirmation


def houses(n_rows=150):
    random = np.random.default_rng(0)
    size = random.lognormal(0, 0.3, n_rows).round(3)
    town = random.choice(["Oslo", "Lima"], n_rows)
    price = 100 * size + 20 * (town == "Oslo") + random.normal(0, 10, n_rows)
    return pd.DataFrame({"size": size, "town": town, "y": price.round(1)})


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    cli = Cli(tmp_path_factory.mktemp("swept"))
    houses().to_csv(cli.folder / "table.csv", index=False)
    printed = cli.run(*QUICK, *TABLE, *SHORT, "hydra.sweeper.n_trials=2", "confirm.seeds=2").stdout
    return cli, " ".join(printed.split())


def folds_of(cli):
    config = TableConfig("csv", path=str(cli.folder / "table.csv"), target="y")
    return prepare(config, None).rows_by_fold(SEED)


def outputs_by_fold(home, rows):
    """As the manual loads it."""
    encoder = Encoder.load(json.loads((home / "inputs.json").read_text()))
    models = torch.nn.ModuleList(MLP(*encoder.shape, 1, [16, 16]) for _ in range(5)).eval()
    models.load_state_dict(torch.load(home / "weights.pt", weights_only=True))
    outputs = []
    for model, inputs in zip(models, encoder.transform(rows), strict=True):
        outputs.append(model(torch.tensor(inputs)).detach().numpy()[:, 0])
    return encoder, np.array(outputs)


def test_a_rows_test_loss_is_over_what_each_fold_held_out(swept):
    cli, _ = swept
    encoder, outputs = outputs_by_fold(cli.out / "recommended", houses())
    targets = encoder.target.transform(houses()["y"].to_numpy())
    errors = np.empty(150)
    for its_outputs, rows in zip(outputs, folds_of(cli), strict=True):
        errors[rows.test] = (its_outputs - targets)[rows.test] ** 2

    sweep = dropsweep.load(cli.out)
    rate = sweep.verdict["params"]["model.dropout1"]
    confirmed = sweep.results.query("phase == 'confirm'")
    row = confirmed.query(f"seed == {SEED} and dropout1 == {rate}").iloc[0]
    assert errors.mean() == pytest.approx(row["finished_test_loss"], rel=1e-5)
    assert np.isnan(row["holdout_loss"])
    stored = np.load(cli.out / "trials" / str(row["trial"]) / "examples.npz")
    np.testing.assert_allclose(stored["finished_loss"], errors, atol=1e-5)
    assert len(sweep.history) == 8 * len(sweep.results)


def test_predictions_average_the_folds_and_no_outlier_carries_them_off(swept):
    cli, _ = swept
    rows = pd.DataFrame({"size": [1.0, 11.0], "town": "Oslo"})
    encoder, outputs = outputs_by_fold(cli.out / "recommended", rows)
    predicted = dropsweep.load(cli.out).predict(rows)["prediction"]
    np.testing.assert_allclose(predicted, encoder.inverse(outputs.mean(axis=0)), rtol=1e-5)
    assert predicted[0] == pytest.approx(120, abs=10)
    assert predicted[1] < 1.5 * houses()["y"].max()


def test_the_printed_command_trains_the_same_models(swept):
    cli, printed = swept
    command = printed.partition("Train it: dropsweep ")[2].partition(" Model:")[0]
    cli.run(*shlex.split(command), "hydra.run.dir=again")
    again = dropsweep.load(cli.folder / "again").predict(houses())
    assert again.equals(dropsweep.load(cli.out).predict(houses()))


def test_the_rivals_are_scored_on_the_same_folds(swept):
    cli, printed = swept
    table = houses()
    features = pd.get_dummies(table.drop(columns="y"), dtype=float)
    features["size"] /= features["size"].std()
    errors = []
    for rows in folds_of(cli):
        model = Ridge().fit(features.iloc[rows.train], table["y"][rows.train])
        errors += list(model.predict(features.iloc[rows.test]) - table["y"][rows.test])

    verdict = json.loads((cli.out / "verdict.json").read_text())
    levels = verdict["for_scale"]
    wanted = np.square(errors).mean() / table["y"].var(ddof=0)
    assert levels["linear"]["loss"] == pytest.approx(wanted, rel=1e-3)
    assert levels["linear"]["loss"] < levels["network"]["loss"] < 1
    assert verdict["possible_leak"] == []
    for text in (printed, (cli.out / "report.html").read_text()):
        assert f"boosting {levels['boosting']['loss']:.4f}" in text
        assert "Here a linear model does better than the network" in text
    assert "5 folds that each seed deals anew" in printed
    assert "flatters" not in printed


@pytest.fixture
def resume(swept, cli, monkeypatch):
    """Runs the command again on a copy of the sweep, where any training is interrupted."""
    finished, _ = swept
    shutil.copytree(finished.folder, cli.folder, dirs_exist_ok=True)
    monkeypatch.setattr("dropsweep.executors.choice.Workers", lambda slots, jobs: Executor())

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(BuiltinTrainer, "train", interrupt)
    monkeypatch.setattr(BuiltinTrainer, "rivals", interrupt)
    return partial(cli.run, *QUICK, *TABLE, *SHORT, "confirm.seeds=2")


def test_a_finished_sweep_does_not_score_its_rivals_again(resume):
    assert "For scale" in resume("hydra.sweeper.n_trials=2").stdout


def test_a_stopped_extension_keeps_the_rivals(resume, cli):
    resume("hydra.sweeper.n_trials=3", ok=False)
    report = (cli.out / "report.html").read_text()
    assert "running or was stopped" in report
    assert "For scale" in report


@pytest.mark.parametrize("folds", ["auto", 0])
def test_columns_that_give_the_target_away_are_named(cli, folds):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(400, 4)).round(3), columns=["a", "in", "out", "=b"])
    table.assign(y=table["in"] - table["out"]).to_csv(cli.folder / "table.csv", index=False)
    printed = cli.run(*TABLE, *SHORT, f"data.folds={folds}").stdout
    assert "Possible leak: 'in' and 'out' alone give the target" in printed
    assert ("on the holdout" in printed) == (folds == 0)


def test_a_users_model_gets_folds_but_an_input_for_each_column(cli):
    houses().to_csv(cli.folder / "table.csv", index=False)
    printed = cli.run(*TABLE, *OWN_MODELS, "model._target_=moody.Moody", "epochs=2").stdout
    assert "5 folds that each train on 120 of 150 examples of 3, regression" in printed
    assert "adam at 0.001" in printed


def test_a_searched_rate_of_learning_is_compared_with_the_default_one(cli):
    houses(40).to_csv(cli.folder / "table.csv", index=False)
    cli.run(*QUICK, *TABLE, *SHORT, "optimizer.lr=0.1,0.01", "hydra.sweeper.n_trials=1")
    current = json.loads((cli.out / "sweep.json").read_text())["current_setting"]
    assert float(current["optimizer.lr"]) == 0.005


def test_only_adam_has_a_rate_that_follows_the_data(cli):
    assert "only Adam's may be null" in cli.refusal("data=fashion_sample", "optimizer.lr=null")


def test_a_gains_interval_covers_the_gain_on_new_rows(tmp_path):
    """One draw of benchmarks/fold_coverage.py."""
    row = measure_draw(houses(2000), n_rows=200, draw=1, file=tmp_path / "drawn.parquet")
    assert row["covered"]
    assert row["width"] < 0.5
