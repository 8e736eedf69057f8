"""A driver that lists GPUs, on a machine that has none."""

import pytest
import torch

from dropsweep import DropsweepError
from dropsweep.trainers import device

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="the GPUs here are real")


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
