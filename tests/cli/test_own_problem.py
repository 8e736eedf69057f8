"""Users' own tables and models, through the command line."""

import numpy as np
import pytest
from sklearn.datasets import load_wine
from support import OWN_MODELS, QUICK, ROOT, SMALL


def test_an_unscaled_table_learns_with_default_flags(cli):
    load_wine(as_frame=True).frame.to_csv(cli.folder / "wine.csv", index=False)
    done = cli.run(*QUICK, "data=csv", "data.path=wine.csv", "data.target=target", "hydra.sweeper.n_trials=2")
    assert "numeric, standardised: alcohol, malic_acid" in done.stdout
    assert cli.results("reference")["test_acc"].min() > 0.9
    assert "tolerance of 0.07" in (cli.out / "report.html").read_text()  # two of its 27 test rows


def test_the_example_runs_on_two_workers_and_its_winner_is_an_experiment(cli):
    example = ROOT / "examples" / "spirals"
    allow = ["--allow", str(example / "spirals.py")]
    cli.run(
        *allow, "--config-dir", str(example / "conf"), *QUICK, "model=residual", "data=spirals", "epochs=15",
        "hydra.sweeper.n_trials=3", "hydra.sweeper.n_jobs=2",
    )  # fmt: skip
    assert cli.results("reference")["test_acc"].min() > 0.6
    cli.run(*allow, "--config-dir", "out/winner", "experiment=winner", "hydra.run.dir=again")
    assert cli.results(folder="again")["gap"].item() in cli.results()["gap"].tolist()


@pytest.mark.parametrize("model", [["model=cnn", "optimizer.lr=0.003"], [*OWN_MODELS, "model._target_=moody.lazy"]])
def test_other_models_learn(cli, model):
    cli.run(*SMALL, *model, "data.train_size=401", "hydra.run.dir=out")
    assert cli.results()["test_acc"].item() > 0.4


def test_the_holdouts_labels_change_no_search_row_and_not_the_winner(cli):
    from dropsweep.config.data_schema import NpzConfig
    from dropsweep.data.sources import prepare

    random = np.random.default_rng(0)
    x = random.normal(size=(600, 30))
    y = (x[:, 0] + random.normal(size=600) > 0).astype(int)
    path = cli.folder / "data.npz"
    for folder in ("before", "after"):
        np.savez(path, x_train=x[:200], y_train=y[:200], x_test=x[200:], y_test=y[200:])
        cli.run(
            *QUICK, "data=npz", "data.path=data.npz", "epochs=8", "objective.tolerance=0.1", "confirm.seeds=2",
            "hydra.sweeper.n_trials=8", f"hydra.sweep.dir={folder}",
        )  # fmt: skip
        y[prepare(NpzConfig("npz", path=str(path)), None).rows()[2]] ^= 1
    before, after = (cli.results(folder=name).drop(columns=["sweep", "seconds"]) for name in ("before", "after"))
    confirming = before["phase"] == "confirm"
    assert before[~confirming].equals(after[~confirming])
    assert len({(cli.folder / name / "optimization_results.yaml").read_text() for name in ("before", "after")}) == 1
    assert (before["holdout_acc"] + after["holdout_acc"])[confirming].tolist() == pytest.approx([1] * 4)
