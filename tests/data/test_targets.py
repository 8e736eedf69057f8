import numpy as np
import pytest
from sklearn.datasets import load_diabetes

from dropsweep import DropsweepError
from dropsweep.config.data_schema import DatasetConfig
from dropsweep.data.encoders import Encoder
from dropsweep.data.sources import prepare

RANDOM = np.random.default_rng(0)
PRICES = RANDOM.normal(2e5, 5e4, 2000).round(2)
TARGETS = {
    "prices": (PRICES, "regression"),
    "diabetes": (load_diabetes().target.astype(int), "regression"),
    "ages": (RANDOM.integers(18, 70, 2000), "regression"),
    "counts": (RANDOM.geometric(0.15, 2000), "regression"),
    "small counts": (np.random.default_rng(1).negative_binomial(2, 0.55, 900), "regression"),
    "counts with a peak": (np.random.default_rng(1).poisson(4, 900), "regression"),
    "price points": (49 + 50 * (np.arange(900) % 25) ** 2, "regression"),
    "a dozen prices": (np.arange(600) % 12 + 0.99, "regression"),
    "ages at school": (6 + np.arange(600) % 13, "regression"),
    "digits and a rare class": (np.r_[np.arange(600) % 10, 10], "classification"),
    "uneven classes": (np.repeat(range(8), [143, 77, 2, 2, 35, 20, 5, 52]), "classification"),
    "codes": (np.tile(np.arange(10, 35) ** 3, 20), "classification"),
    "wine quality": (np.repeat(range(3, 10), [20, 163, 1457, 2198, 880, 175, 5]), "classification"),
    "a hundred classes": (RANDOM.integers(0, 100, 2000), "classification"),
    "thirty classes and a rare one": (np.r_[np.arange(600) % 30, 30], "classification"),
    "forty faces": (np.arange(280) % 40, "classification"),
}


@pytest.mark.parametrize("name", TARGETS)
def test_the_task_follows_the_target(read, noise, name):
    values, task = TARGETS[name]
    data = read(noise(len(values)).assign(kind=values))
    assert data.task == task
    assert "data.task=" in data.notes[0]
    assert data.n_outputs == (1 if task == "regression" else len(set(values)))
    np.testing.assert_allclose(
        Encoder.load(data.inputs()).inverse(data.arrays().labels), values, rtol=1e-5, atol=1e-6
    )


def test_the_user_may_name_the_task(npz):
    x = RANDOM.normal(size=(3000, 2))
    thousand = np.r_[np.arange(2990) % 1000, [0] * 10]
    assert len(npz({"task": "classification"}, x=x, y=thousand).classes) == 1000
    assert npz(x=x, y=thousand).task == "regression"
    as_numbers = npz({"task": "regression"}, x=x, y=thousand % 5)
    as_classes = npz({"task": "auto"}, x=x, y=thousand % 5)
    assert as_numbers.classes == ()
    assert as_numbers.fingerprint != as_classes.fingerprint


def test_a_quantity_is_scaled_by_the_training_split(read, noise):
    prices = PRICES[:200]
    written = [f"${price:,.2f}" for price in prices]
    data = read(noise(202).assign(kind=[*written, "NA", "none"]), train_size=140)
    targets = data.arrays().labels
    train = data.rows().train
    assert (targets.dtype, len(targets)) == (np.float32, 200)
    np.testing.assert_allclose(
        targets, (prices - prices[train].mean()) / prices[train].std(), atol=1e-5
    )


def test_text_among_quantities_stops_the_run_or_is_skipped_on_request(read, noise):
    rows = noise(61).assign(kind=["about 3", *PRICES[:60]])
    with pytest.raises(DropsweepError, match=r"row 1 has 'about 3'.*data\.numeric"):
        read(rows)
    assert read(rows, numeric=["kind"]).fingerprint == read(rows[1:], "clean.csv").fingerprint


def test_a_dataset_may_give_quantities():
    items = [(row, row[:1] + row[1]) for row in RANDOM.normal(size=(50, 3))]
    assert prepare(DatasetConfig("dataset", train="items"), lambda node: items).task == "regression"


@pytest.mark.parametrize(
    ("labels", "options", "classes"),
    [
        (["hid", "hId", "had", "hAd"], {}, ("hAd", "hId", "had", "hid")),
        (["yes", " Yes", "NO", "no"], {}, ("NO", "yes")),
        (["AA", "Aa", "aa", "aa"], {"keep": ["kind"]}, ("AA", "Aa", "aa")),
        (["null", "alternative"] * 2, {}, ("alternative", "null")),
        (["null", "a", "b", "b"], {}, ("a", "b")),
        (["null", "a", "b", "b"], {"keep": ["kind"]}, ("a", "b", "null")),
        (["007", "010"] * 2, {}, ("007", "010")),
        (["1.1", "1.10", "1.2", "1.2"], {}, ("1.1", "1.10", "1.2")),
        (["1.9", "1.10"] * 2, {}, ("1.10", "1.9")),
        (["1", "1.0", "2", "2"], {}, ("1", "2")),
        (["1", "1.0", "2", "2"], {"keep": ["kind"]}, ("1", "1.0", "2")),
    ],
)
def test_which_spellings_are_classes(read, noise, labels, options, classes):
    data = read(noise(80).assign(kind=labels * 20), **options)
    assert data.classes == classes
    assert ("data.keep=['kind']" in "".join(data.notes)) == (len(classes) < len(set(labels)))


def test_a_rare_class_is_trained_on_and_named(read, frame):
    data = read(frame.assign(kind=["rare", "rare", *frame["kind"][2:]]))
    assert data.rows().train[:2].tolist() == [0, 1]
    assert "not scored" in data.notes[-1]
    assert "'rare' (2)" in data.notes[-1]


def test_labels_that_differ_between_the_files_are_shown_side_by_side(read, noise, tmp_path):
    with_full_stops = noise(30, seed=1).assign(kind=lambda rows: rows["kind"] + ".")
    with_full_stops.to_csv(tmp_path / "test.csv", index=False)
    with pytest.raises(DropsweepError, match=r"training: 'no', 'yes'\n  test: +'no\.', 'yes\.'"):
        read(noise(60), test_path=str(tmp_path / "test.csv"))


def test_the_long_tailed_labels_of_arrays_are_classes(npz):
    labels = np.repeat(np.arange(10), np.geomspace(500, 5, 10).astype(int))
    features = np.random.default_rng(0).normal(size=(len(labels), 3))
    assert len(npz(x=features, y=labels).classes) == 10
