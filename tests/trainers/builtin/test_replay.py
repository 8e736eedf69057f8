"""Which models may have their step replayed and, on a CUDA GPU, that it changes nothing."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from trainings import OPTIMIZERS, SGD, Opaque, assert_alike, make_splits, outcome

from dropsweep.models import CNN, MLP, Dropout, ScratchMLP, dropout_layer
from dropsweep.trainers.builtin import replay
from dropsweep.trainers.device import configure_torch

on_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
SHAPE = (1, 8, 8)
MODELS = {
    "mlp": lambda: MLP(64, 3, [40, 20], dropout0=0.1),
    "gaussian": lambda: ScratchMLP(64, 3, [40], noise="gaussian"),
    "cnn": lambda: CNN(SHAPE, 3),
    "every other layer": lambda: nn.Sequential(
        nn.Conv2d(1, 4, 3, padding=1, bias=False),
        nn.BatchNorm2d(4),
        nn.LeakyReLU(),
        nn.Dropout2d(0.2),
        nn.AvgPool2d(2),
        nn.GroupNorm(2, 4),
        nn.Flatten(2),
        nn.Conv1d(4, 4, 1, bias=False),
        nn.BatchNorm1d(4),
        nn.ELU(),
        nn.Dropout1d(0.2),
        nn.MaxPool1d(2),
        nn.AvgPool1d(2),
        nn.GELU(),
        nn.Flatten(),
        nn.LayerNorm(16),
        nn.SiLU(),
        nn.Unflatten(1, (4, 4)),
        nn.Tanh(),
        nn.Flatten(),
        nn.Dropout(),
        nn.Sigmoid(),
        nn.Identity(),
        nn.Linear(16, 3),
    ),
}


@pytest.fixture
def replays(monkeypatch):
    """Grows by one for each step that is replayed."""
    configure_torch()
    seen = []
    real = torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: seen.append(real(graph)))
    yield seen
    torch.set_flush_denormal(False)


def test_only_models_whose_python_does_nothing_of_its_own_are_replayed():
    assert all(replay.can_replay(make()) for make in MODELS.values())
    hooked = MLP(4, 2)
    hooked.output.weight.register_hook(print)
    others = [
        hooked,
        Opaque(nn.Linear(4, 2)),
        nn.Sequential(Opaque()),
        nn.BatchNorm1d(4, momentum=None),
    ]
    assert not any(map(replay.can_replay, others))


@on_a_gpu
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("name", MODELS)
def test_replayed_steps_match_those_taken_one_by_one_and_repeat_exactly(name, optimizer, replays):
    splits = make_splits(70, SHAPE, 3, pixels=True, device="cuda")
    model = MODELS[name]().cuda()
    exact = outcome(Opaque(copy.deepcopy(model)), splits, optimizer, epochs=3)
    assert not replays
    ours = outcome(copy.deepcopy(model), splits, optimizer, epochs=3)
    assert len(replays) == 3 * 5 - 2  # all but the first batch of each size
    assert_alike(ours, exact, 5e-3)
    np.testing.assert_equal(outcome(model, splits, optimizer, epochs=3), ours)


@on_a_gpu
@pytest.mark.parametrize(("classes", "outputs"), [(0, 1), (2, 1), (10, 10)])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_without_noise_the_gpu_trains_as_the_cpu_does(optimizer, classes, outputs, replays):
    gpu_splits = make_splits(70, (9,), classes, device="cuda")
    cpu_splits = make_splits(70, (9,), classes, device="cpu")
    model = MLP(9, outputs, [30, 20], 0.0, 0.0)
    on_gpu = outcome(copy.deepcopy(model).cuda(), gpu_splits, optimizer)
    assert_alike(on_gpu, outcome(model, cpu_splits, optimizer))
    assert replays


@on_a_gpu
def test_trial_after_trial_takes_no_more_of_the_gpus_memory(replays):
    splits = make_splits(70, SHAPE, 3, device="cuda")
    taken = []
    for _ in range(12):
        outcome(MLP(64, 3).cuda(), splits)
        taken.append(torch.cuda.memory_reserved())
    assert max(taken[4:]) <= max(taken[:4])


@on_a_gpu
def test_sparse_gradients_train_on_a_gpu():
    class Lookup(nn.Embedding):
        def forward(self, x):
            return super().forward((x[:, 0] > 0).long())

    gpu_splits = make_splits(40, (2,), 3, device="cuda")
    cpu_splits = make_splits(40, (2,), 3, device="cpu")
    model = Lookup(2, 3, sparse=True)
    on_gpu = outcome(copy.deepcopy(model).cuda(), gpu_splits, SGD)
    assert_alike(on_gpu, outcome(model, cpu_splits, SGD))


@on_a_gpu
@pytest.mark.parametrize("noise", ["bernoulli", "gaussian"])
def test_noise_on_a_gpu_has_the_mean_and_variance_of_its_rate(noise):
    torch.manual_seed(0)
    noisy = Dropout(0.2, noise)(torch.ones(10**6, device="cuda"))
    assert (noisy.mean().item(), noisy.var().item()) == pytest.approx((1, 0.25), abs=0.003)
    assert not dropout_layer(torch.arange(9, device="cuda"), 1).any()
