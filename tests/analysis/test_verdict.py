import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import references, row, table

from dropsweep.results.checks import run_checks
from dropsweep.results.confirmation import confirm, ties
from dropsweep.results.manifest import DataFacts, Manifest
from dropsweep.results.rule import decide
from dropsweep.results.verdict import verdict


def simulated(seed, gap_effect=0.0, loss_effect=0.0):
    """A search whose winner is picked from noise, and then its confirmation."""
    random = np.random.default_rng(seed)

    def trial(phase, rate, seed):
        gap, loss = random.normal([0.2 + gap_effect * (rate > 0), 0.5 + loss_effect * (rate > 0)], 0.01)
        scores = {"train_loss": loss - gap, "holdout_loss": loss, "holdout_acc": random.normal(0.88, 0.002)}
        return row(phase, rate, rate, random.normal(gap, 0.002), random.normal(0.88, 0.002), seed, **scores)

    search = [trial("search", (n + 1) / 25, 0) for n in range(20)]
    winner = min(search, key=lambda each: each["gap"])["dropout1"]
    confirmation = [trial("confirm", rate, 1000 + n) for rate in (0.0, winner) for n in range(5)]
    return decide(table([trial("reference", 0.0, n) for n in range(3)] + search + confirmation))[0]


def sentence(decision):
    return verdict(decision, confirm(decision))


def test_without_an_effect_a_gain_is_claimed_as_rarely_as_the_level_promises():
    claims = sum("no dropout: smaller gap" in sentence(simulated(seed)) for seed in range(400))
    assert 3 <= claims <= 19  # one tail of a 95% interval: 10 expected


def test_a_planted_effect_is_found():
    assert sum("no dropout: smaller gap" in sentence(simulated(seed, -0.04)) for seed in range(50)) >= 47


def test_a_cost_is_named_beside_the_gain():
    assert sentence(simulated(0, -0.1, 0.1)).endswith("smaller gap, but worse loss.")
    assert sentence(simulated(0)).endswith("no detectable difference in gap.")


def test_the_interval_is_the_paired_t_interval_on_the_holdout():
    decision = simulated(1, -0.04)
    winner, reference = (
        decision.rows_of(point, "confirm")["holdout_loss"] for point in (decision.winner, decision.reference)
    )
    change = confirm(decision).changes["loss"]
    assert (change.low, change.high) == pytest.approx(tuple(stats.ttest_rel(winner, reference).confidence_interval()))


def test_nothing_is_claimed_without_confirmation_and_close_trials_tie():
    search = [row("search", rate, 0.5, gap, 0.88) for rate, gap in ((0.5, 0.1), (0.4, 0.102), (0.1, 0.15))]
    (decision,) = decide(table(references() + search))
    assert "not been confirmed" in sentence(decision)
    assert ties(decision)["dropout1"].tolist() == [0.4]


def checks(rows, losses=(0.6, 0.5, 0.5, 0.5, 0.5), pairs=None):
    manifest = Manifest(
        "made up", "sweep", ["-m", "epochs=5"], "gap", 0.01, [DataFacts({}, "", 1, 1, 1, 10, 0.1)], "cpu", {},
        ranges={"model.dropout1": [0.0, 0.9]}, identity={"optimizer.lr": 0.5, "sweep.pairs": pairs},
    )  # fmt: skip
    history = pd.DataFrame({"trial": 0, "epoch": range(1, len(losses) + 1), "test_loss": losses})
    return {check.name: check.command for check in run_checks(decide(table(rows))[0], history, manifest)}


def test_each_check_shows_only_when_it_applies():
    good = [row("search", 0.5, 0.5, 0.01, 0.88)]
    noisy = [row("reference", 0.0, 0.0, 0.2, acc, seed) for seed, acc in enumerate((0.86, 0.88, 0.9))]
    assert checks(references() + good) == {}
    assert checks([*references(), row("search", 0.895, 0.5, 0.1, 0.88)]) == {
        "edge": "dropsweep -m epochs=5 'model.dropout1=interval(0,0.99)'"
    }
    assert checks([*references(), row("search", 0.9, 0.5, 0.1, 0.88)], pairs=[[0.9, 0.5]]) == {}
    assert checks(references(gap=0.015) + good) == {"hardly_overfits": "dropsweep -m epochs=30"}
    assert checks(noisy + good) == {"seed_noise": "dropsweep -m epochs=5 'seed=range(0,3)'"}
    assert checks(references() + good + [row("search", rate, 0.1, 0, 0, state="diverged") for rate in (0.1, 0.2)]) == {
        "diverged": "dropsweep -m epochs=5 optimizer.lr=0.05"
    }
    assert list(checks(references(acc=0.1) + good)) == ["learned_nothing"]
    assert checks(references() + good, (0.9, 0.8, 0.7, 0.6, 0.5)) == {}
    assert checks(references(gap=0.015) + good, (0.9, 0.8, 0.7, 0.6, 0.5)) == {"too_short": "dropsweep -m epochs=15"}
