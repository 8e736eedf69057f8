"""When a search of open size stops, under the real planner and guide, on made-up outcomes."""

import random
from dataclasses import replace

import numpy as np
import pytest
from known_truths import record_of
from planned import run_search, space_of

from dropsweep.config.sizing import USUAL_POINTS
from dropsweep.core.measures import Metrics
from dropsweep.core.objectives import HIGHEST_SCORE, LOWEST_LOSS, SMALLEST_GAP
from dropsweep.core.rule import WinnerRule
from dropsweep.core.setting import Setting
from dropsweep.core.trial import Phase, Role, State, Trial, TrialResult
from dropsweep.planner.agenda import next_trials
from dropsweep.planner.history import History
from dropsweep.planner.plan import Plan
from dropsweep.search.choice import search_with
from dropsweep.search.samplers import GPThenTPE
from dropsweep.search.settling import fewest_points


def landscape(best_rate, seed=0):
    """The loss is lowest at that mean rate, and the score gives way beyond it."""
    noise = np.random.default_rng(seed)

    def train(rates):
        excess = np.mean(rates) - best_rate
        metrics = Metrics(
            gap=0.2 / (1 + np.mean(rates)),
            test_loss=0.4 + 0.2 * excess**2 + noise.normal(0, 0.0005),
            test_score=0.9 - 0.3 * max(0, excess) ** 2 + noise.normal(0, 0.0005),
        )
        return TrialResult(State.COMPLETE, metrics)

    return train


def search(train, n_sites=2, workers=1, seed=0, objective=SMALLEST_GAP):
    space = space_of(n_sites)
    searching = search_with(GPThenTPE(seed), space, objective, opening=[])
    rule = WinnerRule(objective)
    return run_search(searching, space, USUAL_POINTS, train, workers, rule, may_stop_early=True)


def plan_of(history, **fields):
    reference = Setting(dict.fromkeys(history.space.site_keys, 0.0))
    plan = Plan(USUAL_POINTS, [0], (3, 6), [reference], saves_models=False, may_stop_early=True)
    return replace(plan, **fields)


@pytest.mark.parametrize("best_rate", [0.0, 0.3, 0.8])
@pytest.mark.parametrize("n_sites", [1, 2, 3])
def test_it_ends_with_nearly_the_lowest_loss_wherever_that_lies(best_rate, n_sites):
    history = search(landscape(best_rate), n_sites, workers=2)
    assert history.n_points >= fewest_points(history.space)
    if n_sites < 3:
        assert history.n_points < USUAL_POINTS
    lowest_loss = min(summary.metrics.test_loss for summary in history.decision.searched)
    assert lowest_loss < 1.01 * 0.4


@pytest.mark.parametrize("objective", [LOWEST_LOSS, HIGHEST_SCORE])
def test_it_stops_under_an_objective_without_a_floor(objective):
    history = search(landscape(0.3), objective=objective)
    assert history.n_points < USUAL_POINTS


@pytest.mark.parametrize("state", [State.FAILED, State.DIVERGED])
def test_broken_points_do_not_count_as_knowledge(state):
    healthy = landscape(0.3)
    n_trained = iter(range(100))

    def train(rates):
        # The reference and the first point are the only ones that complete.
        return healthy(rates) if next(n_trained) < 4 else TrialResult(state)

    assert search(train).n_points == USUAL_POINTS


@pytest.mark.parametrize("workers", [1, 2, 3, 8])
def test_the_rows_of_a_stopped_search_stop_it_again_in_any_order(workers):
    stopped = search(landscape(0.4, seed=workers), workers=workers, seed=workers)
    assert stopped.n_points < USUAL_POINTS
    resumed = History(stopped.space, stopped.rule)
    for record in random.Random(workers).sample(stopped.records, len(stopped.records)):
        resumed.add(record)
    assert next_trials(plan_of(resumed), resumed).is_search_over
    assert not next_trials(plan_of(resumed, may_stop_early=False), resumed).is_search_over


def test_a_surprise_from_a_running_point_makes_the_search_go_on():
    history = search(landscape(0.1))
    plan = plan_of(history)
    far_off = Setting(dict.fromkeys(history.space.site_keys, 0.7))
    trial = Trial(Phase.SEARCH, far_off, seed=0)
    history.open_point(far_off)
    history.start(trial)
    waiting = next_trials(plan, history)
    assert waiting.n_new_points == 0
    assert {each.role for each in waiting.trials} == {Role.REFERENCE}

    surprise = Metrics(gap=0.05, test_loss=0.3, test_score=0.93)
    history.add(record_of(trial, len(history.records), TrialResult(State.COMPLETE, surprise)))
    history.end(trial)
    assert next_trials(plan, history).n_new_points > 0


def test_stopping_early_does_not_cost_a_frugal_plan_any_of_its_roles():
    history = search(landscape(0.3))
    history.current = Setting(dict.fromkeys(history.space.site_keys, 0.123))
    trials = next_trials(plan_of(history, is_frugal=True), history).trials
    assert len(trials) > history.n_points
    assert {trial.role for trial in trials} == set(Role) - {Role.EARLY_STOP}
