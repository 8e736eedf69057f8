"""A seeded part of benchmarks/verdict_truth.py. With so few sweeps, its bounds are looser."""

from statistics import fmean

import known_truths
import pytest
from known_truths import KINDS, MadeUpTrainer, Truth
from numpy.random import default_rng
from verdict_truth import Tally, outcome_of, run_sweep

from dropsweep.core.trial import Role
from dropsweep.verdict.recommendation import Doubt


def test_firm_statements_are_true_and_intervals_cover_the_gain():
    outcomes = []
    for kind in KINDS:
        outcomes += [outcome_of(kind, size, seed=0) for size in (100, 300, 1000, 5000)]
    tally = Tally(outcomes)
    assert len(tally.firm) >= 12
    assert sum(tally.falsehoods) <= 1
    assert fmean(tally.coverings) >= 0.85
    assert fmean(tally.ranges) >= 0.85


def sweep_of(size, best_rates=(0.4, 0.4), **truth):
    known = Truth(best_rates, **truth)
    return run_sweep(MadeUpTrainer(known, size, default_rng(0)), seed=0)


def n_seeds_of(finding, role):
    return len(finding.decision.confirmations(role))


@pytest.mark.parametrize("effect", [{"gain": 0.3}, {"harm": 0.5}])
def test_a_plain_answer_takes_one_look(effect):
    finding = sweep_of(5000, seed_noise=0.001, taste=0.2, **effect)
    assert finding.recommendation.doubt is None
    assert n_seeds_of(finding, Role.REFERENCE) == 3


def test_noisy_seeds_get_more_but_a_candidate_that_is_out_gets_none():
    finding = sweep_of(5000, best_rates=(0.2, 0.2), gain=0.08, seed_noise=0.02, taste=0.2)
    assert finding.recommendation.doubt is None
    assert n_seeds_of(finding, finding.model_role) > 3
    assert min(n_seeds_of(finding, role) for role in finding.decision.roles) == 3


def test_a_doubt_that_one_more_seed_settles_costs_only_that_seed():
    finding = sweep_of(5000, harm=0.1, seed_noise=0.01, taste=0.2)
    assert finding.recommendation.doubt is None
    assert n_seeds_of(finding, Role.REFERENCE) == 4


def test_only_the_leader_goes_on_where_ruling_out_the_others_would_decide_nothing():
    finding = sweep_of(300, best_rates=(0.2, 0.2), gain=0.03, seed_noise=0.05, taste=1.0)
    seeds = {each.role: each.change.n_seeds for each in finding.judgements}
    assert all(each.needs_more_seeds for each in finding.judgements)
    assert seeds.pop(finding.model_role) == 12
    assert max(seeds.values()) <= 4


def test_seeds_are_not_spent_on_what_only_more_examples_could_tell(monkeypatch):
    monkeypatch.setattr(known_truths, "BETWEEN_RUNS", 0.01)
    finding = sweep_of(100, seed_noise=0.0, taste=1.0)
    assert finding.recommendation.doubt == Doubt.FEW_EXAMPLES
    assert n_seeds_of(finding, Role.REFERENCE) == 3


def test_where_some_settings_diverge_the_first_look_is_not_trusted():
    finding = sweep_of(5000, gain=0.3, seed_noise=0.001, taste=0.2, unstable_from=0.5)
    assert finding.recommendation.doubt is None
    assert n_seeds_of(finding, finding.model_role) == 6
