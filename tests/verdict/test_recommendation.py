"""What is decided. How it is worded is tested in tests/report/."""

from dataclasses import replace

import numpy as np
import pytest
from simulation import Simulation, decision_of
from support import references, row

from dropsweep.core.trial import Examples, Role
from dropsweep.verdict.noise import ties
from dropsweep.verdict.paired_runs import Aspect
from dropsweep.verdict.recommendation import Doubt, Jury


def test_without_an_effect_a_change_is_rarely_recommended():
    sweeps = [Simulation(seed, size=100, trials=6) for seed in range(60)]
    names = [sweep.finding().recommendation.name for sweep in sweeps]
    assert sum(name not in ("reference", "undecided") for name in names) <= 3


def test_a_planted_effect_is_found():
    names = {Simulation(seed, gain=0.1).finding().recommendation.name for seed in range(15)}
    assert names <= {"best_loss", "winner"}


def test_the_leeway_is_the_range_that_is_about_as_good():
    leeways = Simulation(gain=0.3, trials=40).finding().leeways
    assert list(leeways) == ["model.dropout1", "model.dropout2"]
    for leeway in leeways.values():
        # The true loss is within 2% of its best from 0.28 to 0.52.
        assert 0.25 <= leeway.low <= 0.35
        assert 0.45 <= leeway.high <= 0.55


def test_the_command_is_that_of_the_trial_that_stands_for_the_model():
    finding = Simulation(gain=0.3, trials=40).finding()
    record = finding.decision.model_record(Role.BEST_LOSS)
    assert finding.model_command == f"dropsweep {record.number} checkpoint=best"


def test_one_set_of_runs_in_two_roles_is_one_candidate():
    finding = Simulation(gain=0.3, trials=1).finding()
    roles = [comparison.roles for comparison in finding.comparisons]
    assert roles == [(Role.WINNER, Role.BEST_LOSS)]


def test_the_gap_is_the_holdout_loss_less_the_train_loss():
    finding = Simulation(gain=0.3).finding()

    def mean_gap(role):
        runs = [record.metrics for record in finding.decision.confirmations(role)]
        return np.mean([run.holdout_loss - run.train_loss for run in runs])

    change = finding.comparisons[0].changes[Aspect.GAP]
    assert change.mean == pytest.approx(mean_gap(Role.WINNER) - mean_gap(Role.REFERENCE))


def test_close_trials_tie_and_a_grids_cell_without_dropout_hides_none():
    gaps_by_rate = {0.5: 0.1, 0.4: 0.102, 0.1: 0.15, 0.0: 0.1}
    search = [row("search", rate, rate, gap, 0.88) for rate, gap in gaps_by_rate.items()]
    tied = ties(decision_of(references() + search))
    assert [summary.setting["model.dropout1"] for summary in tied] == [0.4]


def test_a_gain_that_finishing_alone_would_give_is_no_gain_of_dropouts():
    finding = Simulation(overconfidence=1.0, size=5000).finding()
    assert all(each.changes[Aspect.LOSS].interval().high < -0.1 for each in finding.comparisons)
    assert finding.recommendation.name == "reference"


@pytest.mark.parametrize(
    ("current", "recommended"), [((0.4, 0.4), {"current"}), ((0.1, 0.1), {"winner", "best_loss"})]
)
def test_the_configs_own_setting_is_kept_unless_something_beats_it(current, recommended):
    finding = Simulation(gain=0.3, current=current, size=5000).finding()
    assert finding.recommendation.name in recommended


def test_a_drop_in_score_that_luck_could_explain_vetoes_nothing():
    sweep = Simulation(gain=0.3, score_cost=0.012, size=100)
    for trial, examples in sweep.examples.items():
        noise = np.random.default_rng(trial).normal(0, 0.3, 100)
        scores = examples.finished_score + noise - noise.mean()
        sweep.examples[trial] = replace(examples, finished_score=scores)
    assert sweep.finding().recommendation.name == "best_loss"


@pytest.mark.parametrize("phase", ["reference", "confirm"])
def test_a_reference_that_diverged_is_never_kept(phase):
    sweep = Simulation(size=5000)
    assert sweep.finding().recommendation.name == "reference"
    first = next(each for each in sweep.rows if each["phase"] == phase)
    first["state"] = "diverged"
    recommendation = sweep.finding().recommendation
    assert recommendation.doubt == Doubt.UNSTABLE_REFERENCE
    assert recommendation.role != Role.REFERENCE


def test_a_failure_in_the_search_counts_against_the_configs_own_setting():
    sweep = Simulation(gain=0.3, current=(0.4, 0.4), size=5000)
    first = next(each for each in sweep.rows if each["phase"] == "search")
    first["state"] = "failed"
    assert sweep.finding().model_role != Role.CURRENT


def test_a_share_of_the_loss_is_never_more_than_all_of_it():
    for seed in range(10):
        finding = Simulation(seed, gain=0.7, seed_noise=0.1, seeds=2).finding()
        assert finding.of_dropout.gain.interval().high < 1 + 1e-9


def test_the_leeway_keeps_away_from_rates_at_which_training_broke():
    sweep = Simulation(gain=0.3, trials=40, sites=("dropout1",))
    chosen = sweep.finding().model_values["model.dropout1"]
    assert sweep.finding().leeways["model.dropout1"].high > chosen + 0.03
    sweep.add("search", np.array([chosen + 0.04]), seed=0, state="diverged")
    assert sweep.finding().leeways["model.dropout1"].high <= chosen + 0.025


def test_nobody_is_told_to_change_to_a_model_that_did_worse_than_their_own():
    n_changes = 0
    for seed in range(40):
        sweep = Simulation(seed, gain=0.03, current=(0.3, 0.3), trials=4, seeds=3, seed_noise=0.003)
        over_current = sweep.finding().over_current
        if over_current:
            n_changes += 1
            assert over_current.gain.size >= 0
    assert 0 < n_changes < 40


def test_a_near_perfect_model_beats_guessing_on_few_examples():
    confirmation = Simulation(gain=0.3, trials=1).finding().confirmation
    number = confirmation.decision.model_record(Role.WINNER).number
    examples = Examples(
        finished_loss=np.full(35, 0.03), guess_loss=np.full(35, 2.3), classes=np.arange(35) % 10
    )
    jury = Jury(replace(confirmation, examples={number: examples}))
    assert jury.beats_guessing(Role.WINNER)
