from pathlib import Path

import pytest

from dropsweep.executors.interface import Executor

LOOPS = Path(__file__).with_name("loops.py")


@pytest.fixture(autouse=True)
def _no_page(monkeypatch):
    monkeypatch.setattr("dropsweep.report.conclusion.write_page", lambda analyses, path: None)


@pytest.fixture
def no_workers(monkeypatch):
    """Trials are then forked from this process, and see what a test has patched."""
    monkeypatch.setattr("dropsweep.executors.choice.Workers", lambda slots, jobs: Executor())


@pytest.fixture
def single():
    """The arguments that run a function of loops.py."""

    def arguments(name):
        return [
            "--allow",
            str(LOOPS),
            "trainer=function",
            f"trainer._target_=loops.{name}",
            "device=cpu",
        ]

    return arguments


@pytest.fixture
def sweep(single, monkeypatch):
    """The arguments that sweep a function of loops.py, on one worker."""
    # A worker that saw a GPU would start a new Python for each trial.
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")

    def arguments(name, *more, confirm=0):
        return [
            "-m",
            *single(name),
            "hydra.sweeper.n_jobs=1",
            "hydra.sweep.dir=out",
            f"confirm.seeds={confirm}",
            *more,
        ]

    return arguments


@pytest.fixture
def grid(sweep):
    """The same, over two rates."""

    def arguments(name, *more, **options):
        return sweep(name, "sweep=grid", "trainer.dropout=0.3,0.7", *more, **options)

    return arguments
