import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.datasets import load_iris

from dropsweep import DropsweepError
from dropsweep.config.data_schema import ImageFolderConfig, OwnDataConfig
from dropsweep.data.dividing import divide
from dropsweep.data.sources import prepare
from dropsweep.data.splits import cut_holdout
from dropsweep.data.targets import TargetValues


def straddling(data, keys):
    """How many keys have rows in more than one split."""
    parts = [set(np.asarray(keys)[rows]) for rows in data.rows()]
    assert all(parts)
    return sum(map(len, parts)) - len(set().union(*parts))


def used(data):
    return list(data.inputs()["encoding"])


@pytest.fixture
def visits(noise):
    """Ten similar rows for each of 40 patients, numbered in `who`."""
    rows = noise(40).assign(who=range(40)).loc[np.repeat(range(40), 10)].reset_index(drop=True)
    rows[list("abcd")] += noise(400, seed=1)[list("abcd")] / 10
    return rows


@given(
    st.lists(st.tuples(st.integers(0, 12), st.integers(0, 2)), min_size=8, max_size=80),
    st.floats(0.05, 0.9),
)
def test_any_groups_stay_whole_and_no_split_is_empty(rows, share):
    names, labels = np.array([*rows, (20, 0), (21, 1), (22, 2)]).T
    groups, _ = pd.factorize(names)
    target = TargetValues(values=labels, labels=[0, 1, 2], notes=[])
    config = OwnDataConfig(test_share=share)
    division = divide(target, given_test=None, config=config, notes=[], width=1, copies=groups)
    cut = cut_holdout(division.turns, 0.5)
    unseen = groups[division.is_test]
    train = set(groups[~division.is_test])
    test = set(unseen[cut.stays])
    holdout = set(unseen[cut.taken])
    assert train
    assert test
    assert len(train) + len(test) + len(holdout) == groups.max() + 1


@pytest.mark.parametrize("ids", [None, "numbered before copying", "numbered after copying"])
def test_equal_rows_stay_in_one_split_and_are_counted(read, noise, ids):
    rows = (
        noise(100)
        .assign(ref=[f"r{n}" for n in range(100)])
        .sample(400, replace=True, random_state=0)
    )
    if ids is None:
        rows = rows.drop(columns="ref")
    elif ids == "numbered after copying":
        rows = rows.assign(ref=range(400))
    data = read(rows)
    assert used(data) == list("abcd")
    assert straddling(data, rows.index) == 0
    originals, _ = pd.factorize(rows.index)
    assert np.array_equal(data.groups(), originals)
    assert list(map(len, data.rows())) == pytest.approx([280, 60, 60], abs=8)
    assert f"{rows.index.duplicated().sum()} of 400 examples repeat" in "".join(data.notes)
    apart = read(rows[[*"abcd", "kind"]], copies="apart")
    assert straddling(apart, rows.index) > 0
    assert apart.groups() is None


def test_equal_arrays_and_images_stay_in_one_split(npz, tmp_path):
    origin = np.arange(90) // 3
    pixels = np.random.default_rng(0).integers(0, 256, (30, 4, 4), np.uint8)[origin]
    assert straddling(npz(x=pixels / 7, y=origin % 2), origin) == 0
    for index, image in enumerate(pixels):
        folder = tmp_path / "images" / str(index // 45)
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{index:02}.png")
    images = prepare(ImageFolderConfig("image_folder", path=str(tmp_path / "images")), None)
    assert straddling(images, origin) == 0


def test_given_test_examples_that_were_trained_on_are_left_out_whatever_their_labels(npz):
    x = np.random.default_rng(0).normal(size=(100, 5))
    y = np.arange(100) % 2
    picked = np.r_[50:100, 60:100]
    data = npz(x_train=x[:60], y_train=y[:60], x_test=x[picked], y_test=y[picked])
    before = data.rows()
    assert straddling(data, np.r_[:60, picked]) == 0
    assert list(map(len, before)) == [60, 40, 40]
    assert "left out 10 of 90 test examples" in data.notes[-1]
    relabelled = y[picked]
    relabelled[before.holdout - 60] = 0
    after = npz(x_train=x[:60], y_train=y[:60], x_test=x[picked], y_test=relabelled).rows()
    assert all(map(np.array_equal, before, after))
    with pytest.raises(
        DropsweepError, match=r"(?s)Every test example has a copy.*data\.copies=apart"
    ):
        npz(x_train=x, y_train=y, x_test=x, y_test=y)


def test_rows_that_repeat_by_chance_count_on_their_own(read):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.choice(list("xyz"), (400, 3)), columns=["a", "b", "kind"])
    data = read(rows)
    assert data.groups() is None
    assert "data.copies=together" in data.notes[-1]
    assert data.fingerprint == read(rows, copies="apart").fingerprint
    assert straddling(read(rows, copies="together"), rows["a"] + rows["b"]) == 0


