"""The memory check, on a CPU that passes for a GPU."""

import pytest
import torch

from dropsweep.config.data_schema import DataConfig
from dropsweep.config.schema import Config
from dropsweep.data.sources import prepare
from dropsweep.models import ScratchMLP
from dropsweep.trainers.builtin.batches import Split, load_splits
from dropsweep.trainers.builtin.capacity import trials_on_a_gpu
from dropsweep.trainers.builtin.loop import SCORING_BATCH, evaluate

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def _made_up_gpu(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (2**40, 2**40))
    monkeypatch.setattr(torch.cuda, "reset_peak_memory_stats", lambda device: None)
    for counter in ("memory_allocated", "max_memory_allocated", "max_memory_reserved"):
        monkeypatch.setattr(torch.cuda, counter, lambda device: 0)


@pytest.fixture
def batch_sizes(monkeypatch):
    """Grows by the size of each batch that a model is given."""
    sizes = []
    real = Split.inputs

    def inputs(split, rows):
        sizes.append(len(rows))
        return real(split, rows)

    monkeypatch.setattr(Split, "inputs", inputs)
    return sizes


@pytest.mark.parametrize("train_size", [None, 50])
def test_the_check_scores_the_largest_batch_that_a_trial_does(train_size, batch_sizes):
    data_config = DataConfig("fashion_sample", train_size=train_size, batch_size=16)
    data = prepare(data_config, None)
    splits = load_splits(data, CPU)
    for split in (splits.train, splits.test, splits.holdout):
        evaluate(ScratchMLP(784, 10, [8]), split)
    largest_in_a_trial = max(batch_sizes)
    assert largest_in_a_trial > SCORING_BATCH

    batch_sizes.clear()
    model = {"_target_": "dropsweep.models.ScratchMLP", "hidden": [8]}
    trials_on_a_gpu(Config(model=model, data=data_config), data, CPU)
    assert batch_sizes == [largest_in_a_trial, 16]
