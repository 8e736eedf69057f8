"""Stored sweeps resume only on the fingerprint and the rows that release 0.2.0 gave.

Never update these values.
"""

import hashlib

import pytest
from sklearn import datasets

from dropsweep.config.data_schema import DataConfig
from dropsweep.data.sources import prepare


def identity(data):
    splits = repr([rows.tolist() for rows in data.rows()])
    return data.fingerprint, hashlib.md5(splits.encode()).hexdigest()[:8]


def test_the_sample():
    assert identity(prepare(DataConfig("fashion_sample"), None)) == ("935e723e72d407d0", "5129ec27")
    subset = prepare(DataConfig("fashion_sample", train_size=300, holdout=0.33), None)
    assert identity(subset) == ("935e723e72d407d0", "84e6ebbf")


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("wine", ("07ed5ed6ded2e9ea", "a7810b4e")),
        ("breast_cancer", ("bb2acc3912aa1bd7", "6732dd27")),
        ("digits", ("254f0535344e8bde", "982c9516")),
        ("iris", ("461c0565cb27f0f5", "278d3f29")),
    ],
)
def test_tables(read, name, stored):
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
    assert identity(read(frame, target="target")) == stored


def test_arrays(npz):
    digits = datasets.load_digits()
    assert identity(npz(x=digits.images, y=digits.target)) == ("0395d0c0f1eecd05", "982c9516")
