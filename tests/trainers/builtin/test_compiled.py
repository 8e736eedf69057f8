"""The compiled network against autograd.

On one seed both get the same batches and the same noise.
"""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from trainings import OPTIMIZERS, ROUGH, Opaque, assert_alike, make_splits, outcome

from dropsweep.config.schema import AdamConfig, SGDConfig
from dropsweep.kernels.cpu import HAS_AVX2
from dropsweep.models import MLP, Dropout, ScratchMLP
from dropsweep.models.substitution import substitute_layers
from dropsweep.trainers.builtin import compiled
from dropsweep.trainers.builtin.compiled import CompiledChain
from dropsweep.trainers.builtin.loop import evaluate

widths = st.sampled_from([1, 2, 7, 16, 17, 33, 49, 64, 65, 100, 129, 257, 300])
rates = st.sampled_from([0.0, 0.0, 0.2, 0.5, 0.8, 1.0])
needs_rounding = pytest.mark.skipif(not HAS_AVX2, reason="this CPU keeps to float32")


def as_a_users_own(model):
    """The kernels still run a copy of it, but may not round."""
    return nn.Sequential(copy.deepcopy(model))


def round_first_weights(model):
    """Give them values that the kernel's rounding to 16 bits leaves as they are.

    A unit that it moved across zero would change its whole gradient.
    """
    first = next(model.parameters()).data
    first.copy_((first * 2**16).round().clamp(-32767, 32767) / 2**16)
    first[:, 0] = 32767 / 2**16


@pytest.fixture(scope="module", autouse=True)
def _as_in_a_trial():
    """Trials flush denormal numbers, and a pair of pixels can look like one."""
    torch.set_flush_denormal(True)
    yield
    torch.set_flush_denormal(False)


@settings(max_examples=150)
@given(
    batch=st.sampled_from([1, 5, 16, 33, 130, 520]),
    inputs=widths,
    hidden=st.lists(widths, max_size=3),
    sites=st.fixed_dictionaries({"dropout0": rates, "dropout1": rates, "dropout2": rates}),
    noise=st.sampled_from(["bernoulli", "gaussian"]),
    optimizer=st.sampled_from(OPTIMIZERS),
    pixels=st.booleans(),
    task=st.sampled_from([(0, 1), (2, 1), (2, 2), (10, 10), (3, 70)]),
)
def test_one_step_matches_autograd(batch, inputs, hidden, sites, noise, optimizer, pixels, task):
    classes, outputs = task
    splits = make_splits(batch, (inputs,), classes, pixels)
    ours = MLP(inputs, outputs, hidden, noise=noise, **sites)
    exact = ScratchMLP(inputs, outputs, hidden, noise=noise, **sites)
    if pixels:
        round_first_weights(ours)
    exact.load_state_dict(ours.state_dict())
    assert CompiledChain.of(ours, splits.train)
    assert not CompiledChain.of(exact, splits.train)
    expected = outcome(exact, splits, optimizer, batch)
    assert_alike(outcome(as_a_users_own(ours), splits, optimizer, batch), expected)
    assert_alike(outcome(ours, splits, optimizer, batch), expected, tolerance=ROUGH)


@pytest.mark.parametrize("optimizer", [*OPTIMIZERS, AdamConfig("adam", 0.001)])
def test_epochs_match_autograd_and_replay_exactly_however_they_are_cut(optimizer, monkeypatch):
    splits = make_splits(70, (9,), 3)
    model = MLP(9, 3, [70, 20, 8], dropout0=0.1)
    ours = outcome(copy.deepcopy(model), splits, optimizer, epochs=3)
    assert_alike(ours, outcome(Opaque(copy.deepcopy(model)), splits, optimizer, epochs=3))
    monkeypatch.setattr(compiled, "WORK_A_CALL", 0)
    cut = outcome(model, splits, optimizer, epochs=3)
    np.testing.assert_equal(cut.outputs, ours.outputs)
    np.testing.assert_equal(cut.losses, ours.losses)
    np.testing.assert_equal(cut.changes, ours.changes)


@needs_rounding
@pytest.mark.parametrize("size", [1e-25, 1e-6, 1.0, 1e25])
def test_rounded_weights_keep_each_unit_accurate_at_any_size(size):
    split = make_splits(20, (3001,), 2, pixels=True).test
    split.features[1] = 255
    model = MLP(3001, 256, hidden=[])  # wide enough for zeros to be skipped
    layer = model.output
    with torch.no_grad():
        layer.bias.zero_()
        layer.weight[0] = 1.0  # with the white image, the largest sum there can be
        layer.weight *= size * torch.logspace(-3, 3, 256)[:, None]
    inputs = split.features[split.rows].double() / 255
    weights = layer.weight.detach().double()
    errors = torch.from_numpy(evaluate(model, split).outputs) - inputs @ weights.T
    rounding_steps = weights.abs().amax(1) / 32767
    # Rounding errors are uniform within a step.
    deviations = inputs.norm(dim=1, keepdim=True) * rounding_steps / 12**0.5
    assert (errors.abs() < 5 * deviations).all()


