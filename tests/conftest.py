import compileall
import gc
import os
import signal

# As the command does. OpenBLAS reads this when NumPy is first imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from fakes import FakeTrainer
from hypothesis import settings
from remembering import remember_configs, remember_migrations, remember_yaml
from support import ROOT, Cli

from dropsweep.executors import forkserver
from dropsweep.executors.interface import Executor
from dropsweep.system.imports import collect_rarely

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# A shell starts a background job with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)
collect_rarely()  # as the command does
remember_configs()
remember_migrations()
remember_yaml()
# One server forks the workers of every sweep in this process, so it imports what each of them
# would otherwise import on its own. A spawned command's server does not.
forkserver.PRELOADED = [
    "dropsweep.engine.job",
    "dropsweep.engine.opening",
    "dropsweep.executors.workers",
    "dropsweep.search.pruning",
    "sklearn.metrics",
    "torch.fx.experimental.symbolic_shapes",
    *forkserver.PRELOADED,
]
# Where Python is told to write no bytecode, each spawned process would compile the source anew.
compileall.compile_dir(ROOT / "dropsweep", quiet=2)


def pytest_collection_finish():
    """Spare each full garbage collection the libraries' objects, which all live to the end."""
    gc.freeze()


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
