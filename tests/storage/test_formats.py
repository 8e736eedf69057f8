"""Folders that releases wrote. Never regenerate one: users have such folders."""

import json
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from support import ROOT

import dropsweep
from dropsweep.config.data_schema import DataConfig
from dropsweep.data.sources import prepare
from dropsweep.models import MLP
from dropsweep.storage.migrations import FORMAT_VERSION

# With hydra.sweeper.n_trials=2, this wrote each of tests/format_*.
COMMAND = [
    "-m",
    "data=fashion_sample",
    "data.train_size=400",
    "data.batch_size=50",
    "epochs=20",
    "optimizer.lr=0.2",
    "model.hidden=[16,16]",
    "objective.tolerance=0.1",
    "confirm.seeds=2",
    "hydra.sweeper.n_jobs=1",
    "hydra.sweep.dir=out",
]


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, cli):
    shutil.copytree(ROOT / "tests" / f"format_{request.param}", cli.out)
    return cli.out


def cells(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_a_stored_sweep_opens_reports_and_predicts_without_a_change(cli, stored):
    before = {path: path.read_bytes() for path in stored.rglob("*.*")}
    sweep = dropsweep.load(stored)
    assert (
        len(sweep.history)
        == sweep.results["epochs_run"].sum()
        == 20 * len(cells(stored / "results.csv"))
    )
    assert sweep.results["test_score"].equals(sweep.results["test_acc"])
    winner = dropsweep.select_winner(sweep.results).iloc[0]
    assert winner["floor"] == pytest.approx(
        sweep.results.query("phase == 'reference'")["test_acc"].mean() - 0.1
    )
    assert (
        "Verdict" in cli.run("report", "out").stdout
        and sweep.verdict["changes"]["winner"]["gap"]["change"] < 0
    )
    MLP(784, 10, [16, 16]).load_state_dict(
        torch.load(stored / "winner/weights.pt", weights_only=True)
    )

    data = prepare(DataConfig("fashion_sample"), None)
    pixels, labels = (array[data.rows()[1]] for array in data.arrays())
    accuracy = (sweep.predict(pixels.reshape(-1, 28, 28))["prediction"] == labels).mean()
    assert np.isclose(sweep.results["test_acc"], accuracy).any()
    assert {path: path.read_bytes() for path in before} == before


def test_a_stored_sweep_resumes_and_extends_with_its_rows_and_its_winner_unchanged(cli, stored):
    tables = {name: cells(stored / name) for name in ("results.csv", "history.csv")}
    weights = (stored / "winner/weights.pt").read_bytes()
    versions = json.loads((stored / "sweep.json").read_text())["versions"]
    cli.run(*COMMAND, "hydra.sweeper.n_trials=2")
    assert (stored / "winner/weights.pt").read_bytes() == weights
    assert (stored / "recommended/weights.pt").exists()
    cli.run(*COMMAND, "hydra.sweeper.n_trials=3")
    for name, before in tables.items():
        assert cells(stored / name).loc[before.index, before.columns].equals(before)
    assert (len(cli.results("search")), len(cli.results("reference"))) == (3, 3)
    assert json.loads((stored / "sweep.json").read_text())["versions"] == versions
    cli.assert_study_agrees()


def test_a_stored_winner_runs_and_a_stored_study_refills_a_lost_table(cli, stored):
    searched = dropsweep.load_results(stored).query("phase == 'search'")[
        ["dropout1", "gap", "test_score"]
    ]
    cli.run("--config-dir", "out/winner", "experiment=winner", "hydra.run.dir=again")
    assert cli.results(folder="again")["test_acc"].item() > 0.5
    (stored / "results.csv").unlink()
    cli.run(*COMMAND, "hydra.sweeper.n_trials=2", "confirm.seeds=0")
    assert cli.results("search")[list(searched)].to_numpy() == pytest.approx(
        searched.to_numpy(), abs=1e-15
    )


def test_a_new_value_of_a_new_key_is_another_sweep(cli, stored):
    stderr = cli.refusal(*COMMAND, "checkpoint=best", "model.dropout0=0.1")
    assert "checkpoint: was last, is now best" in stderr
    assert "model.dropout0: was 0, is now 0.1" in stderr


def test_a_sweep_without_finished_models_says_so_and_gets_them_when_resumed(cli):
    shutil.copytree(ROOT / "tests" / "format_2", cli.out)
    stored = json.loads((cli.out / "verdict.json").read_text())
    verdict = dropsweep.load(cli.out).verdict
    assert verdict["recommendation"] == "undecided"
    assert verdict["model"] == stored.get("model", stored["recommendation"])
    assert verdict["gain"] is None
    report = cli.run("report", "out", figures=False).stdout
    assert "stored its models only as they were trained" in report

    printed = report.partition("To confirm further: ")[2].splitlines()[0]
    cli.run(*shlex.split(printed)[1:])
    verdict = dropsweep.load(cli.out).verdict
    assert verdict["gain"] is not None
    assert verdict["beats_guessing"]  # however few seeds there are
    assert json.loads((cli.out / "recommended/inputs.json").read_text())["temperature"] > 0


def test_a_cross_validated_table_predicts_the_same_and_extends(cli):
    shutil.copytree(ROOT / "tests" / "format_4_table", cli.folder, dirs_exist_ok=True)
    sweep = dropsweep.load(cli.out)
    assert sweep.verdict["for_scale"]["linear"]["score"] == 0.775
    predicted = sweep.predict(cli.folder / "table.csv")
    pd.testing.assert_frame_equal(predicted, pd.read_csv(cli.folder / "predictions.csv"), rtol=1e-5)

    before = cells(cli.out / "results.csv")
    command = json.loads((cli.out / "sweep.json").read_text())["command"]
    cli.run(*command, "hydra.sweeper.n_trials=3", "hydra.sweep.dir=out")
    assert cells(cli.out / "results.csv").loc[before.index, before.columns].equals(before)
    assert len(cli.results("search")) == 3
