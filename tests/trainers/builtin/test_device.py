"""A driver that lists GPUs, on a machine that has none."""

import pytest
import torch
from support import QUICK, TINY

from dropsweep import DropsweepError
from dropsweep.executors.interface import Executor
from dropsweep.trainers import device
from dropsweep.trainers.interface import Checked

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="the GPUs here are real")

SWEEP = [*QUICK, *TINY, "hydra.sweeper.n_trials=1"]
SINGLE_RUN = [*TINY, "hydra.run.dir=out"]
FALLBACK = "Training on the CPU, as PyTorch cannot use GPU 0: it is busy"


@pytest.fixture(autouse=True)
def _two_listed_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)


def test_a_listed_gpu_that_cannot_be_used_is_passed_over_or_named():
    assert device.select_device("auto") == torch.device("cpu")
    assert device.gpus_in_use("auto") == 0
    with pytest.raises(DropsweepError, match="device=cuda:1, but PyTorch cannot use GPU 1"):
        device.select_device("cuda:1")


def test_each_worker_makes_its_gpu_the_current_one(monkeypatch):
    current = []
    monkeypatch.setattr(device, "_try_gpu", lambda index: None)
    monkeypatch.setattr(torch.cuda, "set_device", current.append)
    assert [device.select_device("auto", slot).index for slot in range(3)] == current == [0, 1, 0]


@pytest.fixture
def busy_gpus(monkeypatch):
    """Trials run in this process, where no GPU works."""
    monkeypatch.setattr("dropsweep.executors.choice.Workers", lambda slots, jobs: Executor())
    monkeypatch.setattr(device, "_try_gpu", lambda index: "it is busy")
    device.announce_fallback.cache_clear()
    yield
    torch.set_flush_denormal(False)


def open_on(description, monkeypatch):
    """Make the check at the start of a run report this device, whatever trials then find."""
    checked = Checked(device=description)
    monkeypatch.setattr("dropsweep.trainers.builtin.check.check_model", lambda *_: checked)


@pytest.mark.parametrize("arguments", [SWEEP, SINGLE_RUN])
@pytest.mark.parametrize(
    ("n_listed", "cause"), [(2, "cannot use GPU 0: it is busy"), (0, "finds no CUDA GPU")]
)
def test_a_run_that_opened_on_a_gpu_stops_when_it_fails(
    cli, busy_gpus, monkeypatch, arguments, n_listed, cause
):
    open_on("cuda (made up)", monkeypatch)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: n_listed)
    assert f"This run began on cuda (made up), but now PyTorch {cause}" in cli.refusal(*arguments)
    assert len(cli.lines()) <= 1  # no row, so a resume trains every trial


def test_a_resume_settles_the_device_anew(cli, busy_gpus, monkeypatch):
    with monkeypatch.context() as patch:
        open_on("cuda (made up)", patch)
        patch.setattr(device, "_try_gpu", lambda index: None)
        patch.setattr(torch.cuda, "set_device", lambda index: None)
        cli.refusal(*SWEEP)  # each trial fails on the made-up GPU, and leaves a row that says so
    assert len(cli.results()) > 0
    resumed = cli.run(*QUICK, *TINY, "hydra.sweeper.n_trials=2")
    assert FALLBACK in resumed.stdout
    assert cli.results("search")["state"].tolist() == ["failed", "complete"]


def test_a_run_that_opened_on_the_cpu_stays_there(cli, busy_gpus, monkeypatch):
    open_on("cpu (made up)", monkeypatch)
    monkeypatch.setattr(device, "_try_gpu", lambda index: None)
    cli.run(*SWEEP)
    assert set(cli.results()["state"]) == {"complete"}


@pytest.mark.parametrize("arguments", [SWEEP, SINGLE_RUN])
def test_falling_back_to_the_cpu_is_said_once_with_its_cause(cli, busy_gpus, arguments):
    assert cli.run(*arguments).stdout.count(FALLBACK) == 1
    assert set(cli.results()["state"]) == {"complete"}


def test_a_node_of_a_cluster_decides_for_itself_and_says_so(cli, busy_gpus, monkeypatch):
    monkeypatch.setattr(Executor, "has_device", False)
    assert FALLBACK in cli.run(*SWEEP).stdout
    assert set(cli.results()["state"]) == {"complete"}


@pytest.mark.parametrize(("name", "n_listed"), [("cpu", 2), ("auto", 0)])
def test_the_cpu_needs_no_excuse_if_it_is_chosen_or_alone(
    cli, busy_gpus, monkeypatch, name, n_listed
):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: n_listed)
    assert "Training on the CPU" not in cli.run(*SINGLE_RUN, f"device={name}").stdout
