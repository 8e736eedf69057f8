"""A table's sweep that release 0.3.0 wrote, with the predictions it gave. Never regenerate it.

The table has percentages, times of day and durations, all of which are now read differently.
"""

import json
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from support import PLAIN, ROOT

import dropsweep
from dropsweep.config.data_schema import TableConfig
from dropsweep.data.sources import prepare
from dropsweep.engine.earlier_reading import require_same_reading
from dropsweep.storage.folder import Folder


@pytest.fixture
def table(cli):
    shutil.copytree(ROOT / "tests" / "format_2_table", cli.folder, dirs_exist_ok=True)
    return pd.read_parquet(cli.folder / "table.parquet")


def test_it_opens_and_predicts_the_same_numbers(cli, table, capsys):
    sweep = dropsweep.load(cli.out)
    assert len(sweep.results) == 11
    assert sweep.verdict["params"]["model.dropout1"] == 0
    wanted = pd.read_csv(cli.folder / "predictions.csv")["prediction"]
    without_signs = table.assign(share=table["share"].str.removesuffix("%").astype(int))
    for rows in (cli.folder / "table.parquet", table, without_signs):
        np.testing.assert_allclose(sweep.predict(rows)["prediction"], wanted, rtol=1e-6)
    assert not capsys.readouterr().err


def test_its_new_rows_are_compared_with_what_little_it_stored(cli, table, capsys):
    rows = table[:3].assign(size=[9, 900, None])
    assert len(dropsweep.load(cli.out).predict(rows)) == 3
    empty, wild = capsys.readouterr().err.splitlines()
    assert empty.startswith("size: empty in row 3")
    assert wild.startswith("size: far outside") and "row 2" in wild


def test_no_prediction_is_made_from_nan(cli, table):
    path = cli.out / "recommended" / "weights.pt"
    weights = torch.load(path, weights_only=True)
    torch.save({name: values * torch.nan for name, values in weights.items()}, path)
    message = cli.refusal("predict", "out", "table.parquet", "-o", "new.csv")
    assert "NaN or infinity for 90 of 90 rows" in message
    assert not (cli.folder / "new.csv").exists()


def test_a_target_near_1e12_keeps_its_last_digits(cli, table):
    path = cli.out / "recommended" / "inputs.json"
    inputs = json.loads(path.read_text())
    inputs["target"]["mean"] += 1e12
    path.write_text(json.dumps(inputs))
    cli.run("predict", "out", "table.parquet", "-o", "new.csv")
    before = pd.read_csv(cli.folder / "predictions.csv")["prediction"]
    after = pd.read_csv(cli.folder / "new.csv")["prediction"]
    np.testing.assert_allclose(after - 1e12, before, atol=1e-3)


def test_extending_it_is_refused_with_the_reason_and_changes_nothing(cli, table):
    before = {path: path.read_bytes() for path in cli.out.rglob("[!.]*.*")}
    command = json.loads((cli.out / "sweep.json").read_text())["command"]
    message = cli.refusal(*command, "hydra.sweeper.n_trials=3", "hydra.sweep.dir=out")
    assert "'share' has another unit" in message
    assert {path: path.read_bytes() for path in before} == before


def inputs_of(table, path):
    table.to_parquet(path)
    return prepare(TableConfig("csv", path=str(path), target="y", **PLAIN), None).inputs()


def test_each_column_that_now_reads_differently_is_named(cli, table):
    with pytest.raises(dropsweep.DropsweepError) as refusal:
        require_same_reading(Folder(cli.out), [inputs_of(table, cli.folder / "same.parquet")])
    message = str(refusal.value)
    assert "'share' has another unit (its mean was 52.84 and is now 0.5284)" in message
    assert "'start' was categories and is now numbers" in message
    assert "'wait' has another unit" in message
    assert "'size'" not in message


def test_a_table_that_reads_as_it_did_extends_on_its_own_split_and_encoding(cli, table):
    as_it_was_read = table.assign(
        share=table["share"].str.removesuffix("%"),
        start="at " + table["start"],
        wait=table["wait"].astype("int64"),
    )
    as_it_was_read.to_parquet(cli.folder / "table.parquet")
    before = cli.results()
    command = json.loads((cli.out / "sweep.json").read_text())["command"]
    for n_trials in (3, 4):  # the second time, it is stored in the newest format
        printed = cli.run(*command, f"hydra.sweeper.n_trials={n_trials}", "hydra.sweep.dir=out")
        assert "63 training, 13 test and 14 holdout" in printed.stdout
        assert "clipped" not in printed.stdout

    after = cli.results()
    assert after["test_loss"][: len(before)].equals(before["test_loss"])
    confirmed_twice = after.query("role == 'reference' and seed == 1000")["holdout_loss"]
    assert confirmed_twice.iloc[-1] == pytest.approx(confirmed_twice.iloc[0], rel=1e-3)
    newest = after.query("phase == 'search'").iloc[-1]
    cli.run(*shlex.split(newest["command"])[1:], "hydra.run.dir=again")
    assert cli.results(folder="again")["test_loss"].item() == newest["test_loss"]
