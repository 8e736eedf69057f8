import json
import subprocess
import sys

import numpy as np
import pytest
from support import references, row, table

from dropsweep.core.trial import Examples, Role
from dropsweep.core.winner import decide
from dropsweep.report.conclusion import conclude, report
from dropsweep.report.headline import first_line
from dropsweep.report.remarks import coverage, remarks
from dropsweep.storage.manifest import DataFacts, Kind, Manifest
from dropsweep.verdict.confirmation import Measure
from dropsweep.verdict.findings import Finding, analyse, verdict_of
from dropsweep.verdict.noise import ties


def manifest(**fields):
    return Manifest(
        "made up", Kind.SWEEP, ["-m"], "gap", 0.01, fields.pop("data", []), "cpu", {}, **fields
    )


def test_without_an_effect_a_change_is_rarely_recommended(simulate):
    names = [simulate(seed, size=100, trials=6).finding().recommendation.name for seed in range(60)]
    assert sum(name not in ("reference", "undecided") for name in names) <= 3


def test_a_planted_effect_is_found(simulate):
    names = [simulate(seed, gain=0.1).finding().recommendation.name for seed in range(15)]
    assert set(names) <= {"best_loss", "winner"}


def test_the_first_line_gives_round_rates_and_the_gain(simulate):
    finding = simulate(gain=0.3, trials=40).finding()
    assert first_line(finding).startswith(
        "Use about model.dropout1=0.4 model.dropout2=0.4: on new examples the loss is 29% lower"
    )
    for leeway in finding.leeways.values():  # the true loss is within 2% from 0.28 to 0.52
        assert 0.25 <= leeway.low <= 0.35 and 0.45 <= leeway.high <= 0.55
    assert (
        finding.command(finding.model_role)
        == f"dropsweep {finding.decision.model_trial(Role.BEST_LOSS)}"
    )


@pytest.mark.parametrize(("rate", "rounded"), [(0.0451, "0.05"), (0.021, "0.02"), (0.004, "0.004")])
def test_advice_to_use_dropout_is_never_rounded_to_none(rate, rounded):
    search = [
        row("search", a, b, 0.2 + 0.001 * (a + b), 0.88)
        for a in (0, 0.2, 0.4)
        for b in (0.1, 0.3, 0.5)
    ]
    (decision,) = decide(table([*references(), *search, row("search", 0, rate, 0.1999, 0.88)]))
    assert first_line(Finding(decision, [], None)).endswith(
        f"use about model.dropout1=0 model.dropout2={rounded}."
    )


def test_stopping_early_is_recommended_when_it_is_the_better_cure(simulate):
    finding = simulate(gain=0.1, stop=0.3).finding()
    assert first_line(finding).startswith(
        "Stop early, at about epoch 4 of 10 (checkpoint=best), and keep no dropout"
    )
    assert finding.params() == {"model.dropout1": 0, "model.dropout2": 0, "checkpoint": "best"}


def test_no_dropout_is_kept_only_if_the_holdout_rules_out_a_gain(simulate):
    assert first_line(simulate(size=5000, seed_noise=0.001).finding()).startswith(
        "Keep no dropout: nothing"
    )
    assert first_line(simulate(size=40).finding()).startswith(
        "Too few examples to tell: with 40 independent holdout"
    )
    assert first_line(simulate(size=5000, seed_noise=0.05).finding()).startswith(
        "Too few seeds to tell: with confirm.seeds=5"
    )


@pytest.mark.parametrize("gain", [-0.5, 0.5])
@pytest.mark.parametrize("holdout", [{"size": 9}, {"size": 900, "groups": np.arange(900) % 9}])
def test_nine_examples_or_groups_never_give_a_confident_verdict(simulate, gain, holdout):
    finding = simulate(gain=gain, **holdout).finding()
    assert finding.recommendation.name == "undecided"
    assert first_line(finding).startswith("Too few examples to tell: 9 ")


def test_a_loss_is_never_asked_to_fall_by_more_than_all_of_it(simulate):
    line = first_line(simulate(seed_noise=0.2, seeds=2).finding())
    assert "not even a loss that fell to zero would have shown" in line and "%" not in line


def test_two_positives_never_give_a_confident_verdict(simulate):
    sweep = simulate(gain=0.5)
    sweep.examples = {
        n: Examples(each.loss, each.score, None, np.arange(400) < 2)
        for n, each in sweep.examples.items()
    }
    assert "400 independent holdout examples (2 outside the commonest class)" in first_line(
        sweep.finding()
    )


def test_a_gain_that_costs_too_much_score_on_the_holdout_is_named_and_not_recommended(simulate):
    finding = simulate(gain=0.3, score_cost=0.03, size=5000, seed_noise=0.001).finding()
    assert finding.recommendation.name == "reference"
    assert first_line(finding).endswith("without costing more than 1 point of accuracy.")
    assert 'The "lowest loss" loses 3 points of accuracy on the holdout, which exceeds' in " ".join(
        remarks(finding)
    )


def test_under_the_accuracy_objective_the_score_decides(simulate):
    assert simulate(gain=0.3).finding(objective="accuracy").recommendation.name != "best_loss"
    assert "accuracy is 3.1 points higher" in first_line(
        simulate(gain=0.3, score_cost=-0.03).finding(objective="accuracy")
    )


def test_a_setting_that_diverged_on_a_seed_is_not_recommended(simulate):
    sweep = simulate(gain=0.3)
    next(each for each in sweep.rows if each.get("role") == "best_loss")["state"] = "diverged"
    assert sweep.finding().model_role != Role.BEST_LOSS
    assert "1 more seed(s) diverged or failed" in " ".join(remarks(sweep.finding()))


