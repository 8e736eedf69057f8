"""Samplers and pruners on made-up outcomes, where thousands of trials cost nothing."""

import importlib.util
from dataclasses import replace

import numpy as np
import pytest
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from optuna import samplers
from planned import run_search, searched_rates, space_of

from dropsweep import DropsweepError
from dropsweep.core.floor import Floor
from dropsweep.core.measures import Metrics
from dropsweep.core.objectives import SMALLEST_GAP
from dropsweep.core.trial import EpochRecord, Phase, Record, State, TrialResult
from dropsweep.search.designs import opening_design
from dropsweep.search.pruning import make_pruning
from dropsweep.search.sampled import SampledSearch
from dropsweep.search.samplers import GPThenTPE, make_sampler

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
SPACE = space_of(2)


class UnderGivenFloor:
    """A search that is told a floor of our choosing, and nothing of the reference."""

    learns = True

    def __init__(self, sampler, floor_after):
        opening = opening_design(SPACE) if isinstance(sampler, GPThenTPE) else []
        self.search = SampledSearch(sampler, SPACE, SMALLEST_GAP, opening)
        self.floor_after = floor_after

    def propose(self, state):
        floor = Floor(self.floor_after(state.n_tried))
        self.search.tell_of_reference = lambda decision: None
        return self.search.propose(replace(state, decision=replace(state.decision, floor=floor)))


def node(name):
    Plugins.instance()
    return ConfigStore.instance().load(f"hydra/sweeper/sampler/{name}.yaml").node


def slope(rates):
    """Only the first rate matters. The score is 0.86 where that is 0.4."""
    metrics = Metrics(gap=1 - rates[0], test_score=0.9 - rates[0] / 10)
    return TrialResult(State.COMPLETE, metrics)


def first_rates(sampler, n_points, train=slope, floor_after=lambda n_tried: 0.86):
    history = run_search(UnderGivenFloor(sampler, floor_after), SPACE, n_points, train)
    return np.array(searched_rates(history))[:, 0]


def curve(scores):
    return [EpochRecord(number, Metrics(test_score=score)) for number, score in enumerate(scores)]


def finished(number, scores):
    return Record("", number, Phase.SEARCH, State.COMPLETE, seed=0, values={}, curve=curve(scores))


@pytest.mark.parametrize("name", ["tpe", "random", "cmaes", "nsgaii", "nsgaiii", "gp", "qmc"])
def test_every_sampler_of_the_plugin_works_under_a_moving_floor(name):
    sampler = make_sampler(node(name), "search", "gap", default_seed=0, seed_offset=0)
    rates = first_rates(sampler, 12, floor_after=lambda n_tried: 0.8 + n_tried / 200)
    assert len(set(rates)) > 8
    assert rates.min() >= 0 and rates.max() <= 0.9


def test_a_sampler_that_needs_an_extra_says_which(monkeypatch):
    config = node("cmaes")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(DropsweepError, match=r"\[cmaes\]"):
        make_sampler(config, "search", "gap", default_seed=0, seed_offset=0)


@pytest.mark.parametrize("sampler", [samplers.TPESampler, samplers.CmaEsSampler])
def test_the_search_follows_the_floor_when_it_rises(sampler):
    rates = first_rates(sampler(seed=0), 100, floor_after=lambda n: 0.8 if n < 15 else 0.86)
    assert np.median(rates[-25:]) == pytest.approx(0.4, abs=0.1)


def test_the_default_sampler_opens_with_its_design_finds_the_floor_and_hands_over():
    rates = first_rates(GPThenTPE(seed=0, gp_trials=10), 10)
    assert rates[:4].tolist() == [0.36, 0.54, 0.18, 0.72]
    assert rates[rates <= 0.4].max() > 0.38
    late_rates = first_rates(GPThenTPE(seed=0, gp_trials=5), 60)[-20:]
    assert np.median(late_rates) == pytest.approx(0.4, abs=0.1)


def test_the_sampler_learns_from_divergence():
    def fragile(rates):
        return TrialResult(State.DIVERGED) if rates[0] > 0.3 else slope(rates)

    rates = first_rates(samplers.TPESampler(seed=0), 60, fragile)
    assert np.mean(rates[-30:] > 0.5) < 0.25  # blind draws would put 44% there


def test_the_floor_pruner_spares_a_slow_starter_and_stops_a_stalled_trial():
    pruning = make_pruning("floor", 0.01)
    assert pruning.rule(0, 10, Floor(0.87)) is None
    for number in range(3):
        pruning.observe(finished(number, [0.8, 0.84, 0.86, 0.87, *[0.88] * 6]))
    stops = pruning.rule(3, 10, Floor(0.87))
    slow = [0.2, 0.35, 0.5, 0.62, 0.72, 0.79, 0.83, 0.86, 0.87]
    assert not any(stops(curve(slow[:epoch])) for epoch in range(1, 10))
    assert stops(curve([0.5, 0.51, 0.51]))
    assert not stops(curve([0.1]))


def test_hyperband_stops_a_trial_that_trails_its_bracket():
    pruning = make_pruning("hyperband", 0.01)
    for number in range(20):
        pruning.observe(finished(number, [0.8 + number / 1000] * 15))

    def is_stopped(number, accuracy):
        stops = pruning.rule(number, 15, Floor())
        return any(stops(curve([accuracy] * epoch)) for epoch in range(1, 15))

    # Several of each, as the most patient bracket stops nothing.
    assert any(is_stopped(number, 0.1) for number in range(20, 26))
    assert not any(is_stopped(number, 0.99) for number in range(26, 32))
