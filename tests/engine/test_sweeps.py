"""What a sweep searches, and what it leaves."""

import io
import re
import shlex
import time

import pandas as pd
import pytest
import torch
from fakes import more_dropout_less_gap
from omegaconf import OmegaConf
from support import METRICS, MOODY, OWN_MODELS, QUICK, SMALL, SWEEP, TINY, Cli

import dropsweep
from dropsweep.config.data_schema import DataConfig
from dropsweep.data.sources import prepare
from dropsweep.models import MLP
from dropsweep.trainers.builtin.batches import load_splits
from dropsweep.trainers.builtin.loop import evaluate

MAIN = [
    *SWEEP,
    "epochs=25",
    "objective.tolerance=0.08",
    "hydra.sweeper.n_trials=6",
    "hydra.sweeper.n_jobs=2",
    "confirm.seeds=3",
]


def test_a_sweep_from_search_to_replay(cli):
    done = cli.run(*MAIN, figures=True)
    results = cli.results()
    roles = cli.results("confirm").groupby("role")["seed"].apply(sorted).to_dict()
    assert results["phase"].value_counts().to_dict() == {
        "reference": 3,
        "search": 6,
        "confirm": 3 * len(roles),
    }
    assert roles.keys() >= {"reference", "winner", "early_stop"} and {
        *map(tuple, roles.values())
    } == {(1000, 1001, 1002)}
    assert results["holdout_acc"].notna().equals(results["phase"] == "confirm")
    assert not cli.results("reference")[["dropout1", "dropout2"]].any(axis=None)
    assert (
        pd.read_csv(cli.out / "history.csv")
        .groupby("trial")
        .size()
        .equals(results.set_index("trial")["epochs_run"].sort_index())
    )
    assert len(list(cli.out.glob("trials/*/config.yaml"))) == len(results)
    cli.assert_study_agrees()
    assert "\x1b" not in done.stdout
    assert (cli.out / "figures/gap_map.png").exists()

    winner = results.set_index("trial").loc[dropsweep.select_winner(results)["trial"].item()]
    assert winner["phase"] == "search"
    assert OmegaConf.to_container(OmegaConf.load(cli.out / "optimization_results.yaml")) == {
        "name": "optuna",
        "best_params": {"model.dropout1": winner["dropout1"], "model.dropout2": winner["dropout2"]},
        "best_value": winner["gap"],
    }
    model = MLP(784, 10, [24, 24])
    model.load_state_dict(torch.load(cli.out / "winner/weights.pt", weights_only=True))
    test_split = load_splits(prepare(DataConfig("fashion_sample"), None), torch.device("cpu")).test
    scored = evaluate(model, test_split)
    confirmed = results.query("role == 'winner' and seed == 1000").iloc[0]
    assert confirmed["dropout1"] == winner["dropout1"]
    expected = (confirmed["test_loss"], confirmed["test_acc"])
    assert (scored.loss, scored.accuracy) == pytest.approx(expected, abs=1e-6)

    shared = results.query("seed == 1000 and dropout1 == 0 and dropout2 == 0").iloc[:2]
    assert shared["phase"].tolist() == ["reference", "confirm"]
    assert shared["test_loss"].nunique() == 1
    assert (shared["seconds"] > 0).tolist() == [True, False]
    assert shared.filter(like="holdout_").notna().any(axis=1).tolist() == [False, True]

    stopped_early = results.query("role == 'early_stop'").iloc[0]
    for name, row in {"winner": winner, "early": stopped_early}.items():
        cli.run(*shlex.split(row["command"])[1:], f"hydra.run.dir={name}")
        assert cli.results(folder=name).iloc[0][METRICS].tolist() == row[METRICS].tolist()
    curve = (
        pd.read_csv(cli.out / "history.csv")
        .query(f"trial == {stopped_early['trial']}")
        .set_index("epoch")["test_loss"]
    )
    assert (stopped_early["best_epoch"], stopped_early["test_loss"]) == (
        curve.idxmin(),
        curve.min(),
    )

    cli.run("--config-dir", "out/recommended", "experiment=recommended", "hydra.run.dir=again")
    trained = torch.load(cli.folder / "again/trials/0/weights.pt")
    torch.testing.assert_close(
        torch.load(cli.out / "recommended/weights.pt"), trained, rtol=0, atol=0
    )
    printed = done.stdout.partition("Train it: ")[2].splitlines()[0]
    assert printed.endswith(" checkpoint=best")
    is_delivered = results["command"] == printed.removesuffix(" checkpoint=best")
    delivered = results[is_delivered].query("phase == 'confirm'").iloc[0]
    finished = ["finished_test_loss", "finished_holdout_loss", "finished_epoch", "temperature"]
    assert cli.results(folder="again").iloc[0][finished].tolist() == delivered[finished].tolist()

    before = cli.lines()
    weights = (cli.out / "winner/weights.pt").read_bytes()
    for path in cli.out.rglob("weights.pt"):
        path.unlink()
    cli.run(*MAIN)
    assert cli.lines() == before
    assert (cli.out / "winner/weights.pt").read_bytes() == weights


