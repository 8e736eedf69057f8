"""From a stored model to predictions."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from support import OWN_MODELS, QUICK, SMALL, TINY, Cli

import dropsweep
from dropsweep.api.given_data import data_arguments
from dropsweep.config.data_schema import TableConfig
from dropsweep.data.sources import prepare

TRAINING = ["model.hidden=[16,16]", "epochs=10", "optimizer.lr=0.01"]
TABLE = ["data=csv", "data.path=table.csv", "data.target=y", *TRAINING]


def made_up(rows=300):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "a": random.normal(size=rows).round(3),
            "city": random.choice(["Oslo", "Köln", "Lima"], rows),
        }
    )
    return frame.assign(y=np.where(frame["a"] + random.normal(0, 0.5, rows) > 0, "=yes", "no"))


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    cli = Cli(tmp_path_factory.mktemp("swept"))
    made_up().to_csv(cli.folder / "table.csv", index=False)
    cli.run(*QUICK, *TABLE, "hydra.sweeper.n_trials=2", "confirm.seeds=2", "data.folds=0")
    config = TableConfig("csv", path=str(cli.folder / "table.csv"), target="y", folds=0)
    test_rows = prepare(config, None).rows()[1]
    (cli.folder / "table.csv").unlink()
    return cli, made_up().iloc[test_rows]


def test_the_test_rows_give_the_stored_loss_with_no_training_data(swept):
    cli, rows = swept
    sweep = dropsweep.load(cli.out)
    predicted = sweep.predict(rows[["city", "a"]].assign(extra=1))
    assert list(predicted) == ["prediction", "probability_=yes", "probability_no"]
    assert predicted.index.equals(rows.index)
    of_truth = predicted["probability_no"].where(rows["y"] == "no", predicted["probability_=yes"])
    loss = -np.log(of_truth).mean()
    rate = sweep.verdict["params"]["model.dropout1"]
    stored = sweep.results.query(f"seed == 1000 and dropout1 == {rate}").iloc[0]
    assert stored["temperature"] != 1
    assert loss == pytest.approx(stored["finished_test_loss"], abs=1e-6)


def test_the_command_writes_a_row_for_each_row_and_keeps_labels_as_text(swept):
    cli, _ = swept
    (cli.folder / "new.csv").write_text("city;a\nOslo;2,5\nParis;-2,5\n;\n")
    for _ in range(2):  # earlier predictions may be replaced
        cli.run("predict", "out", "new.csv", "-o", "predictions.csv")
    written = pd.read_csv(cli.folder / "predictions.csv")
    assert len(written) == 3
    assert written["prediction"].tolist()[:2] == ["'=yes", "no"]
    printed = cli.run("predict", "out", "new.csv").stdout
    assert printed == (cli.folder / "predictions.csv").read_text()
    (cli.folder / "short.csv").write_text("a,b\n1,2\n")
    assert "'city'" in cli.refusal("predict", "out", "short.csv")


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("new.csv", "is the input"),
        ("out/results.csv", "belongs to the run"),
        ("out/winner/x.csv", "belongs to the run"),
        ("notes.csv", "does not hold predictions"),
        ("out/report.html", "written as CSV"),
    ],
)
def test_the_output_replaces_nothing_of_value(swept, output, message):
    cli, rows = swept
    for name in ("new.csv", "notes.csv"):
        rows.to_csv(cli.folder / name, index=False)
    before = {path: path.read_bytes() for path in cli.folder.rglob("*.*")}
    assert message in cli.refusal("predict", "out", "new.csv", "-o", output)
    assert {path: path.read_bytes() for path in cli.folder.rglob("*.*")} == before


def test_the_output_goes_through_a_link_that_leads_to_nothing_of_value(swept, tmp_path):
    cli, rows = swept
    rows.to_csv(cli.folder / "new.csv", index=False)
    target = tmp_path / "target.csv"
    link = tmp_path / "link.csv"
    link.symlink_to(target)

    cli.run("predict", "out", "new.csv", "-o", link)
    assert link.is_symlink()
    assert len(pd.read_csv(target)) == len(rows)

    target.write_text("my notes")
    assert "does not hold predictions" in cli.refusal("predict", "out", "new.csv", "-o", link)
    assert target.read_text() == "my notes"


def test_a_pipe_of_any_name_is_written_to_and_not_read(swept, tmp_path):
    cli, rows = swept
    rows.head(3).to_csv(cli.folder / "new.csv", index=False)
    printed = cli.run("predict", "out", "new.csv").stdout
    pipe = tmp_path / "predictions.pipe"
    os.mkfifo(pipe)

    # Holding both ends open keeps the command from waiting for a reader.
    descriptor = os.open(pipe, os.O_RDWR | os.O_NONBLOCK)
    with os.fdopen(descriptor, "r+b", buffering=0) as ends:
        ends.write(b"not yet read\n")
        cli.run("predict", "out", "new.csv", "-o", pipe)
        assert ends.read().decode() == "not yet read\n" + printed
    assert pipe.is_fifo()


def test_naming_the_standard_output_prints_the_table_alone(swept, tmp_path, capfd):
    cli, rows = swept
    rows.head(3).to_csv(cli.folder / "new.csv", index=False)
    printed = cli.run("predict", "out", "new.csv").stdout
    # `capfd` has put a temporary file behind this descriptor.
    descriptor = Path("/proc/self/fd/1")
    if not descriptor.exists():
        pytest.skip("This system has no /proc.")
    link = tmp_path / "stdout"
    link.symlink_to(descriptor)
    assert cli.run("predict", "out", "new.csv", "-o", link).stdout == printed


class Intruder:
    def __reduce__(self):
        return open, ("intruded", "w")


def test_someone_elses_folder_runs_no_code_unless_allowed(cli, swept):
    cli.run(*SMALL, *OWN_MODELS, "model._target_=moody.Moody", "epochs=1", "hydra.run.dir=out")
    np.save(cli.folder / "new.npy", np.zeros((2, 28, 28), np.uint8))
    assert len(cli.run("predict", "out", "new.npy", *OWN_MODELS[:2]).stdout.splitlines()) == 3
    assert "--allow moody" in cli.refusal("predict", "out", "new.npy")

    author, rows = swept
    theirs = shutil.copytree(author.out, cli.folder / "theirs") / "recommended"
    rows.to_csv(cli.folder / "new.csv", index=False)
    config = theirs / "experiment/recommended.yaml"
    honest = config.read_text()
    for old, new in [
        ("dropsweep.models.MLP", "os.getcwd"),
        ("dropsweep.models.MLP", "dropsweep.models.mlp.torch.load"),
        ("init: default", "init: {_target_: builtins.open, file: intruded, mode: w}"),
    ]:
        config.write_text(honest.replace(old, new))
        assert "whitelist" in cli.refusal("predict", "theirs", "new.csv")
    config.write_text(honest)
    torch.save({"weight": Intruder()}, theirs / "weights.pt")
    assert "holds more than tensors" in cli.refusal("predict", "theirs", "new.csv")
    assert not (cli.folder / "intruded").exists()


def test_a_regression_from_a_frame_predicts_in_the_users_units(tmp_path, capsys):
    frame = made_up(600).assign(
        y=lambda frame: (250_000 + 60_000 * frame["a"] + 9_000 * np.sin(frame.index)).round(2)
    )
    overrides = ["data.target=y", *TRAINING, "confirm.seeds=0", "hydra.sweeper.n_trials=1"]
    sweep = dropsweep.load(dropsweep.run_sweep(overrides, tmp_path / "my sweep (1)", data=frame))
    assert "Verdict" in capsys.readouterr().out
    assert sweep.results["sweep"].tolist() == ["my sweep (1)"] * 4
    assert set(sweep.results["objective.score"]) == {"r2"}
    assert sweep.results["test_acc"].isna().all()
    predicted = sweep.predict(frame)
    assert list(predicted) == ["prediction"]
    assert (predicted["prediction"] - frame["y"]).abs().mean() < 12_000
    with pytest.raises(dropsweep.DropsweepError, match=r"^epochs must be"):
        dropsweep.run_sweep(["epochs=0"], tmp_path / "bad")


@pytest.mark.parametrize("as_frame", [False, True])
def test_a_pair_of_arrays_is_stored_by_its_contents(cli, as_frame):
    x = np.random.default_rng(0).normal(size=(200, 3))
    y = pd.Series(np.where(x[:, 0] > 0, "up", "down"))
    if as_frame:
        x = pd.DataFrame(x)
    arguments = data_arguments((x, y), cli.out / "given")
    assert arguments == data_arguments((x.copy(), y.copy()), cli.out / "given")
    cli.run(*arguments, *TRAINING, "hydra.run.dir=out")
    assert (dropsweep.load(cli.out).predict(x)["prediction"] == y).mean() > 0.9


def test_a_folder_of_images_gives_a_row_for_each_file(cli):
    random = np.random.default_rng(0)
    for name, brightest in (("dark", 90), ("light", 255)):
        (cli.folder / "photos" / name).mkdir(parents=True)
        for index in range(20):
            pixels = random.integers(brightest - 90, brightest, (12, 9, 3), np.uint8)
            Image.fromarray(pixels).save(cli.folder / "photos" / name / f"{index}.png")
    cli.run(
        "data=image_folder",
        "data.path=photos",
        "data.image_size=8",
        *TRAINING,
        "epochs=40",
        "hydra.run.dir=out",
    )
    predicted = dropsweep.load(cli.out).predict(cli.folder / "photos")
    assert len(predicted) == 40
    assert all(row.prediction in row.file for row in predicted.itertuples())


def test_a_sweep_with_conditions_asks_which(cli):
    cli.run(*QUICK, *TINY, "data.train_size=50,100", "sweep.n_points=1")
    np.save(cli.folder / "new.npy", np.zeros((1, 28, 28), np.uint8))
    assert "conditions 1, 2" in cli.refusal("predict", "out", "new.npy")
    first = cli.run("predict", "out", "new.npy", "--condition", "1")
    second = cli.run("predict", "out", "new.npy", "--condition", "2")
    assert first.stdout != second.stdout
