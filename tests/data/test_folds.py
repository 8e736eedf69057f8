"""Which data is cross-validated, and that no fold sees what it is scored on."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dropsweep.config.data_schema import DatasetConfig, NpzConfig, TableConfig
from dropsweep.data.fold_inputs import inputs_by_fold
from dropsweep.data.folds import count_folds, draw_folds
from dropsweep.data.sources import prepare
from dropsweep.errors import DropsweepError

DEFAULTS = {"folds": "auto", "clip": 3.0, "bins": "auto"}


@pytest.mark.parametrize(
    ("config", "n_rows", "width", "n_folds"),
    [
        (TableConfig(), 20_000, 10, 5),
        (TableConfig(), 20_001, 10, 0),
        (NpzConfig(), 2_000, 784, 5),
        (NpzConfig(), 20_000, 3072, 0),
        (DatasetConfig(), 100, 10, 0),
        (DatasetConfig(folds=3), 100, 10, 3),
        (TableConfig(folds=10), 10**6, 10, 10),
        (TableConfig(test_share=0.2), 100, 10, 0),
        (TableConfig(holdout=0), 100, 10, 0),
    ],
)
def test_small_tables_and_arrays_get_folds(config, n_rows, width, n_folds):
    assert count_folds(config, n_rows, width, n_groups=n_rows, own_split=None) == n_folds


def test_a_split_of_the_users_own_is_kept(read, noise, tmp_path):
    table = noise(90).assign(day=np.arange(90) // 3)
    noise(30, seed=1).assign(day=0).to_csv(tmp_path / "test.csv", index=False)
    for options in ({"time": "day"}, {"test_path": str(tmp_path / "test.csv"), "drop": ["day"]}):
        assert read(table, **DEFAULTS, **options).n_folds == 0
        with pytest.raises(DropsweepError, match="folds=4 scores every example in turn"):
            read(table, folds=4, **options)


def test_another_holdout_is_not_answered_from_the_cache(tmp_path, noise):
    noise(60).to_csv(tmp_path / "table.csv", index=False)
    for holdout, n_folds in ((0.5, 5), (0.25, 0), (0.5, 5)):
        config = TableConfig("csv", path=str(tmp_path / "table.csv"), target="kind")
        config.holdout = holdout
        assert prepare(config, None).n_folds == n_folds


def test_few_groups_get_as_many_folds(read, noise):
    table = noise(80).assign(site=np.arange(80) % 4)
    assert read(table, **DEFAULTS, group="site").n_folds == 4
    with pytest.raises(DropsweepError, match="folds=5 is more than the 4 groups"):
        read(table, folds=5, group="site")
    with pytest.raises(DropsweepError, match="fewer than 3 groups"):
        read(table.assign(site=table["site"] % 2), **DEFAULTS, group="site")


@given(st.integers(0, 2**32 - 1), st.integers(2, 6), st.integers(6, 60), st.integers(1, 8))
def test_groups_stay_whole_and_no_fold_is_empty(seed, count, n_groups, n_classes):
    random = np.random.default_rng(seed)
    groups = random.permutation(np.repeat(np.arange(n_groups), random.integers(1, 9, n_groups)))
    folds = draw_folds(random.integers(0, n_classes, len(groups)), groups, count, seed)
    assert set(folds) == set(range(count))
    assert (pd.Series(folds).groupby(groups).nunique() == 1).all()


def test_every_row_is_scored_once_and_trains_the_other_folds(read, frame):
    data = read(frame, **DEFAULTS)
    by_fold = data.rows_by_fold(seed=0)
    assert sorted(np.concatenate([rows.test for rows in by_fold])) == list(range(60))
    for rows in by_fold:
        assert sorted([*rows.train, *rows.test]) == list(range(60))
        assert frame["kind"][rows.test].value_counts().to_dict() == {"no": 8, "yes": 4}
    assert np.array_equal(data.rows_by_fold(seed=0)[0].test, by_fold[0].test)
    assert not np.array_equal(data.rows_by_fold(seed=1)[0].test, by_fold[0].test)


def test_copies_and_an_unnamed_id_stay_in_one_fold(read, noise):
    copied = pd.concat([noise(70)] * 2, ignore_index=True)
    visits = noise(140).assign(patient=np.arange(140) % 70)
    for table in (copied, visits):
        for rows in read(table, **DEFAULTS).rows_by_fold(seed=3):
            assert set(rows.train % 70).isdisjoint(rows.test % 70)


def test_a_rare_class_is_trained_on_but_not_scored(read, frame):
    frame.loc[:1, "kind"] = "rare"
    data = read(frame, **DEFAULTS)
    by_fold = data.rows_by_fold(seed=0)
    assert min(rows.test.min() for rows in by_fold) == 2
    assert sum(0 in rows.train for rows in by_fold) == 4
    assert any(note.startswith("trained on but not scored") for note in data.notes)


def test_train_size_is_that_of_each_fold(read, frame):
    data = read(frame, **DEFAULTS, train_size=30)
    assert [len(rows.train) for rows in data.rows_by_fold(seed=0)] == [30] * 5
    with pytest.raises(DropsweepError, match="to 48 "):
        _ = read(frame, **DEFAULTS, train_size=49).n_train


@pytest.mark.parametrize("shape", [(100, 3), (100, 3, 2, 2)])
def test_held_out_rows_have_no_say_in_a_folds_inputs(npz, shape):
    random = np.random.default_rng(0)
    x = random.lognormal(size=shape)
    x[random.random(shape) < 0.1] = np.nan
    y = np.arange(100) % 2
    before = inputs_by_fold(npz(DEFAULTS, x=x, y=y), seed=0)[0]

    x[before.rows.test] = 5 * x[before.rows.test] + 10
    after, other, *_ = inputs_by_fold(npz(DEFAULTS, x=x, y=y), seed=0)
    train = before.rows.train
    np.testing.assert_allclose(after.features[train], before.features[train], atol=1e-4)
    assert not np.allclose(other.features[train], before.features[train], atol=0.1)
