import numpy as np
import pandas as pd
import pytest

from dropsweep import DropsweepError
from dropsweep.config.data_schema import TableConfig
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
        return prepare(TableConfig(**{"name": "csv", "path": str(tmp_path / name), "target": "kind"} | options), None)

    return read


SAVED_AS = {
    "bom and crlf": lambda f: "\ufeff" + f.to_csv(index=False, lineterminator="\r\n"),
    "semicolons and decimal commas": lambda f: f.to_csv(index=False, sep=";", decimal=","),
    "tabs": lambda f: f.to_csv(index=False, sep="\t"),
    "title and footer": lambda f: "Sales, 2026\n\n" + f.to_csv(index=False) + "\nExported on Monday\n",
    "empty rows and columns": lambda f: f.assign(**{"": None}).to_csv(index=False).replace("\n", "\n,,,,\n", 5),
    "spaces": lambda f: f.to_csv(index=False).replace(",", " , "),
    "money": lambda f: f.assign(price=f["price"].map("${:,.2f}".format)),
    "german money": lambda f: f.assign(
        price=f["price"].map("{:_.2f} €".format).str.replace(".", ",").str.replace("_", ".")
    ),
    "pandas index": lambda f: f.to_csv(),
    "mixed case": lambda f: f.assign(kind=[*f["kind"][:50], *f["kind"][50:].str.upper()]),
    "repeated header": lambda f: f[:30].to_csv(index=False) + f[30:].to_csv(index=False),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_a_file_as_users_save_it_reads_like_the_clean_one(read, frame, how):
    assert read(SAVED_AS[how](frame), "saved.csv").fingerprint == read(frame).fingerprint


def test_parquet_reads_like_csv(read, frame):
    assert read(frame.astype({"city": "category"}).to_parquet(), "table.parquet").fingerprint == read(frame).fingerprint


def test_scaling_and_categories_come_from_the_training_rows_alone(read, frame, tmp_path):
    frame.assign(price=1e6, city="Lima")[["kind", "city", "age", "price"]].to_csv(tmp_path / "test.csv", index=False)
    data = read(frame, test_path=str(tmp_path / "test.csv"), holdout=0)
    (features, _), (train, test, _) = data.arrays(), data.rows()
    assert (len(train), len(test)) == (60, 60)
    np.testing.assert_allclose(
        features[train, 0], (frame["price"] - frame["price"].mean()) / frame["price"].std(ddof=0), atol=1e-5
    )
    assert features[train, 2:].sum(axis=1).tolist() == [1] * 60
    assert not features[test, 2:].any()


def test_a_test_file_may_lack_just_the_dropped_columns(read, frame, tmp_path):
    frame.drop(columns="city").to_csv(tmp_path / "test.csv", index=False)
    data = read(frame.assign(Age=frame["age"] + 1), test_path=str(tmp_path / "test.csv"), drop=["CITY", "Age"])
    features = data.arrays()[0]
    assert list(data.encoding) == ["price", "age"] and np.array_equal(features[:60], features[60:])


def test_the_split_is_stratified_and_each_column_is_described(read, frame):
    data = read(frame.assign(age=frame["age"].astype(str).mask(frame.index % 7 == 0, "N/A")), holdout=0)
    assert np.bincount(data.arrays()[1][data.rows()[1]]).tolist() == [12, 6]
    assert data.notes == [
        "classes: no, yes",
        "numeric, standardised: price",
        "numeric, standardised, empty cells filled and flagged: age",
        "categorical, one-hot: city (3)",
    ]
    assert data.arrays()[0][:, 2].tolist() == (frame.index % 7 == 0).tolist()


@pytest.mark.parametrize("ids", [range(100, 160), [f"u{n}" for n in range(60)], [n**3 for n in range(60)]])
def test_an_id_column_is_named_and_left_out(read, frame, ids):
    data = read(frame.assign(customer_id=list(ids)), "ids.csv")
    assert "customer_id: left out" in data.notes[-1]
    assert data.fingerprint == read(frame).fingerprint


@pytest.mark.parametrize("gap", ["NA", "-", ""])
def test_a_gap_among_class_numbers_is_no_class(read, frame, gap):
    data = read(frame.assign(kind=[*["0", "1"] * 25, *[gap] * 10]))
    assert (data.classes, len(data.arrays()[1])) == (("0", "1"), 50)
    assert "skipped 10 rows without a kind, the first at row 51" in data.notes


def test_a_quoted_value_may_span_lines(read, frame):
    wrapped = frame.assign(city=frame["city"].str.replace(" ", "\n"))
    assert read(wrapped, "wrapped.csv").fingerprint == read(frame).fingerprint


def with_stray_quotes(frame, column, rows):
    cells = frame[column].astype(str)
    return (
        frame.assign(**{column: cells.mask(frame.index.isin(rows), "@" + cells)}).to_csv(index=False).replace("@", '"')
    )


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda f: f, {"target": "price"}, "'price' looks continuous"),
        (lambda f: f, {"target": "knd"}, "Did you mean 'kind'"),
        (lambda f: f.assign(kind=[*f["kind"][:58], "rare", "rare"]), {}, r"too few rows to split: 'rare' \(2\)"),
        (lambda f: f.assign(kind="same"), {}, "only one class"),
        (lambda f: f.assign(age=[*f["age"][:59], "old"]), {}, "'age' holds numbers, but row 60 has 'old'"),
        (lambda f: f.assign(age=[*f["age"][:59], "inf"]), {}, "'age', row 60: the value is infinite"),
        (lambda f: f.assign(price=["1,234", "999"] * 30), {}, "'1,234' could be 1234 or 1.234"),
        (lambda f: f.assign(price=[*f["price"][:35], *["unknown"] * 25]), {}, "row 36 has 'unknown'"),
        (lambda f: f.assign(kind=[*f["kind"][:50], *["NA"] * 10]), {}, "has 'NA' in 10 rows, the first at row 51"),
        (lambda f: with_stray_quotes(f, "kind", [44]), {}, "Line 46 .* opens a quote"),
        (lambda f: with_stray_quotes(f, "price", [44]), {}, "Line 46 .* opens a quote"),
        (lambda f: with_stray_quotes(f, "city", [10, 20]), {}, "Line 12 .* opens a quote"),
        (lambda f: f.to_csv(index=False) + "1,2\n", {}, "Line 62 .* has 2 fields"),
        (lambda f: f.to_csv(index=False).encode("cp1252"), {}, "data.encoding=cp1252"),
        (lambda f: f.rename(columns={"age": "price"}), {}, "two columns named 'price'"),
        (lambda f: f[:0], {}, "no rows"),
        (lambda f: "", {}, "no header"),
        (lambda f: f, {"max_gib": 1e-7}, "the limit is 1e-07 GiB"),
    ],
)
def test_a_refusal_names_its_cause(read, frame, spoil, options, message):
    with pytest.raises(DropsweepError, match=message):
        read(spoil(frame), **options)