@pytest.mark.parametrize("options", [{}, {"drop": ["who"]}, {"group": "who"}])
@pytest.mark.parametrize("spelling", ["{}", "P{:03}", "name {0:c}{0:c}"])
def test_a_repeated_id_is_no_feature_and_its_rows_stay_together(read, visits, spelling, options):
    data = read(visits.assign(who=(visits["who"] + 0x4E00).map(spelling.format)), **options)
    assert used(data) == list("abcd")
    assert straddling(data, visits["who"]) == 0
    assert np.array_equal(data.groups(), visits["who"])
    assert "who: each of its 40 groups of rows stays in one split" in data.notes[-1]


def test_an_id_is_known_by_its_name_or_its_codes_even_if_the_labels_vary(read, visits, noise):
    for rows in (
        noise(400).assign(patient_id=visits["who"]),
        visits.assign(who=visits["who"].map("P{}".format), kind=noise(400)["kind"]),
    ):
        assert straddling(read(rows), visits["who"]) == 0


def test_recordings_numbered_within_a_speaker_stay_together(read, visits):
    data = read(visits.assign(who=[f"phon_S{row // 10:02}_{row % 10}" for row in range(400)]))
    assert straddling(data, visits["who"]) == 0
    assert "such as 'phon_s00'" in "".join(data.notes)


def test_keep_makes_an_id_an_ordinary_column(read, visits):
    data = read(visits, keep=["who"])
    assert "who" in used(data)
    assert data.groups() is None


def test_a_doubt_about_groups_stops_the_run(read, visits, noise):
    words = noise(400).assign(
        kind=visits["kind"], who=(visits["who"] + 0x4E00).map("{0:c}{0:c}".format)
    )
    with pytest.raises(DropsweepError, match=r"(?s)data\.group='who'.*data\.keep"):
        read(words)
    crossed = noise(400).assign(user_id=visits["who"], item_id=np.arange(400) % 45)
    with pytest.raises(DropsweepError, match=r"data\.group='item_id'.*\n.*group='user_id'"):
        read(crossed)
    assert used(read(crossed, group="user_id")) == [*"abcd", "item_id"]
    nested = read(crossed.assign(item_id=np.arange(400) // 2))
    assert straddling(nested, visits["who"]) == 0
    with pytest.raises(DropsweepError, match="fewer than 3 groups"):
        read(noise(400).assign(site=np.arange(400) % 2), group="site")


def test_ordinary_categories_and_easy_tables_run_untouched(read, noise):
    random = np.random.default_rng(0)
    city = random.integers(0, 40, 800)
    cities = noise(800).assign(city=[f"{0x4E00 + n:c}ville" for n in city], latitude=np.sin(city))
    cities["kind"] = np.where(random.normal(np.sin(city), 0.5) > 0, "yes", "no")
    mushrooms = pd.DataFrame(random.choice(list("abcdefghi"), (800, 6))).add_prefix("trait ")
    mushrooms["kind"] = mushrooms["trait 0"] < "e"
    iris = load_iris(as_frame=True).frame.rename(columns={"target": "kind"})
    setosa_in_mm = (iris * 10).round().assign(kind=iris["kind"] == 0)
    for rows in (cities, mushrooms, iris, setosa_in_mm):
        data = read(rows)
        assert used(data) == list(rows.columns.drop("kind"))
        assert "each of its" not in "".join(data.notes)


@pytest.mark.parametrize("how", ["csv", "parquet", "reset", "saved twice"])
def test_a_saved_index_is_no_feature(read, noise, how):
    rows = noise(400).sort_values("kind", ignore_index=True).sample(150, random_state=0)
    saved = {
        "csv": rows.to_csv(),
        "parquet": rows.to_parquet(),
        "reset": rows.reset_index(),
        "saved twice": rows.reset_index(names="Unnamed: 0").to_csv(),
    }
    assert read(saved[how], f"saved.{how}").fingerprint == read(rows).fingerprint


@pytest.mark.parametrize(
    "copy",
    [
        lambda kind: (kind == "yes") * 1,
        lambda kind: kind.map({"yes": "alive", "no": "dead"}).mask(kind.index == 7, "unknown"),
        lambda kind: pd.Series(np.sin(kind.index)).where(kind == "yes"),
    ],
)
def test_a_copy_of_the_target_stops_the_run(read, noise, copy):
    rows = noise(300).assign(outcome=lambda rows: copy(rows["kind"]))
    with pytest.raises(DropsweepError, match=r"'outcome' is a copy.*data\.drop.*data\.keep"):
        read(rows)
    assert "outcome" in used(read(rows, keep=["outcome"]))
    assert read(rows, drop=["outcome"]).fingerprint == read(noise(300), "clean.csv").fingerprint


def test_the_target_in_one_hot_columns_stops_the_run_but_one_telling_column_does_not(read, noise):
    rows = noise(90).assign(kind=["bird", "fish", "frog"] * 30)
    with pytest.raises(DropsweepError, match=r"data\.drop=\['fish','frog'\]"):
        read(rows.join(pd.get_dummies(rows["kind"], drop_first=True)))
    assert "feathers" in used(read(rows.assign(feathers=rows["kind"] == "bird")))


def test_a_copy_of_a_quantity_or_in_an_array_stops_the_run(read, noise, npz):
    rows = noise(300)
    with pytest.raises(DropsweepError, match="'log' is a copy"):
        read(rows.assign(kind=np.exp(rows["a"])).rename(columns={"a": "log"}))
    assert read(rows.assign(kind=rows["a"] + rows["b"] / 20)).task == "regression"
    x = rows.assign(kind=rows["kind"] == "yes").to_numpy(float)
    with pytest.raises(DropsweepError, match=r"Column 4 .* is a copy.*data\.keep=\[4\]"):
        npz(x=x, y=x[:, 4])
    assert npz({"keep": [4]}, x=x, y=x[:, 4]).shape == (5,)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y%m%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d %b %Y",
        "%m/%d/%Y %I:%M %p",
        "%Y-%m-%dT%H:%M+01:00",
    ],
)
def test_the_latest_rows_are_test_and_holdout(read, noise, form):
    shuffled = np.random.default_rng(0).permutation(400)
    days = pd.date_range("2023-11-05", periods=200).repeat(2)[shuffled]
    data = read(noise(400).assign(day=days.strftime(form)), time="day")
    train, test, holdout = (days[rows] for rows in data.rows())
    assert train.max() < test.min()
    assert test.max() < holdout.min()
    assert (len(train), len(test), len(holdout), used(data)) == (280, 60, 60, list("abcd"))


