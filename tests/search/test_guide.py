"""The default search of rates, under the real planner and winner rule, on made-up outcomes."""

import math
from dataclasses import replace

import numpy as np
import pytest
from optuna.distributions import CategoricalDistribution
from planned import run_search, searched_rates, space_of

from dropsweep.config.sizing import default_points
from dropsweep.core.measures import Metrics
from dropsweep.core.objectives import HIGHEST_SCORE, LOWEST_LOSS, PARETO, SMALLEST_GAP
from dropsweep.core.rule import WinnerRule
from dropsweep.core.trial import State, TrialResult
from dropsweep.search.choice import search_with
from dropsweep.search.guided import GuidedSearch
from dropsweep.search.samplers import GPThenTPE

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")


def made_up(rates):
    """Later sites cost more score for the same gap. The loss is lowest at a total rate of 0.35."""
    cost = sum((1 + index) * rate**2 for index, rate in enumerate(rates))
    total = sum(rates)
    return Metrics(
        gap=0.2 / (1 + total),
        test_loss=0.4 + 0.1 * (total - 0.35) ** 2,
        test_score=0.9 - 0.025 * cost,
    )


def search(
    space,
    n_points,
    outcome=made_up,
    workers=2,
    objective=SMALLEST_GAP,
    tolerance=0.01,
    seed=0,
    **options,
):
    """The history at the end. `outcome` gives metrics, or a whole result."""

    def train(rates):
        result = outcome(rates)
        return result if isinstance(result, TrialResult) else TrialResult(State.COMPLETE, result)

    searching = search_with(GPThenTPE(seed, **options), space, objective, opening=[])
    rule = WinnerRule(objective, tolerance)
    history = run_search(searching, space, n_points, train, workers, rule)
    assert len(history.outcomes) == len(searched_rates(history)) == n_points
    for point in history.outcomes:
        assert any(point.values())
        assert all(site.low <= point[site.key] <= site.high for site in space.sites)
    return history


def total(summary):
    return sum(summary.setting.values())


@pytest.mark.parametrize(("sites", "workers"), [(1, 2), (2, 2), (2, 16), (3, 2), (3, 64), (5, 16)])
def test_it_finds_the_smallest_gap_and_the_lowest_loss_on_any_number_of_workers(sites, workers):
    history = search(space_of(sites), default_points(workers), workers=workers, seed=workers)
    decision = history.decision
    at_floor = math.sqrt(0.4 * sum(1 / (1 + index) for index in range(sites)))  # by Lagrange
    # Three rounds are few for five rates: over ten seeds, they get 77% to 91% of the way.
    share_needed = 0.75 if sites == 5 else 0.85
    assert total(decision.winner) > share_needed * at_floor
    assert decision.floor.level == pytest.approx(0.89, abs=0.001)
    lowest_loss = min(decision.searched, key=lambda summary: summary.metrics.test_loss)
    assert total(lowest_loss) == pytest.approx(0.35, abs=0.12)


def test_light_dropout_is_tried_even_if_the_reference_has_the_lowest_loss():
    def rising_loss(rates):
        return replace(made_up(rates), test_loss=0.4 + 0.03 * sum(rates))

    decision = search(space_of(2), 8, rising_loss).decision
    assert total(decision.best_loss) < 0.3  # the opening's points have 0.48


def test_the_units_of_a_score_and_of_a_loss_do_not_matter():
    def rescaled(rates):
        usual = made_up(rates)
        return Metrics(
            gap=1024 * usual.gap,
            test_loss=1024 * usual.test_loss,
            test_score=64 * usual.test_score - 100,
        )

    plain = searched_rates(search(space_of(2), 8))
    other = searched_rates(search(space_of(2), 8, rescaled, tolerance=0.64))
    assert np.array(other) == pytest.approx(np.array(plain))


def test_it_keeps_away_from_rates_that_diverge_or_are_pruned():
    def fragile(rates):
        first, second = rates
        if first > 0.45:
            return TrialResult(State.DIVERGED)
        if second > 0.45:
            return TrialResult(State.PRUNED, Metrics(test_score=0.5))
        return made_up(rates)

    decision = search(space_of(2, high=1.0), 16, fragile).decision
    assert len(decision.searched) >= 8  # of blind draws, 3 would complete
    assert total(decision.winner) > 0.65


def with_no_score(rates):
    return Metrics(test_loss=made_up(rates).test_loss - 5)


def with_score_like_loss(rates):
    return replace(made_up(rates), test_score=1 - made_up(rates).test_loss)


@pytest.mark.parametrize(
    ("objective", "outcome"),
    [(LOWEST_LOSS, made_up), (SMALLEST_GAP, with_no_score), (HIGHEST_SCORE, with_score_like_loss)],
)
def test_an_objective_without_a_floor_is_followed(objective, outcome):
    decision = search(space_of(1), 8, outcome, objective=objective).decision
    assert total(decision.winner) == pytest.approx(0.35, abs=0.05)


@pytest.mark.parametrize(
    "result", [Metrics(gap=0.0, test_loss=0.0, test_score=0.0), TrialResult(State.DIVERGED)]
)
def test_results_that_say_nothing_still_give_new_points(result):
    with np.errstate(all="raise", under="ignore"):
        assert len(search(space_of(2), 8, lambda rates: result, tolerance=0).outcomes) == 8


def test_tpe_takes_over_with_all_that_is_known():
    rates = searched_rates(search(space_of(1), 40, workers=8, gp_trials=10))
    assert np.median(rates[-20:]) == pytest.approx(0.63, abs=0.1)


def test_other_keys_and_a_front_are_left_to_optuna():
    def is_guided(space, objective):
        return isinstance(search_with(GPThenTPE(0), space, objective, opening=[]), GuidedSearch)

    rates = space_of(2)
    optimizers = {"optimizer": CategoricalDistribution(["sgd", "adam"])}
    assert is_guided(rates, SMALLEST_GAP)
    assert not is_guided(rates, PARETO)
    assert not is_guided(
        replace(rates, distributions=rates.distributions | optimizers), SMALLEST_GAP
    )


def test_a_search_of_rates_never_builds_the_sampler_that_imports_torch(monkeypatch):
    monkeypatch.delattr(GPThenTPE, "early")
    assert len(search(space_of(2), 8).decision.searched) == 8
