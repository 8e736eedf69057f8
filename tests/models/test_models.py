import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from dropsweep import Dropout, dropout_layer
from dropsweep.errors import DropsweepError
from dropsweep.models import CNN, MLP, ScratchMLP

rates = st.sampled_from([0.0, 0.2, 0.5, 0.9, 1.0])


def step(kind, inputs, dtype=torch.float32, training=True, **options):
    torch.manual_seed(0)
    model = kind(inputs.shape[1], 7, **options).to(dtype).train(training)
    inputs = inputs.to(dtype).clone().requires_grad_()
    logits = model(inputs)
    F.cross_entropy(logits, torch.arange(len(inputs)) % 7).backward()
    gradients = [weight.grad for weight in model.parameters()]
    return [each.float() for each in (logits, inputs.grad, *gradients)]


@given(
    batch=st.sampled_from([1, 3, 32, 97]),
    width=st.integers(1, 150),
    hidden=st.lists(st.integers(1, 140), min_size=1, max_size=3),
    dropout1=rates,
    dropout2=rates,
    noise=st.sampled_from(["bernoulli", "gaussian"]),
    training=st.booleans(),
)
def test_kernels_match_autograd(batch, width, hidden, dropout1, dropout2, noise, training):
    inputs = torch.randn(batch, width, generator=torch.Generator().manual_seed(width))
    options = {
        "hidden": hidden,
        "dropout1": dropout1,
        "dropout2": dropout2,
        "noise": noise,
        "training": training,
    }
    torch.testing.assert_close(
        step(MLP, inputs, **options), step(ScratchMLP, inputs, **options), atol=1e-4, rtol=1e-3
    )


def test_the_path_for_other_devices_matches_the_kernels():
    inputs = torch.randn(33, 50, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(
        step(MLP, inputs, torch.float64), step(MLP, inputs), atol=1e-5, rtol=1e-4
    )


def test_nan_reaches_the_logits():
    inputs = torch.ones(4, 20)
    inputs[1, 3] = float("nan")
    assert MLP(20, 3)(inputs).isnan().all(dim=1).tolist() == [False, True, False, False]


@pytest.mark.parametrize("p", [0.01, 0.3, 0.9])
def test_dropout_layer_keeps_one_minus_p_and_rescales(p):
    torch.manual_seed(0)
    out = dropout_layer(torch.ones(1000, 501), p)
    assert out.unique().tolist() == pytest.approx([0, 1 / (1 - p)])
    assert (out == 0).float().mean() == pytest.approx(p, abs=0.003)


def test_dropout_layer_at_the_ends():
    x = torch.arange(1.0, 300_000)
    assert torch.equal(dropout_layer(x, 0), x)
    assert torch.equal(dropout_layer(x, 1), torch.zeros_like(x))
    for p in (-0.1, 1.5, float("nan")):
        with pytest.raises(ValueError, match="between 0 and 1"):
            dropout_layer(x, p)


def test_gaussian_noise_has_the_moments_of_dropout_and_is_off_in_eval():
    torch.manual_seed(0)
    layer = Dropout(0.2, "gaussian")
    x = torch.ones(200_000)
    assert (layer(x).mean(), layer(x).var()) == pytest.approx((1, 0.25), abs=0.005)
    assert torch.equal(layer.eval()(x), x)


def test_rates_go_to_their_layers_and_normal_init_is_the_textbooks():
    model = MLP(300, 10, [200, 50, 20], 0.1, 0.6, init="normal")
    assert [layer.dropout.p for layer in model.hidden] == [0.1, 0.6, 0.6]
    assert model.hidden[0].weight.std().item() == pytest.approx(0.01, rel=0.02)
    assert not model.output.bias.any()


@pytest.mark.parametrize("rate", ["dropout0", "dropout1", "dropout2", "dropout3"])
@pytest.mark.parametrize(
    ("kind", "inputs", "depth"), [(CNN, (3, 9, 7), 2), (MLP, 189, 3), (ScratchMLP, 189, 3)]
)
def test_each_rate_acts_in_training_only(rate, kind, inputs, depth):
    sites = {"dropout1": 0.0, "dropout2": 0.0, "dropout3": 0.0, rate: 0.5}
    model = kind(inputs, 4, hidden=[30] * depth, **sites)
    images = torch.rand(5, 3, 9, 7)
    assert not torch.equal(model(images), model(images))
    assert torch.equal(model.eval()(images), model(images))


def rates_of(model):
    return [module.p for module in model.modules() if isinstance(module, Dropout)]


def test_a_later_rate_follows_dropout2_unless_it_is_given():
    rates = {
        "dropout0": 0.05,
        "dropout1": 0.1,
        "dropout2": 0.2,
        "dropout3": None,
        "dropout4": 0.0,
        "dropout9": None,
    }
    assert rates_of(MLP(5, 2, [4] * 5, **rates)) == [0.05, 0.1, 0.2, 0.2, 0.0, 0.2]
    cnn = CNN((1, 4, 4), 2, hidden=[4] * 4, **rates)
    assert rates_of(cnn) == [0.05, 0.1, 0.0, 0.2, 0.2, 0.0, 0.2]


def test_a_rate_without_a_layer_is_refused():
    with pytest.raises(DropsweepError, match=r"dropout3 has no layer.*last rate is dropout2"):
        MLP(5, 2, dropout3=0.1)
    with pytest.raises(DropsweepError, match=r"dropout4 has no layer.*last rate is dropout3"):
        CNN((1, 4, 4), 2, hidden=[4, 4], dropout4=0.0)
    with pytest.raises(DropsweepError, match=r"no setting model\.width"):
        MLP(5, 2, width=3)


@pytest.mark.parametrize("kind", [MLP, ScratchMLP])
def test_hooks_on_the_dropout_modules_fire(kind):
    model = kind(5, 2, [400], 0.5)
    seen = []
    model.hidden[0].dropout.register_forward_hook(
        lambda module, inputs, output: seen.append((*inputs, output))
    )
    model(torch.ones(3, 5))
    [(before, after)] = seen
    assert 0 < after.count_nonzero() < before.count_nonzero()
