"""Whole sweeps on many workers, with a trainer that makes its results up."""

from concurrent.futures import wait

import pytest
from fakes import more_dropout_less_gap

import dropsweep
from dropsweep.core.trial import Phase
from dropsweep.executors.interface import Executor
from dropsweep.search.rounds import Rounds

SWEEP = ["-m", "hydra.sweep.dir=out", "epochs=2", "confirm.seeds=0"]


@pytest.fixture
def batches(fake, monkeypatch):
    """Gives sweeps 64 workers, and lists how many search trials ran during each wait."""
    executor = Executor()
    executor.slots = 64
    sizes = []

    def counted(running, *arguments):
        phases = [assignment.job.entry.trial.phase for assignment in running.values()]
        if Phase.SEARCH in phases:
            sizes.append(phases.count(Phase.SEARCH))
        return wait(running, *arguments)

    monkeypatch.setattr("dropsweep.executors.choice.Workers", lambda slots, jobs: executor)
    monkeypatch.setattr("dropsweep.engine.loop.wait", counted)
    return sizes


def test_many_workers_take_the_points_in_three_rounds_and_find_the_floor(cli, batches):
    cli.run(*SWEEP, "sweep.n_points=13")
    assert batches == [5, 5, 3]
    (winner,) = dropsweep.select_winner(cli.results()).itertuples()
    # The made-up score falls by the tolerance at a total rate of 0.71.
    assert winner.dropout1 + winner.dropout2 == pytest.approx(0.75, abs=0.1)


@pytest.mark.parametrize("choice", ["sweep=random", "sweep=grid"])
def test_a_search_that_does_not_learn_never_waits(cli, batches, choice):
    cli.run(*SWEEP, choice, "hydra.sweeper.n_trials=5")
    assert batches == [5]


def test_rounds_end_with_seeds_conditions_and_failures_and_after_a_resume(
    cli, fake, batches, monkeypatch
):
    def fragile(config):
        if config.model["dropout1"] == 0.2:
            raise RuntimeError("not at this rate")
        return more_dropout_less_gap(config)

    fake.outcome, arguments = fragile, [*SWEEP, "seed=0,1", "data.train_size=10,20"]
    monkeypatch.setattr("dropsweep.search.rounds.SMALLEST_ROUND", 1)
    cli.run(*arguments, "sweep.n_points=2")
    cli.run(*arguments, "sweep.n_points=3")
    assert batches == [4, 4, 4] and (cli.results("search")["state"] == "failed").sum() == 4


@pytest.mark.parametrize("workers", [1, 2, 4, 16, 64])
@pytest.mark.parametrize("n_points", [1, 5, 16, 1000])
def test_no_worker_waits_unless_the_workers_could_hold_more_than_a_round(workers, n_points):
    rounds, started, running, waits = Rounds(n_points), 0, 0, 0
    while started < n_points:
        is_free = running < workers
        if is_free and not rounds.must_wait(running):
            started, running = started + 1, running + 1
        else:
            assert running > 0  # or it would wait for good
            running, waits = running - 1, waits + is_free
    assert bool(waits) == (min(workers, n_points) > rounds.size)


def test_the_default_search_grows_with_its_workers_and_keeps_its_size_on_a_resume(
    cli, batches, monkeypatch
):
    monkeypatch.setattr("dropsweep.config.sizing.USUAL_POINTS", 2)
    monkeypatch.setattr("dropsweep.config.sizing.MOST_POINTS", 5)
    assert "Sweep: 5 search trials" in cli.run(*SWEEP).stdout and batches == [4, 1]
    monkeypatch.setattr("dropsweep.executors.choice.Workers", lambda slots, jobs: Executor())
    assert "Sweep: 5 search trials" in cli.run(*SWEEP).stdout and batches == [4, 1]
    assert "Sweep: 2 search trials" in cli.run(*SWEEP, "hydra.sweep.dir=alone").stdout
