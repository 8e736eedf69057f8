"""`hydra.job.env_set` holds whenever the user's file is imported, and when a trial is replayed."""

import os
import shlex

import pytest

SOURCE = """
import os, random

SCALE = float(os.environ["SCALE"])
with open("imports.txt", "a") as file:
    print(SCALE, file=file)

def train(dropout):
    loss = 1 + (dropout - 0.3) ** 2 + random.random() / 1000
    return {"test_loss": loss, "on_import": SCALE, "in_call": float(os.environ["SCALE"])}
"""
FUNCTION = ["--allow", "scaled.py", "trainer=function", "trainer._target_=scaled.train"]
SWEEP = ["-m", *FUNCTION, "device=cpu", "confirm.seeds=0", "hydra.sweep.dir=out"]
GRID = [*SWEEP, "sweep=grid", "trainer.dropout=0.3"]


@pytest.fixture(autouse=True)
def _scaled_file(cli, monkeypatch):
    (cli.folder / "scaled.py").write_text(SOURCE)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("SCALE", "1")


def scales_on_import(cli):
    lines = (cli.folder / "imports.txt").read_text().splitlines()
    return list(map(float, lines))


def replay(cli, command):
    _program, *arguments = shlex.split(command)
    cli.run(*arguments, "hydra.run.dir=replayed")
    return cli.results(folder="replayed").iloc[0]


@pytest.mark.parametrize(("value", "scale"), [("2", 2), ("${oc.env:SCALE}5", 15)])
def test_every_import_sees_the_variable_and_so_does_a_replay(cli, value, scale):
    done = cli.run(*GRID, f"+hydra.job.env_set.SCALE='{value}'", "hydra.sweeper.n_jobs=2")
    assert scales_on_import(cli) == [scale] * 3  # the controller, and each worker once
    assert set(cli.results()["in_call"]) == {scale}
    assert os.environ["SCALE"] == "1"

    _, _, after = done.stdout.partition("Train it: ")
    printed, *_ = after.splitlines()
    assert printed in cli.results()["command"].tolist()
    replayed = replay(cli, printed)
    assert replayed["on_import"] == scale
    assert "hydra.job.env_set.SCALE" in replayed["command"]


def test_a_variable_that_differs_by_trial_holds_for_each_trials_import(cli):
    cli.run(*GRID, "+hydra.job.env_set.SCALE='${hydra.job.num}'", "hydra.sweeper.n_jobs=1")
    rows = cli.results()
    assert rows["on_import"].tolist() == [0, 1, 2, 3]
    assert rows["in_call"].tolist() == [0, 1, 2, 3]
    assert replay(cli, rows["command"].iloc[3])["on_import"] == 3


def test_the_stock_sweeper_reads_the_signature_under_the_variable_too(cli):
    stock = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=1", "hydra.sweeper.n_jobs=1"]
    cli.run(*SWEEP, *stock, "+hydra.job.env_set.SCALE=2")
    assert scales_on_import(cli) == [2]