@pytest.mark.parametrize("pixels", [False, True])
@pytest.mark.parametrize("broken", [float("nan"), float("inf"), -float("inf")])
def test_a_broken_weight_shows_in_the_loss(broken, pixels):
    model = MLP(20, 3, hidden=[])
    model.output.weight.data[:, 7] = broken
    assert not np.isfinite(evaluate(model, make_splits(30, (20,), 3, pixels).test).loss)


def test_the_loss_of_far_apart_logits_is_exact():
    splits = make_splits(200, (4,), 5)
    model = nn.Linear(4, 5)
    for size in (1, 30, 1e4):
        model.weight.data.normal_(0, size)
        sgd = SGDConfig("sgd", size)
        ours = outcome(copy.deepcopy(model), splits, sgd, batch_size=200)
        exact = outcome(Opaque(model), splits, sgd, batch_size=200)
        assert_alike(ours, exact, tolerance=1e-5)


def one_module_twice():
    relu = nn.ReLU()
    return [nn.Flatten(), nn.Linear(6, 9), relu, nn.Linear(9, 9), relu, nn.Linear(9, 3)]


CHAINS = {
    "usual": lambda: [
        nn.Flatten(),
        nn.Dropout(0.1),
        nn.Linear(6, 9),
        nn.ReLU(),
        nn.Dropout(0.4),
        nn.Linear(9, 3),
    ],
    "dropout first": lambda: [
        nn.Flatten(),
        nn.Linear(6, 9),
        nn.Dropout(0.4),
        nn.ReLU(inplace=True),
        nn.Linear(9, 3),
    ],
    "no relu": lambda: [
        nn.Flatten(),
        nn.Linear(6, 9, bias=False),
        nn.Dropout(0.4),
        nn.Linear(9, 3, bias=False),
    ],
    "nested": lambda: [
        nn.Sequential(nn.Flatten(), nn.ReLU(), nn.Identity(), nn.Dropout()),
        MLP(6, 8, [5]),
        nn.Linear(8, 3),
    ],
    "one module twice": one_module_twice,
}


@pytest.mark.parametrize("pixels", [False, True])
@pytest.mark.parametrize("name", CHAINS)
def test_a_plain_sequential_is_compiled_and_matches_autograd(name, pixels):
    splits = make_splits(40, (2, 3), 3, pixels)
    model = nn.Sequential(*CHAINS[name]())
    substitute_layers(model)
    assert CompiledChain.of(model, splits.train)
    assert_alike(outcome(copy.deepcopy(model), splits), outcome(Opaque(model), splits))


def ignore(*_):
    pass


CHANGES = {
    "forward hook": lambda net: net[2].register_forward_hook(ignore),
    "forward hook on the whole": lambda net: net.register_forward_hook(ignore),
    "pre-hook": lambda net: net[1].register_forward_pre_hook(ignore),
    "backward hook": lambda net: net[0].register_full_backward_hook(ignore),
    "backward pre-hook": lambda net: net[0].register_full_backward_pre_hook(ignore),
    "gradient hook": lambda net: net[0].weight.register_hook(ignore),
    "accumulation hook": lambda net: net[0].bias.register_post_accumulate_grad_hook(ignore),
    "patched forward": lambda net: setattr(net[1], "forward", torch.tanh),
    "frozen": lambda net: net[0].bias.requires_grad_(False),
    "tied": lambda net: setattr(net[3], "weight", net[0].weight),
    "transposed": lambda net: setattr(net[3], "weight", nn.Parameter(torch.ones(4, 4).T)),
    "weight norm": lambda net: nn.utils.parametrizations.weight_norm(net[0]),
    "doubles": lambda net: net.double(),
    "other activation": lambda net: net.insert(1, nn.Tanh()),
    "two dropouts": lambda net: net.insert(2, nn.Dropout(0.1)),
    "gaussian noise before relu": lambda net: (net.pop(2), net.insert(1, Dropout(0.5, "gaussian"))),
    "relu last": lambda net: net.append(nn.ReLU()),
    "too few logits": lambda net: net.append(nn.Linear(4, 3)),
    "layers that do not fit": lambda net: net.append(nn.Linear(5, 4)),
}


@pytest.mark.parametrize("name", CHANGES)
def test_what_the_kernel_would_get_wrong_is_left_to_autograd(name):
    split = make_splits(20, (4,), 4).train
    model = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Dropout(), nn.Linear(4, 4))
    assert CompiledChain.of(model, split)
    CHANGES[name](model)
    assert not CompiledChain.of(model, split)


