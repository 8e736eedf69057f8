"""What is decided. How it is worded is tested in tests/report/."""

import numpy as np
import pytest
from simulation import Simulation, decision_of
from support import references, row

from dropsweep.core.trial import Role
from dropsweep.verdict.confirmation import Aspect
from dropsweep.verdict.noise import ties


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
    assert finding.model_command == f"dropsweep {record.number}"


def test_one_set_of_runs_in_two_roles_is_one_candidate():
    finding = Simulation(gain=0.3, trials=1).finding()
    roles = [comparison.roles for comparison in finding.comparisons]
    assert roles == [(Role.WINNER, Role.BEST_LOSS), (Role.EARLY_STOP,)]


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
