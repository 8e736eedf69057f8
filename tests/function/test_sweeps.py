"""What the engine does for the built-in loop, it does for a function."""

import json
import re
import shlex

import pytest
from support import ROOT

import dropsweep


def test_a_sweep_recommends_a_setting_that_trains_again(cli, grid, single):
    cli.run(*grid("plain", confirm=3))
    verdict = json.loads((cli.out / "verdict.json").read_text())
    rows = cli.results()
    assert verdict["params"] == {"trainer.dropout": 0.3}
    assert verdict["changes"]["best_loss"]["loss"]["change"] == pytest.approx(-0.09, abs=0.002)
    assert rows["given_seed"].tolist() == rows["seed"].tolist()
    assert rows["holdout_loss"].notna().tolist() == (rows["phase"] == "confirm").tolist()
    history = dropsweep.load_history(cli.out).query("trial == 0")
    assert history["epoch"].tolist() == [0, 100]
    assert history["grad_norm"].iloc[1] == 3

    trial = rows.query("seed == 1000 and `trainer.dropout` == 0.3").iloc[0]
    cli.run(
        *single("plain")[:2],
        "--config-dir",
        "out/recommended",
        "experiment=recommended",
        "hydra.run.dir=saved",
    )
    cli.run(*shlex.split(trial["command"])[1:], "hydra.run.dir=replayed")
    for folder in ("saved", "replayed"):
        again = cli.results(folder=folder).iloc[0]
        assert again[["test_loss", "split"]].tolist() == trial[["test_loss", "split"]].tolist()


def test_seeds_conditions_and_another_key_on_two_workers(cli, single):
    cli.run(
        "-m",
        *single("plain"),
        "sweep=grid",
        "trainer.dropout=0.3",
        "trainer.lr=0.1,0.2",
        "seed=0,1",
        "data.train_size=100,400",
        "trainer.n=${data.train_size}",
        "confirm.seeds=0",
        "hydra.sweeper.n_jobs=2",
        "hydra.sweep.dir=out",
    )
    rows = cli.results()
    distinct = cli.results("search").drop_duplicates(["seed", "trainer.lr", "data.train_size"])
    assert len(distinct) == 8
    assert rows["given_n"].tolist() == rows["data.train_size"].tolist()
    assert rows["split"].nunique() == 1
    winners = dropsweep.select_winner(dropsweep.load_results(cli.out))
    assert winners["data.train_size"].tolist() == [100, 400]
    assert winners["trainer.lr"].tolist() == [0.2, 0.2]


@pytest.mark.parametrize(
    ("more", "announced", "reference"),
    [
        (
            ["+trainer.attn_dropout=0.3"],
            "attn_dropout, mlp_dropout",
            {"attn_dropout": 0, "mlp_dropout": 0},
        ),
        (
            ["trainer.mlp_dropout=0.3"],
            "attn_dropout; not searched: mlp_dropout=0.3",
            {"mlp_dropout": 0},
        ),
        (["sweep.fixed=[mlp_dropout]"], "attn_dropout", {"attn_dropout": 0, "mlp_dropout": 0.2}),
        (
            ["sweep.sites=[p]"],
            "p; not searched: attn_dropout=0.1, mlp_dropout=0.2",
            {"p": 0, "mlp_dropout": 0},
        ),
    ],
)
def test_which_keys_are_sites(cli, sweep, more, announced, reference):
    done = cli.run(*sweep("two_rates", "sweep=random", "sweep.n_points=1", *more))
    assert f"Sites: searching {announced}\n" in done.stdout, done.stdout
    config = (cli.out / "trials/0/config.yaml").read_text()
    assert all(f"  {name}: {float(rate)}\n" in config for name, rate in reference.items())


@pytest.mark.parametrize("more", [[], ["pruner=median", "trainer.has_score=false"]])
def test_report_raises_to_prune_past_the_functions_own_handler(cli, sweep, more):
    cli.run(*sweep("hopeless_with_dropout", "sweep.rates='0.5,0.6,0.7,0.8'", "sweep=random", *more))
    rows = cli.results()
    pruned = rows[rows["state"] == "pruned"]
    assert len(pruned)
    assert (pruned["epochs_run"] < 10).all()
    assert pruned["test_loss"].notna().all()
    finished = {int(path.parent.name) for path in cli.out.glob("trials/*/finished")}
    assert finished == set(rows["trial"]) - set(pruned["trial"])


def test_a_callback_that_cannot_be_imported_says_why(cli):
    (cli.folder / "board.py").write_text("import absent_tracker\n")
    done = cli.run("--allow", "board.py", "+hydra.callbacks.board._target_=board.Board", ok=False)
    assert "board.Board" in done.stderr
    assert "No module named 'absent_tracker'" in done.stderr


def test_callbacks_apply_to_each_trial(cli, grid):
    diary = cli.folder / "diary.txt"
    cli.run(*grid("plain", "+hydra.callbacks.diary._target_=loops.Diary"), DIARY=str(diary))
    rows = dropsweep.load_results(cli.out)
    lines = [line.split() for line in diary.read_text().splitlines()]
    assert [line[0] for line in lines] == ["start", "end"] * 5
    expected = rows[["trainer.dropout", "seed", "test_loss"]].to_numpy()
    assert [list(map(float, line[1:])) for line in lines[1::2]] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("trainer.lrr=0.1", "trainer.lr"),
        ("trainer.seed=1", "Use seed=... instead"),
        ("objective.score=auc", "its score is its test_score"),
        ("epochs=5", "epochs"),
    ],
)
def test_a_key_that_the_function_would_not_get_is_refused(cli, grid, more, message):
    assert message in cli.refusal(*grid("plain", more))
    assert not cli.lines()


def test_the_manuals_first_function_runs_as_written(cli):
    manual = (ROOT / "docs/own-function.md").read_text()
    (source,) = re.findall(r"```python\n(# my.py.*?)```", manual, re.DOTALL)
    (cli.folder / "my.py").write_text(source)
    cli.run(
        "--allow",
        "my.py",
        "trainer=function",
        "trainer._target_=my.train",
        "trainer.steps=20",
        "hydra.run.dir=out",
    )
    assert 0 < cli.results()["gap"].item() < cli.results()["test_loss"].item() < 1
