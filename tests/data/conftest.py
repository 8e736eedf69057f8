import numpy as np
import pandas as pd
import pytest
from support import PLAIN

from dropsweep.config.data_schema import NpzConfig, TableConfig
from dropsweep.data.sources import prepare


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "price": random.uniform(500, 3000, 60).round(2),
            "age": random.integers(18, 40, 60),
            "city": random.choice(["Oslo", "Köln", "San José"], 60),
            "kind": ["yes", "no", "no"] * 20,
        }
    )


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        text = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        defaults = {"name": "csv", "path": str(tmp_path / name), "target": "kind", **PLAIN}
        return prepare(TableConfig(**defaults | options), None)

    return read


@pytest.fixture
def noise():
    """Rows of four normal columns, with a `kind` that nothing predicts."""

    def noise(rows, seed=0):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame(random.normal(size=(rows, 4)).round(4), columns=list("abcd"))
        return frame.assign(kind=random.choice(["no", "yes"], rows))

    return noise


@pytest.fixture
def npz(tmp_path):
    def npz(options=None, **arrays):
        np.savez(tmp_path / "data.npz", **arrays)
        return prepare(
            NpzConfig("npz", path=str(tmp_path / "data.npz"), **PLAIN | (options or {})), None
        )

    return npz
