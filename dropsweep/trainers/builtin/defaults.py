"""The values that a config may leave to the data."""

import math
from typing import NamedTuple

_FEWEST_BATCHES = 16  # in an epoch
_SMALLEST_BATCH = 16
_LARGEST_BATCH = 256

_FEWEST_EPOCHS = 10
_MOST_EPOCHS = 100

_TOLERATED_EXAMPLES = 2
_LOWEST_TOLERANCE = 0.01
_FOUR_DECIMALS = 1e4


class Regimen(NamedTuple):
    """How long and how boldly a model trains on a user's data."""

    steps: int
    lr: float
    beta2: float


USUAL = Regimen(steps=1500, lr=0.001, beta2=0.999)
# For our own MLP on a table. It learns more in fewer steps, and was chosen for nothing else.
BRISK = Regimen(steps=1000, lr=0.005, beta2=0.95)


def default_batch_size(n_train: int) -> int:
    """The largest power of two that leaves an epoch enough batches, within limits."""
    exponent = int(math.log2(n_train / _FEWEST_BATCHES))
    return min(max(2**exponent, _SMALLEST_BATCH), _LARGEST_BATCH)


def default_epochs(n_train: int, batch_size: int, steps: int) -> int:
    """As many as come nearest to that number of steps, within limits."""
    steps_an_epoch = math.ceil(n_train / batch_size)
    epochs = round(steps / steps_an_epoch)
    return min(max(epochs, _FEWEST_EPOCHS), _MOST_EPOCHS)


def default_tolerance(n_test: int) -> float:
    """What a couple of test examples are worth in accuracy, rounded up and within limits."""
    ten_thousandths = math.ceil(_TOLERATED_EXAMPLES * _FOUR_DECIMALS / n_test)
    tolerance = ten_thousandths / _FOUR_DECIMALS
    return min(max(tolerance, _LOWEST_TOLERANCE), 1.0)
