import os

import pytest
from fakes import FakeTrainer
from hypothesis import settings
from support import Cli

from dropsweep.executors.interface import Executor
from dropsweep.system.imports import collect_rarely

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
collect_rarely()  # as the command does


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["DROPSWEEP_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def cli(tmp_path):
    runner = Cli(tmp_path)
    yield runner
    runner.kill_all()


@pytest.fixture
def fake(monkeypatch):
    """Makes `cli.run` train nothing and start no process."""
    trainer = FakeTrainer()
    monkeypatch.setattr("dropsweep.engine.opening.trainer_for", lambda config, earlier: trainer)
    monkeypatch.setattr("dropsweep.executors.choice.Workers", lambda slots, jobs: Executor())
    return trainer