def test_the_options_that_refusals_offer_work(read, frame):
    assert (
        read(frame.to_csv(index=False).encode("utf-16"), "wide.csv", encoding="utf-16").fingerprint
        == read(frame).fingerprint
    )
    assert read(frame.assign(kind=["NA", "EU"] * 30), categorical=["kind"]).classes == ("EU", "NA")
    ambiguous = frame.assign(price=["1,234", "999"] * 30)
    assert read(ambiguous, decimal="point").encoding["price"]["mean"] > 999
    assert read(ambiguous, decimal="comma").encoding["price"]["mean"] < 999
    assert read(frame.assign(age=["old", *frame["age"][1:]]), numeric=["age"]).arrays()[0][0, 1] == 0
    assert list(read(frame, drop=["city"], categorical=["age"]).encoding["age"]) == ["categories"]


def test_the_cache_notices_a_change_and_mends_itself(read, frame, tmp_path):
    first = read(frame)
    config = TableConfig(name="csv", path=str(tmp_path / "table.csv"), target="kind")
    stored = (first.folder / "features.npy").stat().st_mtime_ns
    assert (prepare(config, None).folder / "features.npy").stat().st_mtime_ns == stored
    (first.folder / "features.npy").write_bytes(b"torn")
    assert prepare(config, None).arrays()[0].shape == (60, 5)
    assert read(frame.assign(age=frame["age"].to_numpy()[::-1])).fingerprint != first.fingerprint
    assert not first.folder.exists()
