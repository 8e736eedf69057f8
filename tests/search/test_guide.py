"""The default search of rates, under the real winner rule, on made-up outcomes."""

import math

import numpy as np
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution

from dropsweep.config.planning import default_points
from dropsweep.core.columns import column_of
from dropsweep.core.objectives import OBJECTIVES
from dropsweep.core.space import Space
from dropsweep.core.trial import Record
from dropsweep.core.winner import METRICS, decide_records
from dropsweep.search.choice import search_with
from dropsweep.search.guided import GuidedSearch
from dropsweep.search.interface import Outcome
from dropsweep.search.rounds import Rounds
from dropsweep.search.samplers import GPThenTPE

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")


def space_of(count, high=0.9):
    sites = [f"model.dropout{index}" for index in range(count)]
    return Space(dict.fromkeys(sites, FloatDistribution(0, high)), [0], [{}], None, sites)


def made_up(rates):
    """Later sites cost more score for the same gap. The loss is lowest at a total rate of 0.35."""
    cost = sum((1 + index) * rate**2 for index, rate in enumerate(rates))
    total = sum(rates)
    return {
        "gap": 0.2 / (1 + total),
        "test_loss": 0.4 + 0.1 * (total - 0.35) ** 2,
        "test_score": 0.9 - 0.025 * cost,
    }


def search(
    space, n_points, outcome=made_up, workers=2, objective="gap", tolerance=0.01, seed=0, **options
):
    """The decision at the end. Trials end in batches."""
    searching = search_with(GPThenTPE(seed, **options), space, OBJECTIVES[objective], [])
    rule, rounds = {"objective.tolerance": tolerance, "objective.name": objective}, Rounds(n_points)
    records, tried = [], set()

    def run(phase, point):
        cells = dict.fromkeys(METRICS) | {
            "sweep": "a",
            "trial": len(records),
            "phase": phase,
            "state": "complete",
        }
        rates = {column_of(site): rate for site, rate in point.items()}
        records.append(
            Record(cells | {"seed": 0, "role": None} | rates | outcome(list(point.values())))
        )
        return point, Outcome.of(records[-1:])

    run("reference", dict.fromkeys(space.sites, 0.0))
    decision = decide_records(records, {}, rule)
    while len(tried) < n_points:
        batch = []
        while not rounds.must_wait(len(batch)) and len(batch) < workers and len(tried) < n_points:
            batch.append(searching.propose(decision, tried))
            assert space.key(batch[-1]) not in tried and any(batch[-1].values())
            assert all(
                0 <= rate <= space.distributions[site].high for site, rate in batch[-1].items()
            )
            tried.add(space.key(batch[-1]))
        ended = [run("search", point) for point in batch]
        decision = decide_records(records, {}, rule)
        for point, result in ended:
            searching.observe(decision, point, result)
    return decision


def total(decision, point):
    return point[decision.sites].sum()


@pytest.mark.parametrize(("sites", "workers"), [(1, 2), (2, 2), (2, 16), (3, 2), (3, 64), (5, 16)])
def test_it_finds_the_smallest_gap_and_the_lowest_loss_on_any_number_of_workers(sites, workers):
    decision = search(space_of(sites), default_points(workers), workers=workers, seed=workers)
    at_floor = math.sqrt(0.4 * sum(1 / (1 + index) for index in range(sites)))  # by Lagrange
    assert total(
        decision, decision.winner
    ) > 0.85 * at_floor and decision.floor.level == pytest.approx(0.89, abs=0.001)
    assert total(decision, decision.best_loss) == pytest.approx(0.35, abs=0.12)


def test_light_dropout_is_tried_even_if_the_reference_has_the_lowest_loss():
    decision = search(
        space_of(2), 8, lambda rates: made_up(rates) | {"test_loss": 0.4 + 0.03 * sum(rates)}
    )
    assert total(decision, decision.best_loss) < 0.3  # the opening's points have 0.48


def test_the_units_of_a_score_and_of_a_loss_do_not_matter():
    def rescaled(rates):
        gap, loss, score = made_up(rates).values()
        return {"gap": 1024 * gap, "test_loss": 1024 * loss, "test_score": 64 * score - 100}

    plain, other = search(space_of(2), 8), search(space_of(2), 8, rescaled, tolerance=0.64)
    assert other.points[other.sites].to_numpy() == pytest.approx(
        plain.points[plain.sites].to_numpy()
    )


def test_it_keeps_away_from_rates_that_diverge_or_are_pruned():
    def fragile(rates):
        if rates[0] > 0.45:
            return {"state": "diverged"}
        return {"state": "pruned", "test_score": 0.5} if rates[1] > 0.45 else made_up(rates)

    decision = search(space_of(2, high=1.0), 16, fragile)
    assert len(decision.points) >= 8  # of blind draws, 3 would complete
    assert total(decision, decision.winner) > 0.65


@pytest.mark.parametrize(
    ("objective", "outcome"),
    [
        ("test_loss", made_up),
        (
            "gap",
            lambda rates: {"test_loss": made_up(rates)["test_loss"] - 5},
        ),  # a function with no score
        (
            "accuracy",
            lambda rates: made_up(rates) | {"test_score": 1 - made_up(rates)["test_loss"]},
        ),
    ],
)
def test_an_objective_without_a_floor_is_followed(objective, outcome):
    decision = search(space_of(1), 8, outcome, objective=objective)
    assert total(decision, decision.winner) == pytest.approx(0.35, abs=0.05)


@pytest.mark.parametrize(
    "cells", [dict.fromkeys(("gap", "test_loss", "test_score"), 0.0), {"state": "diverged"}]
)
def test_results_that_say_nothing_still_give_new_points(cells):
    with np.errstate(all="raise", under="ignore"):
        assert len(search(space_of(2), 8, lambda rates: cells, tolerance=0).rows) == 9


def test_tpe_takes_over_with_all_that_is_known():
    rates = search(space_of(1), 40, workers=8, gp_trials=10).rows["model.dropout0"]
    assert rates[-20:].median() == pytest.approx(0.63, abs=0.1)


def test_other_keys_and_a_front_are_left_to_optuna():
    rates = space_of(2)
    more = rates.distributions | {"optimizer": CategoricalDistribution(["sgd", "adam"])}
    cases = [(rates, "gap"), (rates, "pareto"), (Space(more, [0], [{}], None, rates.sites), "gap")]
    searches = [
        search_with(GPThenTPE(0), space, OBJECTIVES[objective], []) for space, objective in cases
    ]
    assert [isinstance(each, GuidedSearch) for each in searches] == [True, False, False]


def test_a_search_of_rates_never_builds_the_sampler_that_imports_torch(monkeypatch):
    monkeypatch.delattr(GPThenTPE, "early")
    assert len(search(space_of(2), 8).points) == 8
