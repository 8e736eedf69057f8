import copy

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from trainings import assert_alike, make_splits, outcome

from dropsweep.models.layout import ChannelsLastConv2d, prefer_channels_last
from dropsweep.models.substitution import is_x86

pytestmark = pytest.mark.skipif(not is_x86(), reason="only there are layers switched")

SHAPE = (2, 6, 6)


class OwnConv2d(nn.Conv2d):
    """A subclass is left as it is."""


class Net(nn.Module):
    def __init__(self, flatten, convolution=nn.Conv2d):
        super().__init__()
        self.convolution = convolution(2, 4, 3)
        self.norm = nn.BatchNorm2d(4)
        self.linear = nn.Linear(16, 3)
        self.flatten = flatten

    def forward(self, x):
        maps = F.max_pool2d(self.norm(self.convolution(x)).relu(), 2)
        features = self.flatten(maps, self.training)
        return self.linear(F.dropout(features, 0.3, self.training))


def by_values(maps, _):
    return maps.flatten(1)


def test_a_switched_model_trains_as_it_would_have_and_keeps_its_weights_layout():
    splits = make_splits(20, SHAPE, 3)
    model = Net(by_values)
    unswitched = Net(by_values, OwnConv2d)
    unswitched.load_state_dict(model.state_dict())
    assert_alike(outcome(model, splits), outcome(unswitched, splits))
    maps = model.convolution(torch.ones(2, *SHAPE))
    assert maps.is_contiguous(memory_format=torch.channels_last)
    assert type(unswitched.convolution) is OwnConv2d
    assert all(tensor.is_contiguous() for tensor in model.state_dict().values())


BY_MEMORY = {
    "view": lambda maps, _: maps.view(len(maps), -1),
    "view in training": lambda maps, trains: maps.view(-1, 16) if trains else maps.flatten(1),
    "strides": lambda maps, _: maps.as_strided((len(maps), 16), (16, 1)),
}


@pytest.mark.parametrize("name", BY_MEMORY)
def test_a_model_that_relies_on_the_order_of_memory_is_left_as_it_was(name):
    torch.manual_seed(0)
    model = Net(BY_MEMORY[name]).eval()
    weights = copy.deepcopy(model.state_dict())
    prefer_channels_last(model, torch.randn(2, *SHAPE))
    assert not isinstance(model.convolution, ChannelsLastConv2d)
    torch.testing.assert_close(model.state_dict(), weights)
