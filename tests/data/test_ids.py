"""Columns that look like IDs, and are or are not."""

import re

import numpy as np
import pandas as pd
import pytest

from dropsweep import DropsweepError


def used(data):
    return list(data.inputs()["encoding"])


def is_whole_in_each_split(data, keys):
    parts = [set(np.asarray(keys)[rows]) for rows in data.rows()]
    return sum(map(len, parts)) == len(set(keys))


@pytest.fixture(params=range(3))
def random(request):
    return np.random.default_rng(request.param)


def panel(random, n_units=120, n_waves=6):
    """Each unit is measured in each wave, and has a level of its own that no feature shows."""
    unit = np.repeat(range(n_units), n_waves)
    wave = np.tile(range(n_waves), n_units)
    level = random.normal(size=n_units)[unit]
    rows = pd.DataFrame({"unit": unit, "wave": wave, "x": random.normal(size=len(unit))})
    return rows.assign(kind=2 * wave + level + random.normal(0, 0.3, len(unit)))


@pytest.mark.parametrize(("name", "spelling"), [("breed_id", "{}"), ("part", "X{}")])
def test_a_few_large_groups_that_set_the_target_get_both_readings(read, random, name, spelling):
    which = random.integers(0, 25, 1000)
    rows = pd.DataFrame({name: [spelling.format(each) for each in which]})
    rows["size"] = random.normal(size=25)[which] + random.normal(0, 0.1, 1000)
    rows["kind"] = random.normal(size=25)[which] + random.normal(0, 0.1, 1000)
    with pytest.raises(DropsweepError, match=rf"(?s)data\.group='{name}'.*data\.keep=\['{name}'\]"):
        read(rows)
    assert used(read(rows, keep=[name])) == [name, "size"]
    assert is_whole_in_each_split(read(rows, group=name), which)
    assert name in used(read(rows.assign(day=range(1000)), time="day"))


def test_a_name_alone_does_not_take_a_category_away(read, noise, random):
    data = read(noise(900).assign(shelf_id=random.integers(0, 12, 900)))
    assert "shelf_id" in used(data)
    assert data.groups() is None


def test_a_few_subjects_are_groups_though_nothing_shows_a_likeness(read, noise):
    subjects = np.arange(900) % 12
    assert is_whole_in_each_split(read(noise(900).assign(subject=subjects)), subjects)
    with pytest.raises(DropsweepError, match=r"data\.group='subject'"):
        read(noise(900).assign(subject=subjects % 6))


def test_beside_a_named_group_only_the_ids_within_it_are_left_out(read, random):
    driver = random.integers(0, 200, 1600)
    depot = random.integers(0, 20, 1600)
    year = random.integers(1990, 2020, 1600)
    rows = pd.DataFrame({"yearID": year, "depotID": depot, "driverID": driver})
    rows["tripID"] = 2 * driver + random.integers(0, 2, 1600)
    rows["kind"] = year / 10 + random.normal(size=20)[depot] + random.normal(0, 0.3, 1600)
    assert used(read(rows, group="driverID")) == ["yearID", "depotID"]
    with pytest.raises(DropsweepError, match=r"data\.group='driverID'") as refusal:
        read(rows)
    assert "yearID" not in str(refusal.value)


@pytest.mark.parametrize("shuffled", [False, True])
def test_the_units_of_a_panel_are_groups_whatever_they_are_called(read, random, shuffled):
    rows = panel(random)
    if shuffled:
        rows = rows.sample(frac=1, random_state=0)
    data = read(rows)
    assert used(data) == ["wave", "x"]
    assert is_whole_in_each_split(data, rows["unit"])


def pupils(random, school_effect):
    """Listed school by school, but for one who came late. Their ages set most of their marks."""
    school = np.append(np.repeat(range(200), 20), 0)
    age = random.normal(size=len(school))
    luck = random.normal(0, 0.6, len(school))
    marks = age + luck + random.normal(0, school_effect, 200)[school]
    return pd.DataFrame({"school": school, "age": age, "kind": marks})


def test_numbers_that_a_file_is_arranged_by_get_both_readings_on_a_slight_effect(read, random):
    with pytest.raises(DropsweepError, match=r"data\.group='school'"):
        read(pupils(random, school_effect=0.25))
    assert "school" in used(read(pupils(random, school_effect=0)))


def test_a_measurement_that_a_file_is_sorted_by_is_a_feature(read, noise, random):
    ages = np.sort(random.integers(18, 60, 2000))
    rows = noise(2000).assign(age=ages, kind=np.log(ages) + random.normal(0, 0.1, 2000))
    assert "age" in used(read(rows))


def test_the_axes_of_a_grid_and_whole_measurements_are_features(read, random):
    east, north = np.divmod(np.arange(900), 30)
    rows = pd.DataFrame({"east": east, "north": north, "age": random.integers(18, 80, 900)})
    rows["kind"] = np.sin(east / 5) + north / 10 + rows["age"] / 20 + random.normal(0, 0.1, 900)
    data = read(rows)
    assert used(data) == ["east", "north", "age"]
    assert data.groups() is None


