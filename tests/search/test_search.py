"""Samplers and pruners on made-up outcomes, where thousands of trials cost nothing."""

import importlib.util
from types import SimpleNamespace

import numpy as np
import pytest
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from optuna import samplers
from optuna.distributions import FloatDistribution

from dropsweep import DropsweepError
from dropsweep.core.floor import Floor
from dropsweep.core.objectives import OBJECTIVES
from dropsweep.core.space import Space
from dropsweep.core.trial import Record, State
from dropsweep.search.designs import opening_design
from dropsweep.search.interface import Outcome
from dropsweep.search.pruning import make_pruning
from dropsweep.search.sampled import SampledSearch
from dropsweep.search.samplers import GPThenTPE, make_sampler

SITES = ["model.dropout1", "model.dropout2"]
pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
SPACE = Space({key: FloatDistribution(0, 0.9) for key in SITES}, [0], [{}], None, SITES)


def node(name):
    Plugins.instance()
    return ConfigStore.instance().load(f"hydra/sweeper/sampler/{name}.yaml").node


def search(sampler, n_trials, outcome, floor=lambda trial: 0.86):
    opening = opening_design(SPACE) if isinstance(sampler, GPThenTPE) else []
    searching, rates = SampledSearch(sampler, SPACE, OBJECTIVES["gap"], opening), []
    for trial in range(n_trials):
        rule = SimpleNamespace(
            objective=OBJECTIVES["gap"],
            floor=Floor(floor(trial)),
            reference_gap=1.0,
            reference=None,
        )
        point = searching.propose(rule, rates)
        rates.append(SPACE.key(point))
        means = outcome(point["model.dropout1"])
        searching.observe(
            rule, point, Outcome(State.COMPLETE, means) if means else Outcome(State.DIVERGED, {})
        )
    return np.array(rates)[:, 0]


def slope(rate):
    return {"gap": 1 - rate, "test_score": 0.9 - rate / 10}


def epochs(scores):
    return [{"test_score": score} for score in scores]


def finished(trial, scores):
    return Record({"trial": trial, "state": "complete"}, epochs(scores))


@pytest.mark.parametrize("name", ["tpe", "random", "cmaes", "nsgaii", "nsgaiii", "gp", "qmc"])
def test_every_sampler_of_the_plugin_works_under_a_moving_floor(name):
    rates = search(
        make_sampler(node(name), "search", "gap", 0, 0), 12, slope, lambda trial: 0.8 + trial / 200
    )
    assert len(set(rates)) > 8 and rates.min() >= 0 and rates.max() <= 0.9


def test_a_sampler_that_needs_an_extra_says_which(monkeypatch):
    config = node("cmaes")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(DropsweepError, match=r"\[cmaes\]"):
        make_sampler(config, "search", "gap", 0, 0)


@pytest.mark.parametrize("sampler", [samplers.TPESampler, samplers.CmaEsSampler])
def test_the_search_follows_the_floor_when_it_rises(sampler):
    rates = search(sampler(seed=0), 100, slope, lambda trial: 0.8 if trial < 15 else 0.86)
    assert np.median(rates[-25:]) == pytest.approx(0.4, abs=0.1)


def test_the_default_sampler_opens_with_its_design_finds_the_floor_and_hands_over():
    sampler = GPThenTPE(seed=0, gp_trials=10)
    rates = search(sampler, 10, slope)
    assert rates[:4].tolist() == [0.36, 0.54, 0.18, 0.72]
    assert rates[rates <= 0.4].max() > 0.38
    assert np.median(search(GPThenTPE(seed=0, gp_trials=5), 60, slope)[-20:]) == pytest.approx(
        0.4, abs=0.1
    )


def test_the_sampler_learns_from_divergence():
    rates = search(
        samplers.TPESampler(seed=0), 60, lambda rate: None if rate > 0.3 else slope(rate)
    )
    assert np.mean(rates[-30:] > 0.5) < 0.25  # blind draws would put 44% there


def test_the_floor_pruner_spares_a_slow_starter_and_stops_a_stalled_trial():
    pruning = make_pruning("floor", 0.01)
    assert pruning.rule(0, 10, Floor(0.87)) is None
    for trial in range(3):
        pruning.observe(finished(trial, [0.8, 0.84, 0.86, 0.87, *[0.88] * 6]))
    stops = pruning.rule(3, 10, Floor(0.87))
    slow = [0.2, 0.35, 0.5, 0.62, 0.72, 0.79, 0.83, 0.86, 0.87]
    assert not any(stops(epochs(slow[:epoch])) for epoch in range(1, 10))
    assert stops(epochs([0.5, 0.51, 0.51])) and not stops(epochs([0.1]))


def test_hyperband_stops_a_trial_that_trails_its_bracket():
    pruning = make_pruning("hyperband", 0.01)
    for trial in range(20):
        pruning.observe(finished(trial, [0.8 + trial / 1000] * 15))

    def stopped(trial, accuracy):
        stops = pruning.rule(trial, 15, Floor())
        return any(stops(epochs([accuracy] * epoch)) for epoch in range(1, 15))

    # Several of each, as the most patient bracket stops nothing.
    assert any(stopped(trial, 0.1) for trial in range(20, 26))
    assert not any(stopped(trial, 0.99) for trial in range(26, 32))
