"""Users' own tables and models, through the command line."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from support import OWN_MODELS, QUICK, ROOT, SMALL

import dropsweep
from dropsweep.config.data_schema import NpzConfig
from dropsweep.data.sources import prepare


def test_an_unscaled_table_learns_with_default_flags(cli):
    load_wine(as_frame=True).frame.to_csv(cli.folder / "wine.csv", index=False)
    done = cli.run(
        *QUICK, "data=csv", "data.path=wine.csv", "data.target=target", "hydra.sweeper.n_trials=2"
    )
    assert "numeric, standardised: alcohol, malic_acid" in done.stdout
    assert cli.results("reference")["test_acc"].min() > 0.9
    assert set(cli.results()["objective.tolerance"]) == {0.0113}  # two of its 178 rows


def test_the_example_runs_on_two_workers_and_its_winner_is_an_experiment(cli):
    example = ROOT / "examples" / "spirals"
    allow = ["--allow", str(example / "spirals.py")]
    config_dir = ["--config-dir", str(example / "conf")]
    size = ["epochs=15", "hydra.sweeper.n_trials=3", "hydra.sweeper.n_jobs=2"]
    cli.run(*allow, *config_dir, *QUICK, "model=residual", "data=spirals", *size)
    assert cli.results("reference")["test_acc"].min() > 0.6
    cli.run(*allow, "--config-dir", "out/winner", "experiment=winner", "hydra.run.dir=again")
    assert cli.results(folder="again")["gap"].item() in cli.results()["gap"].tolist()


@pytest.mark.parametrize(
    "model", [["model=cnn", "optimizer.lr=0.003"], [*OWN_MODELS, "model._target_=moody.lazy"]]
)
def test_other_models_learn(cli, model):
    cli.run(*SMALL, *model, "data.train_size=401", "hydra.run.dir=out")
    assert cli.results()["test_acc"].item() > 0.4


def test_the_holdouts_labels_change_no_search_row_and_not_the_winner(cli):
    random = np.random.default_rng(0)
    x = random.normal(size=(600, 30))
    y = (x[:, 0] + random.normal(size=600) > 0).astype(int)
    path = cli.folder / "data.npz"
    data = ["data=npz", "data.path=data.npz", "epochs=8"]
    sweep = ["objective.tolerance=0.1", "confirm.seeds=2", "hydra.sweeper.n_trials=8"]
    for folder in ("before", "after"):
        np.savez(path, x_train=x[:200], y_train=y[:200], x_test=x[200:], y_test=y[200:])
        cli.run(*QUICK, *data, *sweep, f"hydra.sweep.dir={folder}")
        holdout_rows = prepare(NpzConfig("npz", path=str(path)), None).rows()[2]
        y[holdout_rows] ^= 1
    before = cli.results(folder="before").drop(columns=["sweep", "seconds"])
    after = cli.results(folder="after").drop(columns=["sweep", "seconds"])
    confirming = before["phase"] == "confirm"
    assert before[~confirming].equals(after[~confirming])
    optimum_before = (cli.folder / "before/optimization_results.yaml").read_text()
    optimum_after = (cli.folder / "after/optimization_results.yaml").read_text()
    assert optimum_before == optimum_after
    summed_accuracy = before["holdout_acc"] + after["holdout_acc"]
    assert summed_accuracy[confirming].tolist() == pytest.approx([1] * confirming.sum())
    chosen = ["role", "dropout1", "dropout2", "seed", "best_epoch", "test_loss"]
    assert before[chosen].equals(after[chosen])
    assert before["best_epoch"].notna().sum() == 2


def test_each_condition_gets_the_tolerance_of_its_own_test_split(cli):
    load_wine(as_frame=True).frame.to_csv(cli.folder / "wine.csv", index=False)
    table = ["data=csv", "data.path=wine.csv", "data.target=target", "epochs=1", "model.hidden=[8]"]
    cli.run(*QUICK, *table, "data.holdout=0,0.5", "sweep.n_points=1")
    results = dropsweep.load_results(cli.out)
    tolerances = results.groupby("data.holdout")["objective.tolerance"].unique()
    assert tolerances.map(list).to_dict() == {0: [0.0378], 0.5: [0.0741]}


def test_uneven_classes_are_guarded_by_auc_and_one_logit_serves_for_two(cli):
    random = np.random.default_rng(0)
    x = random.normal(size=(2000, 4))
    np.savez(cli.folder / "rare.npz", x=x, y=x[:, 0] + random.normal(size=2000) > 2.3)
    arguments = [*OWN_MODELS, "data=npz", "data.path=rare.npz", "epochs=20", "optimizer.lr=0.01"]
    done = cli.run(*QUICK, *arguments, "model._target_=moody.one_logit", "hydra.sweeper.n_trials=1")
    results = cli.results()
    assert set(results["objective.score"]) == {"auc"}
    assert results["test_score"].between(0.8, 0.97).all()
    assert "learned nothing" not in done.stdout
    assert "Remove the final Sigmoid" in cli.refusal(
        *arguments, "model._target_=moody.one_logit", "model.squash=true"
    )


def test_a_model_with_an_embedding_gets_its_token_ids(cli):
    x = np.random.default_rng(0).integers(0, 30, (600, 6))
    np.savez(cli.folder / "tokens.npz", x=x, y=(x == 7).any(axis=1))
    model = [
        *OWN_MODELS,
        "model._target_=moody.embedded",
        "optimizer.lr=0.03",
        "objective.score=accuracy",
    ]
    cli.run(*model, "data=npz", "data.path=tokens.npz", "epochs=15", "hydra.run.dir=out")
    assert cli.results()["test_acc"].item() > 0.95
    new = np.array([[1, 2, 7, 3, 4, 5], [1, 2, 8, 3, 4, 5]])
    predicted = dropsweep.load(cli.out, allow=OWN_MODELS[1]).predict(new)
    assert predicted["prediction"].tolist() == [True, False]


def test_a_nested_target_is_built_from_the_seed(cli):
    nested = [
        *SMALL,
        *OWN_MODELS,
        "model._target_=moody.wrapper",
        "model.body={_target_:moody.Body}",
        "model.dropout1=0",
    ]
    for seed in (0, 1, 0):
        cli.run(*nested, "epochs=1", f"seed={seed}", "hydra.run.dir=out")
    first, other, again = cli.results()["test_loss"]
    assert first == again != other


def test_a_path_and_a_name_work_as_the_shell_delivers_them(cli):
    folder = cli.folder / "My Files (1)"
    folder.mkdir()
    x = np.random.default_rng(0).normal(size=(80, 2))
    frame = pd.DataFrame(
        {
            "a\x1b[2J": x[:, 0],
            "größe (m)": x[:, 1],
            "Price, ${net}": np.where(x[:, 0] > 0, "up", "down"),
        }
    )
    frame.to_csv(folder / "données, 2026.csv", index=False)
    table = [
        "data=csv",
        "data.path=~/My Files (1)/données, 2026.csv",
        "data.drop=[größe (m)]",
        "epochs=2",
    ]
    arguments = [*QUICK, *table, 'data.target="Price, \\${net}"', "hydra.sweeper.n_trials=1"]
    done = cli.run(*arguments, HOME=str(cli.folder))
    assert "a\\x1b[2J" in done.stdout
    assert "\x1b" not in done.stdout
    cli.run(*arguments, "hydra.sweeper.n_trials=2", HOME=str(cli.folder))
    cli.run("--config-dir", "out/winner", "experiment=winner", "hydra.run.dir=again")
    assert cli.results(folder="again")["gap"].item() in cli.results()["gap"].tolist()


def test_a_file_that_a_model_leaves_open_is_flushed_when_a_single_run_ends(cli):
    (cli.folder / "logged.py").write_text(
        "from torch import nn\nLOG = open('log.txt', 'a')\n"
        "def make(in_features, n_classes):\n"
        "    LOG.write('built')\n"
        "    return nn.Sequential(nn.Flatten(), nn.Linear(in_features, n_classes))\n"
    )
    cli.spawn("--allow", "logged.py", "model=custom", "model._target_=logged.make", *SMALL)
    assert (cli.folder / "log.txt").read_text().startswith("built")


def test_a_tilde_that_names_no_user_is_an_ordinary_path(cli):
    message = cli.refusal("data=csv", "data.path=~nobody-at-all/x.csv", "data.target=y")
    assert "there is no file at" in message
