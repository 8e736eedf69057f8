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
    return lambda name: [
        "--allow",
        str(LOOPS),
        "trainer=function",
        f"trainer._target_=loops.{name}",
        "device=cpu",
    ]


@pytest.fixture
def sweep(single, monkeypatch):
    monkeypatch.setenv(
        "CUDA_VISIBLE_DEVICES", ""
    )  # for its workers, which would start a new Python for each trial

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
    return lambda name, *more, **options: sweep(
        name, "sweep=grid", "trainer.dropout=0.3,0.7", *more, **options
    )
