"""The values that a config may leave to the size of the data."""

import math

_FEWEST_BATCHES = 16  # in an epoch
_SMALLEST_BATCH = 16
_LARGEST_BATCH = 256

_TARGET_STEPS = 1500
_FEWEST_EPOCHS = 10
_MOST_EPOCHS = 100

_TOLERATED_EXAMPLES = 2
_LOWEST_TOLERANCE = 0.01
_FOUR_DECIMALS = 1e4


def default_batch_size(n_train: int) -> int:
    """The largest power of two that leaves an epoch enough batches, within limits."""
    exponent = int(math.log2(n_train / _FEWEST_BATCHES))
    return min(max(2**exponent, _SMALLEST_BATCH), _LARGEST_BATCH)


def default_epochs(n_train: int, batch_size: int) -> int:
    """As many as come nearest to a fixed number of steps, within limits."""
    steps_an_epoch = math.ceil(n_train / batch_size)
    epochs = round(_TARGET_STEPS / steps_an_epoch)
    return min(max(epochs, _FEWEST_EPOCHS), _MOST_EPOCHS)


def default_tolerance(n_test: int) -> float:
    """What a couple of test examples are worth in accuracy, rounded up and within limits."""
    ten_thousandths = math.ceil(_TOLERATED_EXAMPLES * _FOUR_DECIMALS / n_test)
    tolerance = ten_thousandths / _FOUR_DECIMALS
    return min(max(tolerance, _LOWEST_TOLERANCE), 1.0)