@pytest.mark.parametrize("step", [1, 4])
def test_a_year_is_a_feature_even_if_the_target_only_rises(read, random, step):
    rows = pd.DataFrame({"when": 1700 + step * np.arange(70), "x": random.normal(size=70)})
    rows["kind"] = random.exponential(size=70).cumsum()
    for table in (rows, rows.sample(frac=1, random_state=0)):
        data = read(table)
        assert used(data) == ["when", "x"]
        assert "data.time='when'" in data.notes[-1]


@pytest.mark.parametrize("copy", [lambda y: 3 * y + 1, np.log, np.sqrt])
def test_in_a_sorted_file_a_copy_is_told_from_what_merely_rises(read, noise, random, copy):
    rows = noise(80).assign(kind=random.exponential(size=80).cumsum())
    assert "other" in used(read(rows.assign(other=random.exponential(size=80).cumsum())))
    with pytest.raises(DropsweepError, match="'other' is a copy"):
        read(rows.assign(other=copy(rows["kind"]).round(6)))


@pytest.mark.parametrize("twice", [False, True])
def test_a_counter_that_the_target_moves_with_gets_each_reading(read, noise, random, twice):
    day = np.arange(1, 301)
    rows = noise(300).assign(day=day, kind=np.sin(day / 50) + random.normal(0, 0.3, 300))
    if twice:
        rows.insert(0, "line", day)
    with pytest.raises(DropsweepError, match=r"(?s)data\.drop=\['day'\].*keep=.*time='day'"):
        read(rows)
    assert "day" in used(read(rows, keep=["day"]))
    dates = pd.date_range("2024-01-01", periods=300)
    assert used(read(rows.assign(date=dates))) == list("abcd")
    assert used(read(rows.assign(kind=random.normal(size=300)))) == list("abcd")


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("n_values", [2, 30])
def test_what_is_left_of_row_numbers_is_no_feature(read, noise, random, shuffled, n_values):
    numbers = np.sort(random.choice(3000, 400, replace=False))
    rows = noise(400).assign(line=numbers, kind=5 + np.arange(400) * n_values // 400)
    if shuffled:
        rows = rows.sample(frac=1, random_state=0)
    assert used(read(rows)) == list("abcd")


def test_a_measurement_may_differ_in_every_row(read, noise, random):
    people = np.sort(random.choice(10**6, 80, replace=False))
    assert "people" in used(read(noise(80).assign(people=people)))


def test_rows_equal_by_chance_do_not_chain_groups(read, random):
    rows = pd.DataFrame(random.integers(0, 14, (1500, 3)), columns=list("abc"))
    rows = rows.assign(site=random.integers(0, 20, 1500), kind=random.normal(size=1500))
    assert len(set(read(rows, group="site").groups())) == 20
    with pytest.raises(DropsweepError, match="fewer than 3 groups"):
        read(rows, group="site", copies="together")


def test_conditions_that_all_groups_meet_do_not_chain_them(read, random):
    prices_by_week = random.integers(80, 110, (100, 6))
    rows = pd.DataFrame(prices_by_week[random.integers(0, 100, 900)], columns=list("abcdef"))
    rows = rows.assign(home=np.arange(900) // 15, kind=random.choice(["no", "yes"], 900))
    assert len(set(read(rows, group="home").groups())) == 60


def test_another_name_for_the_group_is_no_feature(read, random):
    rows = panel(random)
    rows["town"] = (rows["unit"] + 0x4E00).map("{:c}ville".format)
    assert used(read(rows, group="unit")) == ["wave", "x"]


def test_a_unit_that_was_entered_under_two_ids_stays_in_one_split(read, random):
    rows = panel(random)
    again = rows[rows["unit"] < 30].assign(unit=lambda rows: rows["unit"] + 500)
    both = pd.concat([rows, again])
    assert is_whole_in_each_split(read(both, group="unit"), both["unit"] % 500)


@pytest.mark.parametrize("options", [{}, {"group": "unit"}])
@pytest.mark.parametrize("spelling", ["{}", "U{:03}"])
def test_ids_in_merged_cells_stop_the_run(read, random, spelling, options):
    rows = panel(random)
    rows["unit"] = rows["unit"].map(spelling.format).where(rows["wave"] == 0)
    message = "'unit' is empty in 600 rows, the first at row 2, as merged cells"
    with pytest.raises(DropsweepError, match=re.escape(message)):
        read(rows, **options)


@pytest.mark.parametrize("options", [{}, {"group": "unit"}])
def test_a_few_missing_ids_are_counted(read, random, options):
    rows = panel(random)
    rows["unit"] = rows["unit"].mask(rows.index % 100 == 3)
    notes = "\n".join(read(rows, **options).notes)
    assert "'unit' is empty in 8 rows, the first at row 4" in notes


def test_a_sparse_feature_is_not_taken_for_merged_cells(read, noise, random):
    fees = pd.Series(random.choice(10**6, 300, replace=False))
    assert "fee" in used(read(noise(300).assign(fee=fees.where(fees.index % 4 == 0))))


@pytest.mark.parametrize("spelling", ["%y%m%d", "%Y%m%d"])
def test_days_written_as_numbers_are_a_feature_and_a_counter_as_large_is_not(read, noise, spelling):
    days = pd.bdate_range("1980-01-02", periods=600).strftime(spelling).astype(int)
    data = read(noise(600).assign(when=days, ticket=days[0] + np.arange(600)))
    assert list(data.inputs()["encoding"]) == ["a", "b", "c", "d", "when"]
