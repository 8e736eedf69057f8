"""Models that were not written for dropsweep."""

from torch import nn
from torch.nn import functional as F


class Zoo(nn.Module):
    """Like a library's network: made for ImageNet, with its rates in plain attributes."""

    def __init__(self, width, num_classes=1000, in_chans=3, drop_rate=0.0, drop_path_rate=0.0):
        super().__init__()
        self.stem = nn.Conv2d(in_chans, width, kernel_size=4, stride=4)
        self.branch = nn.Linear(width, width)
        self.head = nn.Linear(width, num_classes)
        self.drop_rate = drop_rate
        self.skipped_share = drop_path_rate / 2

    def forward(self, x):
        x = self.stem(x).amax((2, 3))
        is_kept = F.dropout(x.new_ones(len(x), 1), self.skipped_share, self.training)
        x = x + is_kept * self.branch(x)
        return self.head(F.dropout(x, self.drop_rate, self.training))


def create_model(model_name, **kwargs):
    presets = {"small": {"width": 4}, "deep": {"width": 4, "drop_path_rate": 0.3}}
    return Zoo(**presets[model_name] | kwargs)


def for_imagenet(in_chans=3, drop_rate=0.1):
    return Zoo(4, in_chans=in_chans, drop_rate=drop_rate)


def for_ten_classes(**kwargs):
    return Zoo(4, num_classes=10, **kwargs)


def deaf_to_keywords(in_features, n_classes, **kwargs):
    return nn.Sequential(nn.Flatten(), nn.Linear(in_features, n_classes))


def _network(in_features, n_classes, first, second, width=4):
    return nn.Sequential(
        nn.Flatten(),
        nn.Dropout(first),
        nn.Linear(in_features, width),
        nn.ReLU(),
        nn.Dropout(second),
        nn.Linear(width, n_classes),
    )


def written_in(in_features, n_classes):
    return _network(in_features, n_classes, 0.25, 0.5)


def partly_written_in(in_features, n_classes, dropout=0.1):
    return _network(in_features, n_classes, dropout, 0.5)


def own_defaults(in_features, n_classes, dropout1=0.05, dropout2=0.15):
    return _network(in_features, n_classes, dropout1, dropout2)


def no_defaults(in_features, n_classes, dropout1, dropout2):
    return _network(in_features, n_classes, dropout1, dropout2)


def in_a_tuple(in_features, n_classes, dropouts=(0.1, 0.3), drop_layers=(0, 2)):
    assert isinstance(dropouts, tuple)
    return _network(in_features, n_classes, *dropouts)


OPTIONS = {"width": 3, "dropout": {"inputs": 0.1, "hidden": 0.3}}


def in_a_dict(in_features, n_classes, options=OPTIONS):
    rates = options["dropout"]
    return _network(in_features, n_classes, rates["inputs"], rates["hidden"], options["width"])
