"""The batch size is a setting, except in the stored sweeps that had it as a condition."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from fakes import more_dropout_less_gap
from support import QUICK, ROOT

import dropsweep
from dropsweep.data import sources
from dropsweep.executors.interface import Executor

# This wrote tests/format_3_batch_sizes, which is kept without its models. Never regenerate it.
STORED_COMMAND = [
    *QUICK,
    "data=fashion_sample",
    "data.train_size=200",
    "data.batch_size=20,50",
    "epochs=2",
    "model.hidden=[4,4]",
    "confirm.seeds=2",
]


def small_batches_are_better(config):
    train_loss, test_loss, score = more_dropout_less_gap(config)
    return train_loss, test_loss + config.data.batch_size / 1000, score


def winners_of_the_table_alone(cli):
    return dropsweep.select_winner(pd.read_csv(cli.out / "results.csv"))


@pytest.mark.parametrize("sizes", ["16,64", "tag(log,interval(16,64))"])
def test_one_winner_is_chosen_over_the_batch_sizes(cli, fake, sizes):
    fake.outcome = small_batches_are_better
    command = [*QUICK, f"data.batch_size={sizes}", "confirm.seeds=2", "sweep=random"]
    cli.run(*command, "sweep.n_points=4")
    cli.run(*command, "sweep.n_points=6")
    searched = cli.results("search")["data.batch_size"]
    assert len(searched) == 6
    assert searched.nunique() > 1
    assert dropsweep.load(cli.out).verdict["params"]["data.batch_size"] < 64
    assert len(winners_of_the_table_alone(cli)) == 1
    assert set(cli.results().query("role == 'current'")["data.batch_size"]) == {256}


def test_each_condition_chooses_its_own_batch_size(cli, fake):
    cli.run(*QUICK, "data.batch_size=16,64", "data.train_size=100,200", "sweep=grid")
    conditions = [each["condition"] for each in dropsweep.load(cli.out).verdict["conditions"]]
    assert conditions == [{"data.train_size": 100}, {"data.train_size": 200}]


def test_a_stock_sweep_has_one_winner_too(cli, fake):
    fake.outcome = small_batches_are_better
    cli.run("-m", "hydra/sweeper=basic", "data.batch_size=64,16", "hydra.sweep.dir=out")
    assert winners_of_the_table_alone(cli)["data.batch_size"].tolist() == [16]


def test_the_data_is_prepared_once_and_the_defaults_follow_each_batch_size(cli, monkeypatch):
    prepared = []
    prepare = sources.prepare
    monkeypatch.setattr(sources, "prepare", lambda *given: prepared.append(1) or prepare(*given))
    monkeypatch.setattr("dropsweep.executors.choice.Workers", lambda slots, jobs: Executor())
    x = np.random.default_rng(0).normal(size=(400, 2))
    np.savez(cli.folder / "data.npz", x=x, y=x[:, 0] > 0)
    data = ["data=npz", "data.path=data.npz", "model.hidden=[4]", "data.batch_size=2,8"]
    cli.run(*QUICK, *data, "sweep=grid", "data.folds=0", "data.bins=0")
    searched = cli.results("search")
    assert dict(zip(searched["data.batch_size"], searched["epochs_run"], strict=True)) == {
        2: 11,
        8: 43,
    }
    assert len(prepared) == 1
    current = json.loads((cli.out / "sweep.json").read_text())["current_setting"]
    assert current["data.batch_size"] == "16"


def test_a_stored_sweep_keeps_a_verdict_for_each_batch_size(cli):
    shutil.copytree(ROOT / "tests" / "format_3_batch_sizes", cli.out)
    stored = json.loads((cli.out / "verdict.json").read_text())["conditions"]
    read = dropsweep.load(cli.out).verdict["conditions"]
    for name in ("condition", "params"):
        assert [verdict[name] for verdict in read] == [verdict[name] for verdict in stored]
    assert winners_of_the_table_alone(cli)["data.batch_size"].tolist() == [20, 50]

    shown = cli.run(*STORED_COMMAND, "sweep.n_points=3").stdout
    assert shown.count("Verdict for data.batch_size=") == 2
    assert cli.results("search").groupby("data.batch_size").size().to_dict() == {20: 3, 50: 3}
    assert cli.results("reference").groupby("data.batch_size").size().to_dict() == {20: 3, 50: 3}
    assert winners_of_the_table_alone(cli)["data.batch_size"].tolist() == [20, 50]
    assert (cli.out / "recommended/2/weights.pt").exists()
