"""Clipping and bins."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dropsweep.data.encoders import Encoder
from dropsweep.data.encoders.shaping import BIN_HEIGHT, Shaping

DEFAULTS = {"clip": 3.0, "bins": "auto"}


def shaping_of(features, clip=3.0, bins=8):
    n_rows, width = features.shape
    return Shaping.fit(features, np.arange(n_rows), list(range(width)), clip, bins)


def awkward_columns(seed, n_rows):
    """Skewed, mostly zero, with three values, with two, constant, with gaps, and all gaps."""
    random = np.random.default_rng(seed)
    normal = random.normal(size=n_rows)
    columns = [
        random.lognormal(0, 2, n_rows),
        normal * (random.random(n_rows) < 0.1),
        random.integers(0, 3, n_rows),
        random.integers(0, 2, n_rows),
        np.full(n_rows, 0.1),
        np.where(random.random(n_rows) < 0.3, np.nan, normal),
        np.full(n_rows, np.nan),
    ]
    return np.column_stack(columns).astype(np.float32)


@given(st.integers(0, 1000), st.integers(3, 200), st.sampled_from([0, 2, 5, 8]))
def test_any_value_gives_bounded_inputs_that_keep_its_order(seed, n_rows, bins):
    shaping = shaping_of(awkward_columns(seed, n_rows), bins=bins)
    rising = np.sinh(np.linspace(-25, 25, 301)).astype(np.float32)
    inputs = shaping.transform(np.tile(rising[:, None], 7))
    assert inputs.shape == (301, 7 + shaping.n_added_inputs)
    assert np.abs(inputs[:, :7]).max() <= 3
    assert np.abs(inputs[:, 7:]).max(initial=0) <= np.float32(BIN_HEIGHT)
    assert (np.diff(inputs, axis=0) >= 0).all()
    assert not shaping.transform(np.full((1, 7), np.nan, np.float32)).any()
    assert {3, 4, 6}.isdisjoint(shaping.binned)


@given(st.integers(0, 1000))
def test_the_plain_features_can_be_had_back(seed):
    features = np.random.default_rng(seed).standard_t(3, (100, 3)).astype(np.float32)
    clipped = shaping_of(features)
    unclipped = shaping_of(features, clip=None, bins=0).transform(features)
    np.testing.assert_allclose(clipped.plain(clipped.transform(features)), unclipped, rtol=1e-3)


def test_each_bin_rises_over_its_own_share_of_the_values():
    values = np.arange(101, dtype=np.float32)[:, None] ** 2
    bins = shaping_of(values, bins=4).transform(values)[:, 1:] / BIN_HEIGHT
    wanted = [[-1, -1, 0, 0], [0, -1, 0, 0], [0, 0, 0, 0], [0, 0, 1, 0], [0, 0, 1, 1]]
    np.testing.assert_allclose(bins[::25], wanted, atol=1e-6)


def test_a_wild_training_value_does_not_flatten_the_others(read, noise):
    table = noise(300)
    usual = read(table, **DEFAULTS).arrays().features[:, 0]
    table.loc[read(table).rows().train[0], "a"] = 99_999
    beside_it = read(table, **DEFAULTS).arrays().features[:, 0]
    assert np.median(np.abs(beside_it - usual)) < 0.05


@pytest.mark.parametrize(
    ("n_rows", "width", "n_bins"), [(50, 32, 8), (50, 64, 4), (50, 129, 0), (600_000, 16, 0)]
)
def test_by_default_bins_add_only_so_much(n_rows, width, n_bins):
    features = np.random.default_rng(0).random((n_rows, width), np.float32)
    assert shaping_of(features, bins="auto").n_bins == n_bins


def test_new_rows_are_shaped_like_the_training_rows(read, npz, frame):
    frame.loc[::7, "price"] = None
    data = read(frame, **DEFAULTS)
    assert data.shape == (2 + 1 + 3 + 2 * 8,)  # with a flag for gaps, and three cities
    stored = json.loads(json.dumps(data.inputs(), allow_nan=False))
    (inputs,) = Encoder.load(stored).transform(frame)
    assert np.array_equal(inputs, data.arrays().features)

    x = frame[["price", "age"]].to_numpy()
    data = npz(DEFAULTS, x=x, y=frame["kind"] == "yes")
    (inputs,) = Encoder.load(data.inputs()).transform(x)
    assert np.array_equal(inputs, data.arrays().features)


def test_images_get_neither(npz):
    images = np.random.default_rng(0).standard_t(2, (40, 1, 4, 4))
    plain = npz(x=images, y=np.arange(40) % 2)
    assert npz(DEFAULTS, x=images, y=np.arange(40) % 2).fingerprint == plain.fingerprint
