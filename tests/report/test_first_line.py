"""Each kind of verdict, and what its first line and its notes say."""

import re
from dataclasses import replace

import numpy as np
import pytest
from simulation import Simulation, finding_of
from support import references, row

from dropsweep.core.trial import Role
from dropsweep.report.first_line import first_line
from dropsweep.report.notes import remarks, standings_note


def line_of(**simulated):
    return first_line(Simulation(**simulated).finding())


def remarks_on(sweep):
    return " ".join(remarks(sweep.finding()))


def test_the_first_line_gives_round_rates_and_the_gain():
    assert line_of(gain=0.3, trials=40).startswith(
        "Use about model.dropout1=0.4 model.dropout2=0.4: on new examples the loss is 29% lower"
    )


@pytest.mark.parametrize(("rate", "rounded"), [(0.0451, "0.05"), (0.021, "0.02"), (0.004, "0.004")])
def test_advice_to_use_dropout_is_never_rounded_to_none(rate, rounded):
    rows = references()
    for first in (0, 0.2, 0.4):
        for second in (0.1, 0.3, 0.5):
            rows.append(row("search", first, second, 0.2 + 0.001 * (first + second), 0.88))
    rows.append(row("search", 0, rate, 0.1999, 0.88))
    line = first_line(finding_of(rows))
    assert re.match(f"Use (about )?model.dropout1=0 model.dropout2={rounded},", line)


def test_the_model_to_use_is_a_finished_one():
    finding = Simulation(size=5000, seed_noise=0.001).finding()
    expected = {"model.dropout1": 0, "model.dropout2": 0, "checkpoint": "best"}
    assert finding.model_overrides == expected


def test_no_dropout_is_kept_only_if_the_holdout_rules_out_a_gain():
    certain = line_of(size=5000, seed_noise=0.001)
    assert re.match(r"Keep no dropout: .* would improve the loss by 0\.\d% at most\.$", certain)
    small = line_of(size=40, seeds=12, seed_noise=0.0)
    assert "unproven" in small
    assert "with 40 independent holdout examples more seeds would hardly narrow that" in small
    noisy = line_of(size=5000, seed_noise=0.05)
    assert "unproven" in noisy
    assert "5 seeds are too few to tell" in noisy


@pytest.mark.parametrize("gain", [-0.5, 0.5])
@pytest.mark.parametrize("holdout", [{"size": 9}, {"size": 900, "groups": np.arange(900) % 9}])
def test_nine_examples_or_groups_never_give_a_confident_verdict(gain, holdout):
    finding = Simulation(gain=gain, **holdout).finding()
    assert finding.recommendation.name == "undecided"
    assert "unproven: 9 independent holdout examples are too few" in first_line(finding)


def test_two_positives_never_give_a_confident_verdict():
    sweep = Simulation(gain=0.5)
    for trial, examples in sweep.examples.items():
        sweep.examples[trial] = replace(examples, classes=np.arange(400) < 2)
    line = first_line(sweep.finding())
    assert "400 independent holdout examples (2 outside the commonest class)" in line


def test_a_gain_that_costs_too_much_score_on_the_holdout_is_named_and_not_recommended():
    sweep = Simulation(gain=0.3, score_cost=0.03, size=5000, seed_noise=0.001)
    finding = sweep.finding()
    assert finding.recommendation.name == "undecided"
    assert finding.model_role == Role.REFERENCE
    assert "probably cost more than 1 point of accuracy" in first_line(finding)
    remark = '"Lowest loss" loses 3 points of accuracy on the holdout, which exceeds'
    assert remark in remarks_on(sweep)


def test_under_the_accuracy_objective_the_score_decides():
    same_score = Simulation(gain=0.3).finding(objective="accuracy")
    assert same_score.recommendation.name != "best_loss"
    higher_score = Simulation(gain=0.3, score_cost=-0.03).finding(objective="accuracy")
    assert "accuracy is 3.1 points higher" in first_line(higher_score)


def test_a_setting_that_diverged_on_a_seed_is_not_recommended():
    sweep = Simulation(gain=0.3)
    confirmations = [each for each in sweep.rows if each.get("role") == "best_loss"]
    confirmations[0]["state"] = "diverged"
    assert sweep.finding().model_role != Role.BEST_LOSS
    assert "diverged in 1 of 6 runs, which counts against it" in remarks_on(sweep)


def test_intervals_over_seeds_alone_are_trusted_less():
    ours = Simulation(gain=0.3, by_example=False).finding()
    assert ours.recommendation.name == "undecided"
    assert ours.model_role == Role.BEST_LOSS
    assert "seeds only" in standings_note(ours)

    function = {"by_example": False, "score": None, "size": 50_000, "seed_noise": 0.0001}
    assert "on the examples scored here" in line_of(gain=0.3, **function)
    sweep = Simulation(gain=0.02, seed=1, **function)
    for each in sweep.rows:
        each["confirm.worthwhile"] = 0.01
    assert "too small to trust" in first_line(sweep.finding())


def test_the_test_split_is_said_to_flatter():
    assert "flatters" in standings_note(Simulation(gain=0.3, holdout=False).finding())
    assert "flatters" not in standings_note(Simulation(gain=0.3).finding())


@pytest.mark.parametrize("seeds", [0, 1])
def test_nothing_is_claimed_without_confirmation(seeds):
    finding = Simulation(gain=0.3, seeds=seeds).finding()
    assert finding.recommendation.name == "undecided"
    assert finding.model_role == Role.BEST_LOSS
    assert "not been confirmed" in first_line(finding)
    assert "unproven" in first_line(finding)


def test_without_a_reference_the_guess_is_the_lowest_loss_above_the_floor():
    sweep = Simulation(gain=0.3, seeds=0)
    sweep.rows = [each for each in sweep.rows if each["phase"] == "search"]
    assert sweep.finding().model_role == Role.BEST_LOSS
    assert "nothing to compare with" in first_line(sweep.finding())


def test_a_second_look_at_the_holdout_is_counted():
    sweep = Simulation(gain=0.3)
    rates = np.array([0.4, 0.4])
    sweep.add("search", rates, seed=0, luck=0.05)
    assert "looked at" not in remarks_on(sweep)
    sweep.confirm("best_loss", rates)
    assert "looked at 2 times" in remarks_on(sweep)


def test_the_configs_own_rates_are_compared():
    kept = Simulation(gain=0.3, current=(0.4, 0.4), size=5000)
    assert first_line(kept.finding()).startswith("Keep your model.dropout1=0.4 model.dropout2=0.4")
    assert "Against your config" not in remarks_on(kept)

    # The true losses are 0.87 and 0.70 at best.
    beaten = Simulation(gain=0.3, current=(0.1, 0.1), size=5000, trials=40)
    remark = r"Against your config \(dropout1=0.1 dropout2=0.1\), that gains 1[89]% in loss"
    assert re.search(remark, remarks_on(beaten))


def test_no_dropout_is_a_change_for_a_config_that_has_some():
    assert line_of(gain=-0.3, current=(0.4, 0.4), size=5000).startswith("Use ")


def test_the_worst_case_of_the_score_is_named_if_it_is_beyond_the_tolerance():
    sweep = Simulation(gain=0.3, score_cost=0.009, size=40)
    assert re.search(r"points? lower \(at worst 1\.\d points lower\)", first_line(sweep.finding()))
    assert "at worst" not in line_of(gain=0.3)
