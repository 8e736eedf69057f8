"""A user's model must compute the same with our layers in it as without."""

import copy

import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations
from torch.utils.checkpoint import checkpoint

from dropsweep.models import MLP
from dropsweep.models.substitution import substitute_layers


class Using(nn.Module):
    def __init__(self, use, net=None):
        super().__init__()
        self.use = use
        self.net = net or nn.Sequential(nn.Linear(6, 70), nn.Tanh(), nn.Linear(70, 6))

    def forward(self, x):
        return self.use(self.net, x)


def with_input_gradient(net, x):
    return torch.autograd.grad(net(x).square().sum(), x, create_graph=True)[0]


def tied_and_transposed():
    first = nn.Linear(6, 9)
    second = nn.Linear(9, 6)
    second.weight = nn.Parameter(first.weight.T)
    return nn.Sequential(first, second)


MODELS = {
    "overwritten outputs": lambda: nn.Sequential(
        nn.Linear(6, 80), nn.ReLU(inplace=True), nn.Linear(80, 3, bias=False)
    ),
    "attention": lambda: nn.TransformerEncoderLayer(6, 2, 20, dropout=0.0, batch_first=True),
    "transposed weight": tied_and_transposed,
    "weight norm": lambda: parametrizations.weight_norm(nn.Linear(6, 4)),
    "doubles": lambda: Using(lambda net, x: net(x.double()), nn.Linear(6, 4).double()),
    "one vector": lambda: Using(lambda net, x: net(x[0, 0])),
    "no rows": lambda: Using(lambda net, x: net(x[:0])),
    "strided rows": lambda: Using(lambda net, x: net(x[::2, 1])),
    "second derivative": lambda: Using(with_input_gradient),
    "vmap": lambda: Using(lambda net, x: torch.vmap(net)(x)),
    "vmap over something else": lambda: Using(
        lambda net, x: torch.vmap(lambda k: k * net(x))(torch.ones(2))
    ),
    "autocast": lambda: Using(lambda net, x: torch.autocast("cpu")(net)(x)),
    "checkpoint": lambda: Using(lambda net, x: checkpoint(net, x, use_reentrant=False)),
    "compiled": lambda: Using(
        lambda net, x: torch.compile(net, backend="eager", fullgraph=True)(x)
    ),
}


def outputs_and_gradients(model):
    x = torch.randn(5, 4, 6, generator=torch.Generator().manual_seed(0)).requires_grad_()
    outputs = model(x)
    outputs.sin().sum().backward()
    return [outputs, x.grad, *(weight.grad for weight in model.parameters())]


@pytest.mark.parametrize("name", MODELS)
def test_outputs_gradients_and_weights_are_unchanged(name):
    torch.manual_seed(0)
    plain = MODELS[name]()
    tuned = copy.deepcopy(plain)
    substitute_layers(tuned)
    torch.testing.assert_close(
        outputs_and_gradients(tuned), outputs_and_gradients(plain), atol=1e-4, rtol=1e-4
    )
    torch.testing.assert_close(tuned.state_dict(), plain.state_dict())


def test_the_fused_layer_has_a_second_derivative_too():
    torch.manual_seed(0)
    model = Using(with_input_gradient, MLP(24, 3, [9, 9], 0.0, 0.0))
    exact = Using(
        lambda net, x: with_input_gradient(net, x.double()), copy.deepcopy(model.net).double()
    )
    torch.testing.assert_close(
        outputs_and_gradients(model),
        outputs_and_gradients(exact),
        check_dtype=False,
        atol=1e-5,
        rtol=1e-4,
    )


def test_the_layers_are_replaced_and_dropout_follows_its_rate_and_mode():
    linear = nn.Linear(3, 3)
    dropout = nn.Dropout(0.1)
    model = nn.Sequential(linear, dropout)
    substitute_layers(model)
    assert type(dropout) is not nn.Dropout and isinstance(dropout, nn.Dropout)
    # The outputs are kept, as in torch 2.11 their node loses its name without them.
    outputs = linear(torch.ones(2, 3))
    with_kernel = "_Kernel" in outputs.grad_fn.name()
    assert with_kernel == torch.backends.cpu.get_cpu_capability().startswith("AVX")
    torch.manual_seed(0)
    dropout.p = 0.75
    ones = torch.ones(100_000)
    assert dropout(ones).unique().tolist() == [0, 4]
    assert dropout(ones).mean() == pytest.approx(1, abs=0.02)
    model.eval()
    assert torch.equal(dropout(ones), ones)
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        model(torch.ones(2, 4))
