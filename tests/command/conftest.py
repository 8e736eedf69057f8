import sys

import pytest

from dropsweep.executors.interface import Executor

# Its loss is lowest at a rate of 0.4. `-S` spares Python half of its start.
BOWL = """
import json, random, sys
rate = float(sys.argv[1])
random.seed(sys.argv[2])
loss = 0.5 + (rate - 0.4) ** 2 + random.gauss(0, 0.002 + rate / 500)
"""


@pytest.fixture(autouse=True)
def _in_this_process(monkeypatch):
    """Commands are then started from here, and no page is written."""
    monkeypatch.setattr("dropsweep.report.conclusion.write_page", lambda analyses, path: None)
    monkeypatch.setattr("dropsweep.executors.choice.Workers", lambda slots, jobs: Executor())
    monkeypatch.setattr("dropsweep.executors.forkserver.start_server", lambda: None)


@pytest.fixture
def script(cli):
    """Writes main.py, which goes on from BOWL, and gives `--` and its command."""

    def write(ending='print(json.dumps({"test_loss": loss}))', seed="{seed}"):
        (cli.folder / "main.py").write_text(BOWL + ending)
        return ["--", sys.executable, "-S", "main.py", "{dropout}", seed]

    return write


@pytest.fixture
def sweep():
    """Our own arguments for a small sweep."""

    def arguments(*more, n_points=2, confirm=0):
        size = [f"sweep.n_points={n_points}", f"confirm.seeds={confirm}"]
        return ["-m", "device=cpu", "sweep=random", "hydra.sweep.dir=out", *size, *more]

    return arguments
