"""What a cell stands for, however it is written or typed."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import PLAIN

from dropsweep import DropsweepError
from dropsweep.api.given_data import data_arguments
from dropsweep.config.data_schema import TableConfig
from dropsweep.data.encoders import Encoder
from dropsweep.data.readers.delimited import TableRequest
from dropsweep.data.readers.numbers import NumberStyle, read_numbers
from dropsweep.data.readers.tables import read_table
from dropsweep.data.sources import prepare


def numbers(*cells):
    """The cells as a list of numbers, or None if they are text."""
    frame = pd.DataFrame({"a": cells}, index=range(1, len(cells) + 1), dtype="str")
    columns = read_numbers(frame, NumberStyle(None), lenient=[]).columns
    return columns["a"].tolist() if columns else None


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["90%", "57 %", "-5%", "(2%)", "%40", "150%"], [0.9, 0.57, -0.05, -0.02, 0.4, 1.5]),
        (["12,5%", "0,25", "0", "1"], [0.125, 0.25, 0, 1]),
        (["1 234", "12\u202f345\u00a0678", "1'000", "7"], [1234, 12345678, 1000, 7]),
        (["1 234,567", "2 000,000 €"], [1234.567, 2000]),
        (["$ 5", "- $6", "$ (7)", "($ 8)", "'9", "1 000-"], [5, -6, -7, -8, 9, -1000]),
        (["8:30", "08:30:15", "00:00", "23:59:59.5"], [30600, 30615, 0, 86399.5]),
        (["12:05 AM", "12:05 pm", "1:00\u202fPM", "9:00 a.m."], [300, 43500, 46800, 32400]),
        (["36:00:00", "1 day, 12:00:00", "1 days 12:00:00"], [129600] * 3),
        (["-1:00:00", "-1 days +23:00:00", "-1 day, 23:00:00"], [-3600] * 3),
    ],
)
def test_numbers_as_people_write_them(cells, values):
    assert numbers(*cells) == values


@pytest.mark.parametrize(
    "cells",
    [
        ["1 2", "3 4"],
        ["1 2 345", "1234 567"],
        ["1, 2", "3, 4"],
        ["5$5", "1%2"],
        ["16:9", "4:3"],
        ["1:10"] * 9 + ["1:100"],
    ],
)
def test_digits_that_form_no_number_stay_text(cells):
    assert numbers(*cells) is None


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "3", "4", "1 2"], "row 5 has '1 2'"),
        (["90%", "0.5", "85"], "holds percentages, but row 3 has '85'"),
        (["59:30", "1:00:30"], "'59:30' could be hours or minutes"),
        ([*(f"8:{minute}" for minute in range(10, 40)), "noon"], "times, but row 31 has 'noon'"),
    ],
)
def test_a_cell_in_doubt_is_named(cells, message):
    with pytest.raises(DropsweepError, match=message):
        numbers(*cells)


@given(st.lists(st.integers(-(10**7), 10**7), min_size=1, max_size=5))
def test_a_duration_reads_back_as_python_and_pandas_print_it(seconds):
    by_python = [str(datetime.timedelta(seconds=each)) for each in seconds]
    by_pandas = [str(pd.Timedelta(seconds=each)) for each in seconds]
    assert numbers(*by_python, *by_pandas) == seconds * 2


def saved_in_each_form(frame, folder):
    frame.to_csv(folder / "new.csv", index=False)
    frame.to_parquet(folder / "new.parquet")
    return [frame, folder / "new.csv", folder / "new.parquet"]


def test_a_duration_does_not_depend_on_its_unit(read, frame, tmp_path):
    wait = pd.to_timedelta(frame["price"].round() * 60, unit="s")
    data = read(frame.assign(wait=wait.dt.total_seconds()))
    encoder = Encoder.load(data.inputs())
    for unit in ("s", "ms", "us", "ns"):
        typed = frame.assign(wait=wait.dt.as_unit(unit))
        trained = read(typed.to_parquet(), "typed.parquet")
        assert trained.inputs()["encoding"] == data.inputs()["encoding"]
        assert "durations, read as seconds: wait" in trained.notes
        for source in saved_in_each_form(typed, tmp_path):
            assert np.array_equal(encoder.transform(source)[0], data.arrays().features)


def test_a_time_of_day_is_one_number(read, frame, tmp_path):
    seconds = frame["price"].round() * 20
    timed = frame.assign(start=pd.to_datetime(seconds, unit="s").dt.time)
    data = read(timed, "timed.csv")
    assert data.fingerprint == read(frame.assign(start=seconds)).fingerprint
    for source in saved_in_each_form(timed, tmp_path):
        assert np.array_equal(
            Encoder.load(data.inputs()).transform(source)[0], data.arrays().features
        )


@pytest.fixture
def given_frame(tmp_path):
    """The file that `run_sweep` would train on."""

    def given_frame(data):
        data_arguments(data, tmp_path / "given")
        (path,) = (tmp_path / "given").iterdir()
        return path

    return given_frame


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        (lambda age: pd.cut(age, 3), lambda age: pd.cut(age, 3).astype(str)),
        (lambda age: pd.cut(age, 3).astype("interval"), lambda age: pd.cut(age, 3).astype(str)),
        (lambda age: age.astype(pd.SparseDtype(int, 20)), lambda age: age),
        (lambda age: age.astype(">i4"), lambda age: age),
        (lambda age: age.astype(">f8"), lambda age: age),
    ],
)
def test_a_frame_may_have_any_of_pandas_types(read, frame, given_frame, typed, plain):
    unusual = frame.assign(age=typed(frame["age"]))
    data = prepare(TableConfig("csv", path=str(given_frame(unusual)), target="kind", **PLAIN), None)
    assert data.fingerprint == read(frame.assign(age=plain(frame["age"]))).fingerprint
    assert np.array_equal(Encoder.load(data.inputs()).transform(unusual)[0], data.arrays().features)


def test_labels_may_be_big_endian(frame, given_frame, npz):
    x = frame[["price", "age"]]
    y = (np.arange(60) % 3).astype(">i4")
    config = TableConfig("csv", path=str(given_frame((x, y))), target="target")
    assert prepare(config, None).classes == ("0", "1", "2")
    swapped = npz(x=x.to_numpy().astype(">f8"), y=y)
    assert swapped.fingerprint == npz(x=x.to_numpy(), y=y.astype(int)).fingerprint


def test_labels_that_are_typed_as_categories_are_classes(frame, tmp_path):
    x = frame[["price"]].to_numpy()
    assert "data.task=classification" in data_arguments((x, pd.cut(frame["age"], 2)), tmp_path)
    (path,) = tmp_path.iterdir()
    assert set(np.load(path)["y"]) == set(pd.cut(frame["age"], 2).astype(str))


def test_a_category_of_integers_is_categories(read, frame):
    typed = frame.astype({"age": "category"})
    data = read(typed.to_parquet(), "typed.parquet")
    assert data.fingerprint == read(frame, categorical=["age"]).fingerprint
    assert np.array_equal(Encoder.load(data.inputs()).transform(typed)[0], data.arrays().features)
    as_numbers = read(typed.to_parquet(), "typed.parquet", numeric=["age"])
    assert as_numbers.fingerprint == read(frame).fingerprint

    ages = pd.concat([frame] * 3).assign(price=np.linspace(0, 1, 180), age=[*range(30, 60)] * 6)
    typed_target = ages.reset_index(drop=True).astype({"age": "category"}).to_parquet()
    data = read(typed_target, "ages.parquet", target="age", drop=["kind", "city"])
    assert len(data.classes) == 30


def test_a_column_that_is_read_in_other_units_is_named(read, frame):
    start = frame["age"].map("8:{}".format)
    notes = read(frame.assign(age=frame["age"].map("{}%".format), start=start)).notes
    assert "age: percentages are read as fractions, so 90% is 0.9" in notes
    assert f"start: times like {start[0]} are read as seconds" in notes


def test_a_category_of_integers_is_known_as_one(frame, given_frame):
    path = given_frame(frame.astype({"age": "category"}))
    request = TableRequest(["kind"], "data.target", header=True, encodings=(), max_gib=None)
    assert read_table(path, request).categorical == ["age"]
