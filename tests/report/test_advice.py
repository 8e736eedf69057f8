import pandas as pd
from simulation import finding_of, manifest_with
from support import references, row

from dropsweep.report.advice import advise
from dropsweep.storage.manifest import DataFacts
from dropsweep.verdict.checks import (
    AtEdge,
    HardlyOverfits,
    LearnedNothing,
    ManyDiverged,
    NoisySeeds,
    TooShort,
    run_checks,
)

SETTLED = (0.6, 0.5, 0.5, 0.5, 0.5)
FALLING = (0.9, 0.8, 0.7, 0.6, 0.5)
GOOD = [row("search", 0.5, 0.5, 0.01, 0.88)]


def commands(rows, losses=SETTLED, pairs=None, chance=0.1):
    """The command that is advised for each kind of concern. `losses` are the reference's."""
    manifest = manifest_with(
        command=["-m", "epochs=5"],
        data=[DataFacts(chance_score=chance)],
        ranges={"model.dropout1": [0.0, 0.9]},
        identity={"optimizer.lr": [0.5], "sweep.pairs": [pairs]},
    )
    finding = finding_of(rows, manifest)
    history = pd.DataFrame({"trial": 0, "epoch": range(1, len(losses) + 1), "test_loss": losses})
    concerns = run_checks(finding, history)
    return {type(concern): advise(finding, concern).command for concern in concerns}


def test_a_sound_sweep_needs_no_advice():
    assert commands(references() + GOOD) == {}
    assert commands(references() + GOOD, losses=FALLING) == {}


def test_a_range_is_widened_at_its_edge_but_listed_pairs_are_not():
    near_edge = [*references(), row("search", 0.895, 0.5, 0.1, 0.88)]
    wider = "dropsweep -m epochs=5 'model.dropout1=interval(0,0.99)'"
    assert commands(near_edge) == {AtEdge: wider}
    at_edge = [*references(), row("search", 0.9, 0.5, 0.1, 0.88)]
    assert commands(at_edge, pairs=[[0.9, 0.5]]) == {}


def test_a_small_gap_calls_for_longer_training():
    rows = references(gap=0.015) + GOOD
    assert commands(rows) == {HardlyOverfits: "dropsweep -m epochs=30"}
    assert commands(rows, losses=FALLING) == {TooShort: "dropsweep -m epochs=15"}


def test_noisy_seeds_call_for_more():
    scores = (0.86, 0.88, 0.9)
    noisy = [row("reference", 0.0, 0.0, 0.2, score, seed) for seed, score in enumerate(scores)]
    assert commands(noisy + GOOD) == {NoisySeeds: "dropsweep -m epochs=5 'seed=range(0,3)'"}


def test_divergence_calls_for_a_lower_learning_rate():
    diverged = [row("search", rate, 0.1, 0, 0, state="diverged") for rate in (0.1, 0.2)]
    lower = "dropsweep -m epochs=5 optimizer.lr=0.05"
    assert commands(references() + GOOD + diverged) == {ManyDiverged: lower}


def test_a_reference_at_chance_has_learned_nothing():
    assert list(commands(references(acc=0.1) + GOOD)) == [LearnedNothing]


def test_the_checks_follow_the_score_and_not_accuracy():
    rare = {"objective.score": "auc", "train_acc": 0.94, "test_acc": 0.94}
    good = [row("search", 0.5, 0.5, 0.01, 0.8, **rare)]
    assert commands(references(acc=0.8, **rare) + good, chance=0.5) == {}
    assert list(commands(references(acc=0.51, **rare) + good, chance=0.5)) == [LearnedNothing]
    assert commands(references(acc=0.51, train_score=1.0, **rare) + good, chance=0.5) == {}


def test_any_site_is_widened_within_what_a_rate_can_be():
    rows = [*references(), row("search", 0.6, 0.5, 0.1, 0.88)]
    for each in rows:
        each["model.attn_drop"] = each.pop("dropout1")
    finding = finding_of(rows, manifest_with(ranges={"model.attn_drop": [0, 0.6]}))
    (concern,) = run_checks(finding, pd.DataFrame(columns=["trial", "epoch", "test_loss"]))
    assert advise(finding, concern).command == "dropsweep -m 'model.attn_drop=interval(0,0.99)'"


def test_a_training_function_is_not_told_to_change_keys_that_it_lacks():
    rows = [*references(gap=0.001), row("search", 0.5, 0.5, 0.0, 0.88)]
    of_function = [each | {"objective.score": None} for each in rows]
    assert commands(of_function) == {HardlyOverfits: None}
