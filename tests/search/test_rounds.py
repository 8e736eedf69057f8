"""Whole sweeps on many workers, with a trainer that makes its results up."""

from concurrent.futures import wait

import pytest
from fakes import more_dropout_less_gap
from support import QUICK

from dropsweep.core.trial import Phase
from dropsweep.executors.interface import Executor

SWEEP = ["-m", "hydra.sweep.dir=out", "epochs=2", "confirm.seeds=0"]


@pytest.fixture
def batches(fake, monkeypatch):
    """Gives sweeps 64 workers, and lists how many search trials each of the engine's waits had running."""
    executor, sizes = Executor(), []
    executor.slots = 64

    def counted(running, *arguments):
        sizes.extend(filter(None, [sum(job.trial.phase == Phase.SEARCH for _, job, _ in running.values())]))
        return wait(running, *arguments)

    monkeypatch.setattr("dropsweep.executors.choice.Workers", lambda slots, jobs: executor)
    monkeypatch.setattr("dropsweep.engine.loop.wait", counted)
    return sizes