@pytest.mark.parametrize(
    ("days", "message"),
    [
        (["01/02/2024", "02/01/2024", "03/01/2024"], "day or the month first"),
        (["2024-01-02", "2024-01-03", "soon"], "'soon' in row 3"),
        (["2024-01-02", "2024-01-03", None], "empty in row 3"),
        (["24-01-20", "23-02-21", "22-03-22"], "order of the rows depends"),
        (["2024-01-02"] * 3, "too few examples, or times"),
    ],
)
def test_times_that_give_no_order_are_refused(read, noise, days, message):
    with pytest.raises(DropsweepError, match=message):
        read(noise(60).assign(day=days * 20), time="day")


def test_the_test_split_and_the_holdout_get_a_time_each(read, noise):
    years = np.repeat([2020, 2021, 2022, 2023], 20)
    data = read(noise(80).assign(year=years), time="year")
    assert [set(years[rows]) for rows in data.rows()] == [{2020, 2021}, {2022}, {2023}]
    assert "there is no holdout" in read(noise(80).assign(year=years // 2), time="year").notes[-1]


def test_time_and_group_together_part_no_group(read, visits):
    data = read(
        visits.assign(day=np.arange(400) + 8 * (np.arange(400) % 2)), time="day", group="who"
    )
    assert straddling(data, visits["who"]) == 0
    assert "left out" in data.notes[-1]


def test_the_fingerprint_covers_the_holdouts_groups_and_times(read, noise, tmp_path):
    def rows(seed):
        return noise(100, seed).assign(
            g=np.arange(100) // 2 + 100 * seed, h=np.arange(100) % 50 + 100 * seed
        )

    rows(1).to_csv(tmp_path / "test.csv", index=False)
    ways = [{}, {"group": "g"}, {"group": "h"}, {"time": "g"}, {"time": "h"}]
    found = {
        read(rows(0), test_path=str(tmp_path / "test.csv"), drop=["g", "h"], **way).fingerprint
        for way in ways
    }
    assert len(found) == len(ways)
