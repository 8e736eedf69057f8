import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dropsweep.kernels.noise import random_draws
from dropsweep.kernels.product import product
from dropsweep.kernels.rows import scaled_pixels

sizes = st.sampled_from(
    [1, 2, 5, 6, 7, 15, 16, 17, 32, 33, 63, 64, 65, 90, 100, 128, 129, 200, 300, 530]
)
NO_BIAS = np.empty(0, np.float32)


@given(sizes, sizes, sizes, st.sampled_from([0, 0.03, 0.2, 0.6, 1]), st.booleans(), st.booleans())
def test_product_matches_numpy(rows, depth, width, density, flip_left, flip_right):
    random = np.random.default_rng(rows * depth + width)
    values = random.normal(size=(rows, depth))
    is_kept = random.random((rows, depth)) < density
    # Multiplying leaves negative zeros too, as a dropout mask does.
    left = (values * is_kept).astype(np.float32)
    right = random.normal(size=(depth, width)).astype(np.float32)
    bias = random.normal(size=width).astype(np.float32)
    stored_left = left.T.copy() if flip_left else left
    stored_right = right.T.copy() if flip_right else right
    operands = (stored_left, flip_left, stored_right, flip_right)
    exact = left.astype(np.float64) @ right
    np.testing.assert_allclose(product(*operands, NO_BIAS), exact, atol=1e-4)
    np.testing.assert_allclose(product(*operands, bias), exact + bias, atol=1e-4)


@pytest.mark.parametrize("column", [3, 69])
def test_a_nan_among_zeros_is_not_skipped(column):
    left = np.zeros((4, 70), np.float32)
    left[2, column] = np.nan
    got = product(left, False, np.ones((70, 128), np.float32), False, NO_BIAS)
    assert np.isnan(got).all(axis=1).tolist() == [False, False, True, False]


def test_operands_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="do not fit"):
        product(np.ones((2, 3), np.float32), False, np.ones((4, 5), np.float32), False, NO_BIAS)


def test_the_chosen_rows_are_scaled():
    features = np.arange(60, dtype=np.uint8).reshape(6, 10)
    rows = np.array([5, 0, 5])
    np.testing.assert_allclose(scaled_pixels(features, rows), features[rows] / 255, rtol=1e-6)


def test_random_draws_are_uniform_and_unrelated():
    draws = random_draws(1, 200_000).astype(float)
    other_draws = random_draws(2, 200_000).astype(float)
    counts, _ = np.histogram(draws, bins=16, range=(-(2**15), 2**15))
    assert np.abs(counts / 12_500 - 1).max() < 0.04
    assert abs(np.corrcoef(draws, other_draws)[0, 1]) < 0.01
    assert abs(np.corrcoef(draws[1:], draws[:-1])[0, 1]) < 0.01