def test_intervals_over_seeds_alone_are_trusted_less(simulate):
    ours = simulate(gain=0.3, by_example=False).finding()
    assert (ours.recommendation.name, ours.model_role) == ("undecided", Role.BEST_LOSS)
    assert "seeds only" in coverage(ours)
    function = {"by_example": False, "score": None, "size": 50_000, "seed_noise": 0.0001}
    assert "on the examples scored here" in first_line(simulate(gain=0.3, **function).finding())
    assert "too small to trust" in first_line(simulate(gain=0.02, seed=1, **function).finding())


def test_the_test_split_is_said_to_flatter(simulate):
    assert "flatters" in coverage(simulate(gain=0.3, holdout=False).finding())
    assert "flatters" not in coverage(simulate(gain=0.3).finding())


@pytest.mark.parametrize("seeds", [0, 1])
def test_nothing_is_claimed_without_confirmation(simulate, seeds):
    finding = simulate(gain=0.3, seeds=seeds).finding()
    assert (finding.recommendation.name, finding.model_role) == ("undecided", Role.BEST_LOSS)
    assert "not been confirmed" in first_line(finding) and "best guess" in first_line(finding)


def test_without_a_reference_the_guess_is_the_lowest_loss_above_the_floor(simulate):
    sweep = simulate(gain=0.3, seeds=0)
    sweep.rows = [each for each in sweep.rows if each["phase"] == "search"]
    assert sweep.finding().model_role == Role.BEST_LOSS
    assert "nothing to compare with" in first_line(sweep.finding())


def test_one_set_of_runs_in_two_roles_is_one_candidate(simulate):
    finding = simulate(gain=0.3, trials=1).finding()
    assert [each.roles for each in finding.comparisons] == [
        (Role.WINNER, Role.BEST_LOSS),
        (Role.EARLY_STOP,),
    ]


def test_the_gap_is_the_holdout_loss_less_the_train_loss(simulate):
    finding = simulate(gain=0.3).finding()
    winner, reference = (
        finding.decision.confirmation_rows(role).eval("holdout_loss - train_loss").mean()
        for role in (Role.WINNER, Role.REFERENCE)
    )
    assert finding.comparisons[0].changes[Measure.GAP].mean == pytest.approx(winner - reference)


def test_a_second_look_at_the_holdout_is_counted(simulate):
    sweep = simulate(gain=0.3)
    sweep.add("search", np.array([0.4, 0.4]), 0, stop=0.05)
    assert "looked at" not in " ".join(remarks(sweep.finding()))
    sweep.confirm("best_loss", np.array([0.4, 0.4]))
    assert "looked at 2 times" in " ".join(remarks(sweep.finding()))


def test_close_trials_tie_and_a_grids_cell_without_dropout_hides_none():
    cells = ((0.5, 0.1), (0.4, 0.102), (0.1, 0.15), (0.0, 0.1))
    (decision,) = decide(
        table(references() + [row("search", rate, rate, gap, 0.88) for rate, gap in cells])
    )
    assert ties(decision)["dropout1"].tolist() == [0.4]


def test_the_configs_own_rates_are_compared():
    search = [row("search", 0.2, 0.5, 0.15, 0.88), row("search", 0.5, 0.5, 0.1, 0.88)]
    (decision,) = decide(table(references() + search))
    own = manifest(own_point={"model.dropout1": 0.2, "model.dropout2": 0.5})
    assert remarks(Finding(decision, [], own)) == [
        "Your config's own rates (dropout1=0.2 dropout2=0.5) had a test loss of 0.4500, "
        "against 0.4000 for the model to use."
    ]


def test_only_the_end_of_a_sweep_writes_the_verdict(simulate, tmp_path, capsys):
    sweep = simulate(gain=0.3)
    conclude(sweep.save(tmp_path))
    assert capsys.readouterr().out.lstrip().startswith("Verdict: Use about")
    stored = (tmp_path / "verdict.json").read_text()
    verdict, point = json.loads(stored), sweep.finding().decision.best_loss
    assert list(verdict) == ["recommendation", "params", "score", "changes"]
    assert (verdict["recommendation"], verdict["score"]) == ("best_loss", "accuracy")
    assert verdict["params"] == pytest.approx(
        {"model.dropout1": point["dropout1"], "model.dropout2": point["dropout2"]}
    )
    assert list(verdict["changes"]) == ["winner", "best_loss", "early_stop"]
    loss = verdict["changes"]["best_loss"]["loss"]
    assert loss["low"] < loss["change"] < loss["high"] < 0
    report(tmp_path, tolerance=0.5, objective="test_loss")
    assert (tmp_path / "verdict.json").read_text() == stored


def test_conditions_follow_the_manifest_and_json_has_no_nan(simulate, tmp_path):
    sweep = simulate(gain=0.3, by_example=False)
    rows = [
        each | {"data.train_size": size, "train_loss": np.nan}
        for size in (100, 900)
        for each in sweep.rows
    ]
    table(rows).to_csv(tmp_path / "results.csv", index=False)
    manifest(data=[DataFacts({"data.train_size": size}) for size in ("900", "100")]).save(tmp_path)
    first, second = json.loads(
        json.dumps(verdict_of(*analyse(tmp_path / "results.csv")), allow_nan=False)
    )["conditions"]
    assert (first["condition"], second["condition"]) == (
        {"data.train_size": 900},
        {"data.train_size": 100},
    )
    assert (first["recommendation"], first["model"], first["changes"]["winner"]["gap"]) == (
        "undecided",
        "best_loss",
        None,
    )


def test_the_findings_need_no_heavy_library():
    heavy = {"matplotlib", "torch", "sklearn", "scipy.stats"}
    probe = f"import sys, dropsweep.verdict.findings; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "set()"
