"""The compiled CNN against autograd. On one seed both get the same batches and the same noise."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from trainings import OPTIMIZERS, Opaque, assert_alike, make_splits, outcome

from dropsweep.kernels.stem import STEM_ENTRIES
from dropsweep.models import CNN
from dropsweep.trainers.builtin import compiled
from dropsweep.trainers.builtin.compiled import CompiledChain
from dropsweep.trainers.builtin.loop import evaluate

sides = st.integers(1, 11)
channel_counts = st.sampled_from([1, 2, 5, 6, 8, 9, 16, 17, 24, 33, 50])
rates = st.sampled_from([0.0, 0.0, 0.2, 0.5, 1.0])


def trained_both_ways(model, splits, *arguments, **keywords):
    exact = Opaque(copy.deepcopy(model))
    assert CompiledChain.of(model, splits.train)
    assert not CompiledChain.of(exact, splits.train)
    return [outcome(each, splits, *arguments, **keywords) for each in (model, exact)]


@given(
    batch=st.sampled_from([1, 3, 8, 35]),
    shape=st.tuples(st.sampled_from([1, 2, 3, 7]), sides, sides),
    channels=st.lists(channel_counts, min_size=1, max_size=3),
    hidden=st.lists(st.sampled_from([3, 70]), max_size=2),
    sites=st.fixed_dictionaries({"dropout0": rates, "dropout1": rates, "dropout2": rates}),
    noise=st.sampled_from(["bernoulli", "gaussian"]),
    optimizer=st.sampled_from(OPTIMIZERS),
    pixels=st.booleans(),
    task=st.sampled_from([(0, 1), (2, 1), (10, 10)]),
)
def test_one_step_matches_autograd(
    batch, shape, channels, hidden, sites, noise, optimizer, pixels, task
):
    classes, outputs = task
    splits = make_splits(batch, shape, classes, pixels)
    model = CNN(shape, outputs, channels, hidden, noise=noise, **sites)
    assert_alike(*trained_both_ways(model, splits, optimizer, batch))


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_epochs_match_autograd_and_replay_exactly_however_they_are_cut(optimizer, monkeypatch):
    splits = make_splits(37, (3, 7, 6), 3)
    model = CNN((3, 7, 6), 3, [5, 18], [9], dropout0=0.1)
    ours, exact = trained_both_ways(copy.deepcopy(model), splits, optimizer, epochs=2)
    assert_alike(ours, exact)
    monkeypatch.setattr(compiled, "WORK_A_CALL", 0)
    cut = outcome(model, splits, optimizer, epochs=2)
    np.testing.assert_equal(cut.numbers(), ours.numbers())
    for kernel, signature in STEM_ENTRIES:
        assert kernel.signatures == [signature]


def test_the_first_of_equal_pixels_wins_as_in_torch():
    """A filter that reads only its centre ties on a flat image, while its patches differ."""
    splits = make_splits(4, (1, 4, 4), 2)
    splits.train.features.fill_(1)
    model = CNN((1, 4, 4), 2, [3], [], 0.0)
    filters = model.blocks[0].weight.data
    filters.zero_()
    filters[:, :, 1, 1] = 1
    assert_alike(*trained_both_ways(model, splits))


def test_scores_of_several_batches_are_the_models_own():
    split = make_splits(300, (2, 5, 3), 4, pixels=True).test
    model = CNN((2, 5, 3), 4, [3, 9], [6], dropout0=0.5)
    outputs = torch.from_numpy(evaluate(model, split).outputs)
    torch.testing.assert_close(outputs, model(split.inputs(split.rows)))


@pytest.mark.parametrize("layer", [0, 3])
def test_a_broken_filter_shows_in_the_loss(layer):
    model = CNN((1, 6, 6), 3, [4, 4], [5])
    model.blocks[layer].weight.data[1, 0, 1, 1] = float("nan")
    assert np.isnan(evaluate(model, make_splits(5, (1, 6, 6), 3).test).loss)


def put_channels_first(net):
    net.blocks[3].weight.data = net.blocks[3].weight.data.contiguous()


CHANGES = {
    "hook": lambda net: net.blocks[1].register_forward_hook(lambda *_: None),
    "frozen": lambda net: net.blocks[0].weight.requires_grad_(False),
    "tied": lambda net: setattr(net.blocks[3], "bias", net.blocks[0].bias),
    "no bias": lambda net: setattr(net.blocks[0], "bias", None),
    "channels first": put_channels_first,
    "other padding": lambda net: setattr(net.blocks[0], "padding_mode", "reflect"),
    "other pooling": lambda net: net.blocks.__setitem__(1, nn.AvgPool2d(2, ceil_mode=True)),
    "rounding down": lambda net: setattr(net.blocks[1], "ceil_mode", False),
    "one more layer": lambda net: net.blocks.append(nn.Tanh()),
    "other dropout": lambda net: setattr(net, "input_dropout", nn.Dropout2d()),
    "other head": lambda net: setattr(net, "head", nn.Linear(5, 3)),
    "doubles": lambda net: net.blocks.double(),
}


@pytest.mark.parametrize("name", CHANGES)
def test_what_the_kernels_would_get_wrong_is_left_to_autograd(name):
    split = make_splits(5, (2, 6, 6), 3).train
    model = CNN((2, 6, 6), 3, [4, 4], [5])
    assert CompiledChain.of(model, split)
    CHANGES[name](model)
    assert not CompiledChain.of(model, split)


@pytest.mark.parametrize("shape", [(3, 6, 6), (2, 12, 6), (72,)])
def test_images_of_another_shape_are_left_to_autograd(shape):
    assert not CompiledChain.of(CNN((2, 6, 6), 3), make_splits(5, shape, 3).train)