@pytest.mark.parametrize("kind", ["forward", "forward_pre"])
def test_a_hook_on_all_modules_fires(kind):
    seen = []
    register = getattr(nn.modules.module, f"register_module_{kind}_hook")
    with register(lambda module, *_: seen.append(type(module))):
        evaluate(MLP(4, 2, [3]), make_splits(5, (4,), 2).test)
    assert Dropout in seen


def test_autograd_takes_over_when_a_hook_is_added_between_epochs():
    splits = make_splits(40, (6,), 3)
    adam = AdamConfig("adam", 0.01, "cosine", eps=1e-2)
    calls = []

    def add_hook(net):
        net.register_forward_hook(lambda *_: calls.append(1))

    model = MLP(6, 3, [9])
    exact = outcome(Opaque(copy.deepcopy(model)), splits, adam, epochs=2)
    ours = outcome(model, splits, adam, batch_size=16, epochs=2, between=add_hook)
    assert_alike(ours, exact)
    assert len(calls) == 4  # three batches, and the scoring


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize(
    ("batch", "hidden"), [(130, [70, 65]), (130, [33, 256]), (600, [300, 500, 64])]
)
def test_inputs_that_are_far_sparser_than_the_slopes_match_autograd(batch, hidden, optimizer):
    splits = make_splits(batch, (9,), 3)
    model = MLP(9, 3, hidden, 0.9, 0.0)
    expected = outcome(Opaque(copy.deepcopy(model)), splits, optimizer, batch)
    assert_alike(outcome(as_a_users_own(model), splits, optimizer, batch), expected)
    assert_alike(outcome(model, splits, optimizer, batch), expected, tolerance=ROUGH)


def with_every_unit_on(n_inputs, output_weights):
    """Each hidden unit gives 1, so its slope is its output weight times the example's error."""
    model = MLP(n_inputs, 1, [len(output_weights)], dropout1=0.0)
    with torch.no_grad():
        model.hidden[0].weight.zero_()
        model.hidden[0].bias.fill_(1)
        model.output.weight[0] = output_weights
        model.output.bias.zero_()
    return model


def step_of_first_weights(model, splits):
    """It is a long one, so that the last bits of the weights themselves hide nothing."""
    trained = outcome(model, splits, SGDConfig("sgd", 10.0), batch_size=len(splits.train))
    return trained.changes[0]


@pytest.mark.parametrize("pixels", [False, True])
@pytest.mark.parametrize("batch", [1, 127, 128, 600])
@pytest.mark.parametrize("size", [1e-20, 1.0, 1e10])
def test_rounded_slopes_keep_each_units_gradient_accurate_at_any_size(size, batch, pixels):
    splits = make_splits(batch, (70,), 0, pixels)
    # Equal slopes on an input that is always at its peak give the largest sum there can be.
    splits.train.features[:, 0] = 255 if pixels else 1
    splits.train.labels[:] = 1
    splits.train.labels[300:].normal_()
    model = with_every_unit_on(70, size * torch.logspace(-4, 4, 100))
    ours = step_of_first_weights(copy.deepcopy(model), splits)
    exact = step_of_first_weights(Opaque(model), splits)
    assert (np.abs(ours - exact) < ROUGH * np.abs(exact).max(1, keepdims=True)).all()


def test_rounded_inputs_keep_each_columns_gradient_accurate_at_any_size():
    splits = make_splits(100, (150,), 0)
    splits.train.features.mul_(torch.logspace(-12, 12, 150))
    model = with_every_unit_on(150, torch.randn(60))
    ours = step_of_first_weights(copy.deepcopy(model), splits)
    exact = step_of_first_weights(Opaque(model), splits)
    errors_at_unit_size = (ours - exact) / np.logspace(-12, 12, 150)
    exact_at_unit_size = exact / np.logspace(-12, 12, 150)
    assert np.abs(errors_at_unit_size).max() < ROUGH * np.abs(exact_at_unit_size).max()


@pytest.mark.parametrize("pixels", [False, True])
def test_a_slope_that_overflows_breaks_the_weights(pixels):
    splits = make_splits(100, (70,), 0, pixels)
    splits.train.labels[1] = float("inf")
    model = with_every_unit_on(70, torch.ones(60))
    assert not np.isfinite(step_of_first_weights(model, splits)).any()


@needs_rounding
@pytest.mark.parametrize("pixels", [False, True])
def test_only_a_built_in_models_gradient_is_rounded_and_that_without_bias(pixels):
    splits = make_splits(256, (200,), 10, pixels)
    model = MLP(200, 10, [150, 150])
    round_first_weights(model)
    exact = step_of_first_weights(Opaque(copy.deepcopy(model)), splits)
    own = step_of_first_weights(as_a_users_own(model), splits)
    built_in = step_of_first_weights(model, splits)
    size = np.linalg.norm(exact)
    assert np.linalg.norm(own - exact) < 5e-5 * size
    assert 2e-4 * size < np.linalg.norm(built_in - exact) < 3e-3 * size
    assert np.vdot(built_in, exact) == pytest.approx(size**2, rel=2e-4)
