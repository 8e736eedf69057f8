"""New rows are compared with those of training."""

import numpy as np
import pandas as pd
import pytest

from dropsweep import DropsweepError
from dropsweep.data.encoders import Encoder
from dropsweep.data.encoders.seen import SeenNumbers


def parcels(n_rows, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "grams": random.normal(3000, 500, n_rows).round(),
            "full": random.random(n_rows).round(2),
            "fee": random.exponential(300, n_rows).round(2) * (random.random(n_rows) < 0.5),
            "days": np.where(random.random(n_rows) < 0.2, np.nan, random.integers(1, 9, n_rows)),
            "depot": random.choice(["north", "south"], n_rows),
            "kind": random.choice(["late", "on time"], n_rows),
        }
    )


@pytest.fixture
def encoder(read):
    return Encoder.load(read(parcels(500, seed=0)).inputs())


def in_row_3(column, value):
    return lambda rows: rows.assign(**{column: rows[column].mask(rows.index == 2, value)})


@pytest.mark.parametrize(
    ("spoil", "notes"),
    [
        (lambda rows: rows, []),
        (lambda rows: rows.assign(full=rows["full"].map("{:.0%}".format)), []),
        (lambda rows: rows.assign(grams=3900, depot="north"), []),
        (lambda rows: rows.assign(grams=rows["grams"] / 1000), ["grams: far lower"]),
        (lambda rows: rows.assign(grams=rows["grams"] * 2.2), ["grams: far higher"]),
        (lambda rows: rows.assign(full=rows["full"] * 100), ["full: far higher"]),
        (lambda rows: rows.assign(fee=rows["fee"] / 100), ["fee: far lower"]),
        (
            lambda rows: rows.rename(columns={"grams": "full", "full": "grams"}),
            ["grams: far lower", "full: far higher"],
        ),
        (lambda rows: rows.assign(days=None), ["days: empty in 40 of 40 rows"]),
        (lambda rows: rows.assign(depot=None), ["depot: empty in 40 of 40 rows"]),
        (in_row_3("full", None), ["full: empty in row 3"]),
        (in_row_3("full", 90), ["full: far outside the model's range of 0 to 1 in row 3"]),
        (in_row_3("grams", 3), ["grams: far outside"]),
        (in_row_3("days", -999), ["days: far outside"]),
        (in_row_3("depot", "east"), ["depot: a value that the model does not know in row 3"]),
    ],
)
def test_a_column_that_is_unlike_training_is_named(encoder, spoil, notes):
    said = encoder.read(spoil(parcels(40, seed=1))).notes
    assert len(said) == len(notes), said
    assert all(note.startswith(start) for note, start in zip(said, notes, strict=True)), said


@pytest.mark.parametrize("value", [1e45, -1e45, 1.7e308])
def test_a_value_that_would_overflow_is_refused(encoder, value):
    with pytest.raises(DropsweepError, match=r"fee: row 3 has .* too far"):
        encoder.read(in_row_3("fee", value)(parcels(5, seed=1)))


DRAWS = {
    "normal": lambda random, n: random.normal(size=n),
    "lognormal": lambda random, n: random.lognormal(0, 2, n),
    "pareto": lambda random, n: random.pareto(1, n),
    "cauchy": lambda random, n: random.standard_cauchy(n),
    "mostly zero": lambda random, n: random.poisson(0.05, n) * random.exponential(100, n),
    "two values": lambda random, n: random.integers(1, 3, n),
    "mostly empty": lambda random, n: np.where(random.random(n) < 0.9, np.nan, random.random(n)),
}


@pytest.mark.parametrize("kind", DRAWS)
@pytest.mark.parametrize("n_rows", [1, 10])
def test_ordinary_rows_are_seldom_remarked_on(kind, n_rows):
    random = np.random.default_rng(0)
    n_remarked = 0
    for _ in range(200):
        seen = SeenNumbers.fit(DRAWS[kind](random, 500))
        n_remarked += bool(seen.compare("a", DRAWS[kind](random, n_rows)))
    assert n_remarked <= 6


def test_a_surplus_cell_does_not_shift_the_columns_in_silence(encoder, tmp_path):
    rows = parcels(3, seed=1).drop(columns="kind")
    path = tmp_path / "new.csv"
    path.write_text(rows.assign(extra=7).to_csv(index=False).replace(",extra", ""))
    with pytest.raises(DropsweepError, match="have 6 fields, and its header 5"):
        encoder.read(path)

    path.write_text(rows.to_csv(index_label=False))
    examples = encoder.read(path)
    assert "taken for the row's name" in examples.notes[0]
    assert np.array_equal(encoder.transform(examples)[0], encoder.transform(rows)[0])


def test_arrays_are_compared_by_column_or_channel(npz):
    random = np.random.default_rng(0)
    labels = np.arange(100) % 2
    images = random.random((100, 5, 5)) * 255
    encoder = Encoder.load(npz(x=images, y=labels).inputs())
    assert not encoder.read(images[:9]).notes
    assert "channel 0 (from 0): far outside" in encoder.read(images[:1] / 255).notes[0]

    rows = random.normal(size=(100, 30))
    encoder = Encoder.load(npz(x=rows, y=labels).inputs())
    notes = encoder.read(rows[:9] + 50).notes
    assert notes[0].startswith("column 0 (from 0): far higher")
    assert notes[10:] == ["and 20 more such differences"]