def test_an_interval_follows_the_type_of_its_key(cli, fake):
    cli.run(
        *SWEEP,
        "sweep=random",
        "model.dropout1=interval(0,1)",
        "model.dropout2=0.3",
        "epochs=interval(1.0,3.0)",
        "optimizer=sgd,adam",
        "model.hidden=[8,8],[16,16,16]",
        "optimizer.lr=tag(log,interval(0.001,0.1))",
        "hydra.sweeper.n_trials=10",
        figures=True,
    )
    rows = cli.results("search")
    assert rows["dropout1"].between(0, 1, "neither").all()
    assert rows["dropout1"].is_unique
    assert set(rows["dropout2"]) == {0.3}
    assert rows["epochs"].dtype == int
    assert rows["epochs"].nunique() > 1
    assert (set(rows["optimizer"]), set(rows["model.hidden"])) == (
        {"sgd", "adam"},
        {"[8,8]", "[16,16,16]"},
    )
    for row in rows.to_dict("records"):
        config = OmegaConf.load(cli.out / f"trials/{row['trial']}/config.yaml")
        assert (config.optimizer.name, config.optimizer.lr, config.epochs) == (
            row["optimizer"],
            row["optimizer.lr"],
            row["epochs"],
        )
    assert (cli.out / "figures/effects.png").exists()


def test_a_grid_runs_each_point_of_hydras_expansion_once(cli, fake):
    cli.run(*SWEEP, "sweep=grid", "model.dropout1=range(0,0.5,0.1)", "model.dropout2=0.3")
    assert cli.results("search")[["dropout1", "dropout2"]].to_numpy().tolist() == [
        [rate, 0.3] for rate in (0, 0.1, 0.2, 0.3, 0.4)
    ]
    cli.assert_study_agrees()


def test_seeds_are_replicates_and_data_values_are_conditions(cli, fake):
    arguments = [
        *SWEEP,
        "sweep=grid",
        "model.dropout1=0.1,0.6",
        "seed=3,4",
        "data.train_size=100,400",
    ]
    done = cli.run(*arguments)
    counts = cli.results().groupby(["data.train_size", "phase"]).size()
    assert counts.to_dict() == {
        (size, phase): n for size in (100, 400) for phase, n in (("reference", 3), ("search", 4))
    }
    assert (
        "Verdict for data.train_size=100" in done.stdout
        and "Verdict for data.train_size=400" in done.stdout
    )
    saved = OmegaConf.load(cli.out / "optimization_results.yaml").conditions
    winners = dropsweep.select_winner(cli.results())
    assert [entry.best_value for entry in saved] == pytest.approx(winners["gap"].tolist())
    before = cli.lines()
    cli.run(*arguments)
    assert cli.lines() == before


def test_the_comparison_runs_its_four_pairs(cli, fake):
    done = cli.run(*SWEEP, "experiment=comparison", "seed=0,1")
    pairs = cli.results("search").groupby(["dropout1", "dropout2"]).size()
    assert pairs.to_dict() == {(0, 0): 2, (0.2, 0.5): 2, (0.2, 0.7): 2, (0.7, 0.7): 2}
    assert "sd over seeds" in done.stdout


def test_a_small_space_is_not_repeated_and_an_idle_rate_not_searched(cli, fake):
    done = cli.run(
        *SWEEP, "model.hidden=[16]", "model.dropout1=0.1,0.2,0.3", "hydra.sweeper.n_trials=9"
    )
    assert sorted(cli.results("search")["dropout1"]) == [0.1, 0.2, 0.3]
    assert set(cli.results()["dropout2"]) == {0}
    assert "dropout2 is not searched" in done.stdout
    assert "Running 3 search trials, not 9" in done.stdout


