"""What the verdict makes of a user's own training, whose models we cannot finish."""

import json

import pytest

pytestmark = pytest.mark.usefixtures("no_workers")


def verdict_of(cli):
    return json.loads((cli.out / "verdict.json").read_text())


def words_of(done):
    return " ".join(done.stdout.split())


def test_confirmation_costs_no_more_than_the_search(cli, sweep):
    done = cli.run(*sweep("with_holdout", "sweep.n_points=6", confirm="auto"))
    assert len(cli.results("confirm")) == 6
    assert "Each model is as its training left it" in words_of(done)
    verdict = verdict_of(cli)
    assert verdict["recommendation"] != "undecided"
    assert verdict["gain"]["share"] == pytest.approx(1 - 0.4 / 0.49, abs=0.02)
    assert verdict["beats_guessing"] is None
    assert "checkpoint" not in verdict["params"]


def test_a_score_in_percent_needs_a_tolerance_in_percent(cli, grid):
    assert "Divide a percentage by 100" in cli.refusal(*grid("in_percent"))
    cli.run(*grid("in_percent", "objective.tolerance=1", "hydra.sweep.dir=again", confirm=2))


def test_holdouts_of_different_lengths_give_no_gain(cli, grid):
    done = cli.run(*grid("with_ragged_holdout", confirm=2))
    assert "arrays differ in length" in words_of(done)
    assert "95% interval" not in done.stdout
    assert verdict_of(cli)["gain"] is None


def test_a_reference_that_diverges_is_not_the_model_to_use(cli, grid):
    done = cli.run(*grid("diverging_without_dropout", confirm=4))
    assert "training with no dropout diverged in 3 of 7 runs" in words_of(done)
    assert verdict_of(cli)["params"]["trainer.dropout"] > 0


def test_a_candidate_that_fails_is_not_the_model_to_use(cli, grid):
    cli.run(*grid("failing_with_dropout", confirm=3))
    assert verdict_of(cli)["recommendation"] == "undecided"
    assert verdict_of(cli)["model"] == "reference"


def test_a_reference_whose_curve_was_lower_earlier_is_pointed_out(cli, grid):
    done = cli.run(*grid("lower_earlier", "pruner=none"))
    assert "Without dropout, the test loss was 0.3 at step 1" in words_of(done)


def test_a_score_that_rises_with_the_loss_is_pointed_out(cli, sweep):
    done = cli.run(*sweep("scored_by_its_error", "sweep.n_points=6"))
    assert "If that is an error, where lower is better" in words_of(done)
