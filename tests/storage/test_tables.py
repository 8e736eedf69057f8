import csv
import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import references, row, table

from dropsweep import DropsweepError, load_history, load_results
from dropsweep.storage.folder import Folder
from dropsweep.storage.manifest import load_manifest
from dropsweep.storage.migrations import FORMAT_VERSION
from dropsweep.storage.rows import epoch_of_row, record_of_row

EPOCH = {
    "epoch": 1,
    "running_train_loss": 0.7,
    "running_train_acc": 0.8,
    "test_loss": 0.6,
    "test_acc": 0.81,
}
KEYS = {"optimizer.lr": "0.05", "model.hidden": "[8,8]", "epochs": "10"}


def write(folder, sweep="mine", **others):
    folder.mkdir(parents=True, exist_ok=True)
    rows = [*references(**KEYS), row("search", 0.25, 0.5, -1 / 3e5, 0.88, **KEYS | others)]
    for each in table(rows, sweep).to_dict("records"):
        Folder(folder).add([record_of_row(each, [epoch_of_row(EPOCH)])])
    return folder


def test_frames_are_tidy_typed_and_exact(tmp_path):
    results = load_results(write(tmp_path))
    assert results["gap"].iloc[-1] == -1 / 3e5
    kinds = results.dtypes.astype(str)[
        ["trial", "state", "optimizer.lr", "model.hidden", "epochs", "holdout_acc", "error"]
    ]
    assert kinds.tolist() == ["int64", "str", "float64", "str", "int64", "float64", "str"]
    assert len(results.merge(load_history(tmp_path), on=["sweep", "trial"])) == 4


def test_globs_and_parent_folders_keep_sweeps_of_one_name_apart(tmp_path):
    for name in ("a", "b [1]"):
        write(tmp_path / name)
    for paths in (
        tmp_path,
        f"{tmp_path}/*",
        f"{tmp_path}/**/results.csv",
        [tmp_path / "a", tmp_path / "b [1]"],
    ):
        assert load_results(paths).groupby("sweep").size().tolist() == [4, 4]
        assert set(load_history(paths)["sweep"]) == set(load_results(paths)["sweep"])
    with pytest.raises(DropsweepError, match=r"No results\.csv"):
        load_results(tmp_path / "nothing*")


def through_a_spreadsheet(path):
    frame = pd.read_csv(path)
    frame.to_csv(
        path, index=False, sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n"
    )


def test_a_table_from_a_spreadsheet_loads_the_same_and_can_grow(tmp_path):
    clean = load_results(write(tmp_path))
    through_a_spreadsheet(tmp_path / "results.csv")
    pd.testing.assert_frame_equal(load_results(tmp_path), clean)
    Folder(tmp_path).add([record_of_row(clean.iloc[0].to_dict() | {"trial": 4})])
    pd.testing.assert_frame_equal(load_results(tmp_path)[:4], clean)
    assert pd.read_csv(tmp_path / "results.csv")["trial"].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.25", "25-Jan", "line 5: 'dropout1' should be a number, but is '25-Jan'"),
        (",gap,", ",gab,", "lacks the column 'gap'"),
        ("search", "serch", "line 5: 'phase' should be one of"),
        ("search", "search,extra", "Cannot read"),
    ],
)
def test_a_spoiled_table_names_the_cause(tmp_path, old, new, message):
    path = write(tmp_path) / "results.csv"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(DropsweepError, match=message):
        load_results(path)


@settings(max_examples=25)
@given(st.text("=+-@',;\"<>ab1 ", max_size=8).map(lambda text: text.strip() + "x"))
def test_users_text_stays_text(tmp_path_factory, text):
    folder = write(tmp_path_factory.mktemp("text"), sweep=text, error=text)
    with (folder / "results.csv").open() as file:
        *_, last = csv.DictReader(file)
    assert not last["error"].startswith(("=", "+", "-", "@"))
    assert load_results(folder).iloc[-1][["sweep", "error"]].tolist() == [text, text]


def test_history_without_a_row_is_dropped(tmp_path):
    folder = Folder(write(tmp_path))
    folder.drop_stray_epochs(folder.records()[:3])
    assert load_history(tmp_path)["trial"].tolist() == [0, 1, 2]


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "sweep.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(DropsweepError, match="Upgrade"):
        load_manifest(tmp_path)


def test_a_column_that_is_there_twice_is_refused(tmp_path):
    (tmp_path / "results.csv").write_text("sweep,trial,seed,seed \nmine,0,1,2\n")
    with pytest.raises(DropsweepError, match="two columns called 'seed'"):
        load_results(tmp_path)