def test_a_pareto_search_with_a_custom_space(cli, fake):
    cli.run(
        *MOODY,
        "objective=pareto",
        "hydra.sweeper.custom_search_space=moody.search_momentum",
        "hydra.sweeper.n_trials=6",
    )
    assert cli.results("search")["optimizer.momentum"].between(0.1, 0.5).all()
    solutions = OmegaConf.load(cli.out / "optimization_results.yaml").solutions
    assert sorted(list(solution["values"]) for solution in solutions) == sorted(
        trial.values for trial in cli.study().best_trials
    )


@pytest.mark.parametrize("pruner", ["floor", "median"])
def test_hopeless_trials_are_pruned_but_never_the_reference(cli, pruner):
    cli.run(
        *SWEEP, "sweep=grid", f"pruner={pruner}", "epochs=20", "model.dropout1=0.01,0.02,0.03,1.0"
    )
    results = cli.results().set_index("dropout1")
    assert results.loc[1.0, "state"] == "pruned"
    assert results.loc[1.0, "epochs_run"] < 20
    assert set(results.loc[0.0, "state"]) == {"complete"}


def test_the_stock_optuna_sweeper_does_not_pick_a_collapsed_model(cli):
    cli.run(
        *SWEEP,
        "hydra/sweeper=optuna",
        "hydra/sweeper/sampler=grid",
        "epochs=10",
        "model.dropout1=0.1,1.0",
        "model.dropout2=0.1,0.2",
    )
    rows = cli.results("search")
    assert rows.loc[rows["gap"].idxmin(), "dropout1"] == 1.0
    assert (
        OmegaConf.load(cli.out / "optimization_results.yaml").best_params["model.dropout1"] == 0.1
    )
    assert len(cli.results("reference")) == 3
    assert (cli.out / "report.html").exists()


def test_other_sweepers_and_launchers_write_the_same_rows(tmp_path):
    cli = Cli(tmp_path)
    points = ["-m", *TINY, "confirm.seeds=0", "model.dropout1=0.1,0.6"]
    ways = {
        "ours": ["sweep=grid"],
        "basic": ["hydra/sweeper=basic"],
        "joblib": ["sweep=grid", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"],
    }
    tables = []
    for name, extra in ways.items():
        cli.run(*points, *extra, f"hydra.sweep.dir={name}")
        rows = cli.results("search", name).sort_values("dropout1", ignore_index=True)
        tables.append(rows.drop(columns=["sweep", "trial", "seconds", "command"]))
    assert len(tables[0]) == 2
    assert tables[1].equals(tables[2])
    assert tables[0].equals(tables[1])


def test_a_stock_sweeper_reads_a_dataset_once_for_all_its_jobs(cli):
    data = ["data=dataset", "data.train={_target_:moody.data_that_counts_its_readings}", "epochs=1"]
    model = [*OWN_MODELS, "model._target_=moody.Moody", "model.dropout1=0.1,0.2,0.3"]
    cli.run("-m", "hydra/sweeper=basic", *model, *data, "hydra.sweep.dir=out")
    assert len(cli.results()) == 3
    assert (cli.folder / "readings").read_text() == "x"


def test_a_terminal_gets_a_bar_with_the_time_left(cli, fake, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr("support.StringIO", Terminal)
    fake.outcome = lambda config: time.sleep(0.1) or more_dropout_less_gap(config)
    done = cli.run(*SWEEP, "hydra.sweeper.n_trials=2", TERM="xterm", NO_COLOR="1")
    assert re.search(r"/5 trials, about \d+ s left", done.stdout)


def test_more_workers_than_trials(cli):
    done = cli.run(*SWEEP, "hydra.sweeper.n_jobs=64", "hydra.sweeper.n_trials=2", "confirm.seeds=1")
    assert "64 at a time" in done.stdout
    assert set(cli.results()["state"]) == {"complete"}
    assert len(cli.results("search")) == 2
    assert len(cli.results("reference")) == 3
    cli.assert_study_agrees()


def test_a_model_that_is_random_without_its_sites_has_no_reference_called_no_dropout(cli):
    model = [
        *QUICK,
        *SMALL,
        *OWN_MODELS,
        "model._target_=moody.three_rates",
        "hydra.sweeper.n_trials=1",
    ]
    still_random = cli.run(*model, "confirm.seeds=2").stdout.lower()
    assert "the sites at 0" in still_random and "no dropout" not in still_random
    assert (
        "no dropout"
        in cli.run(*model, "confirm.seeds=2", "model.p=0", "hydra.sweep.dir=other").stdout.lower()
    )
