import pandas as pd
from support import references, row, table

from dropsweep.core.winner import decide
from dropsweep.report.checks import run_checks
from dropsweep.storage.manifest import DataFacts, Kind, Manifest


def checks(rows, losses=(0.6, 0.5, 0.5, 0.5, 0.5), pairs=None, chance=0.1):
    manifest = Manifest(
        "made up", Kind.SWEEP, ["-m", "epochs=5"], "gap", 0.01, [DataFacts(chance_score=chance)], "cpu", {},
        ranges={"model.dropout1": [0.0, 0.9]}, identity={"optimizer.lr": [0.5], "sweep.pairs": [pairs]},
    )  # fmt: skip
    history = pd.DataFrame({"trial": 0, "epoch": range(1, len(losses) + 1), "test_loss": losses})
    return {
        check.name: check.command for check in run_checks(decide(table(rows))[0], history, manifest)
    }


def test_each_check_shows_only_when_it_applies():
    good = [row("search", 0.5, 0.5, 0.01, 0.88)]
    noisy = [
        row("reference", 0.0, 0.0, 0.2, acc, seed) for seed, acc in enumerate((0.86, 0.88, 0.9))
    ]
    assert checks(references() + good) == {}
    assert checks([*references(), row("search", 0.895, 0.5, 0.1, 0.88)]) == {
        "edge": "dropsweep -m epochs=5 'model.dropout1=interval(0,0.99)'"
    }
    assert checks([*references(), row("search", 0.9, 0.5, 0.1, 0.88)], pairs=[[0.9, 0.5]]) == {}
    assert checks(references(gap=0.015) + good) == {"hardly_overfits": "dropsweep -m epochs=30"}
    assert checks(noisy + good) == {"seed_noise": "dropsweep -m epochs=5 'seed=range(0,3)'"}
    assert checks(
        references()
        + good
        + [row("search", rate, 0.1, 0, 0, state="diverged") for rate in (0.1, 0.2)]
    ) == {"diverged": "dropsweep -m epochs=5 optimizer.lr=0.05"}
    assert list(checks(references(acc=0.1) + good)) == ["learned_nothing"]
    assert checks(references() + good, (0.9, 0.8, 0.7, 0.6, 0.5)) == {}
    assert checks(references(gap=0.015) + good, (0.9, 0.8, 0.7, 0.6, 0.5)) == {
        "too_short": "dropsweep -m epochs=15"
    }


def test_the_checks_follow_the_score_and_not_accuracy():
    rare = {"objective.score": "auc", "train_acc": 0.94, "test_acc": 0.94}
    good = [row("search", 0.5, 0.5, 0.01, 0.8, **rare)]
    assert checks(references(acc=0.8, **rare) + good, chance=0.5) == {}
    assert list(checks(references(acc=0.51, **rare) + good, chance=0.5)) == ["learned_nothing"]
    assert checks(references(acc=0.51, train_score=1.0, **rare) + good, chance=0.5) == {}


def test_any_site_is_widened_within_what_a_rate_can_be():
    rows = [
        each | {"model.attn_drop": each.pop("dropout1")}
        for each in [*references(), row("search", 0.6, 0.5, 0.1, 0.88)]
    ]
    manifest = Manifest(
        "made up",
        Kind.SWEEP,
        ["-m"],
        "gap",
        0.01,
        [],
        "cpu",
        {},
        ranges={"model.attn_drop": [0, 0.6]},
    )
    (check,) = run_checks(
        decide(table(rows))[0], pd.DataFrame(columns=["trial", "epoch", "test_loss"]), manifest
    )
    assert check.command == "dropsweep -m 'model.attn_drop=interval(0,0.99)'"


def test_a_training_function_is_not_told_to_change_keys_that_it_lacks():
    rows = [
        each | {"objective.score": None}
        for each in [*references(gap=0.001), row("search", 0.5, 0.5, 0.0, 0.88)]
    ]
    assert checks(rows) == {"hardly_overfits": ""}
