import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from support import PLAIN

from dropsweep import DropsweepError
from dropsweep.config.data_schema import TableConfig
from dropsweep.data.sources import prepare

SAVED_AS = {
    "bom and crlf": lambda f: "\ufeff" + f.to_csv(index=False, lineterminator="\r\n"),
    "semicolons and decimal commas": lambda f: f.to_csv(index=False, sep=";", decimal=","),
    "tabs": lambda f: f.to_csv(index=False, sep="\t"),
    "title and footer": lambda f: (
        "Sales, 2026\n\n" + f.to_csv(index=False) + "\nExported on Monday\n"
    ),
    "empty rows and columns": lambda f: (
        f.assign(**{"": None}).to_csv(index=False).replace("\n", "\n,,,,\n", 5)
    ),
    "spaces": lambda f: f.to_csv(index=False).replace(",", " , "),
    "money": lambda f: f.assign(price=f["price"].map("${:,.2f}".format)),
    "german money": lambda f: f.assign(
        price=f["price"].map("{:_.2f} €".format).str.replace(".", ",").str.replace("_", ".")
    ),
    "pandas index": lambda f: f.to_csv(),
    "quotes after spaces": lambda f: f.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(
        '","', '", "'
    ),
    "row names": lambda f: f.to_csv(index_label=False),
    "R's defaults": lambda f: f.to_csv(index_label=False, sep=" ", quoting=csv.QUOTE_NONNUMERIC),
    "a delimiter after each row": lambda f: (
        f.to_csv(index=False).replace("\n", ",\n").replace("kind,", "kind")
    ),
    "mixed case": lambda f: f.assign(kind=[*f["kind"][:50], *f["kind"][50:].str.upper()]),
    "repeated header": lambda f: f[:30].to_csv(index=False) + f[30:].to_csv(index=False),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_a_file_as_users_save_it_reads_like_the_clean_one(read, frame, how):
    assert read(SAVED_AS[how](frame), "saved.csv").fingerprint == read(frame).fingerprint


def test_parquet_reads_like_csv(read, frame):
    parquet = frame.astype({"city": "category"}).to_parquet()
    assert read(parquet, "table.parquet").fingerprint == read(frame).fingerprint


def test_scaling_and_categories_come_from_the_training_rows_alone(read, frame, tmp_path):
    unlike_training = frame.assign(price=1e6, city="Lima")[["kind", "city", "age", "price"]]
    unlike_training.to_csv(tmp_path / "test.csv", index=False)
    data = read(frame, test_path=str(tmp_path / "test.csv"), holdout=0)
    features = data.arrays().features
    train, test, _ = data.rows()
    assert (len(train), len(test)) == (60, 60)
    np.testing.assert_allclose(
        features[train, 0],
        (frame["price"] - frame["price"].mean()) / frame["price"].std(ddof=0),
        atol=1e-5,
    )
    assert features[train, 2:].sum(axis=1).tolist() == [1] * 60
    assert not features[test, 2:].any()


def test_a_test_file_may_lack_just_the_dropped_columns(read, frame, tmp_path):
    frame.drop(columns="city").to_csv(tmp_path / "test.csv", index=False)
    options = {"test_path": str(tmp_path / "test.csv"), "drop": ["CITY", "Age"], "copies": "apart"}
    data = read(frame.assign(Age=frame["age"] + 1), **options)
    features = data.arrays().features
    assert list(data.inputs()["encoding"]) == ["price", "age"]
    assert np.array_equal(features[:60], features[60:])


def test_the_split_is_stratified_and_each_column_is_described(read, frame):
    data = read(
        frame.assign(age=frame["age"].astype(str).mask(frame.index % 7 == 0, "N/A")), holdout=0
    )
    assert np.bincount(data.arrays().labels[data.rows().test]).tolist() == [12, 6]
    assert data.notes == [
        "classes: no, yes",
        "numeric, standardised: price",
        "numeric, standardised, empty cells filled and flagged: age",
        "categorical, one-hot: city (3)",
    ]
    assert data.arrays().features[:, 2].tolist() == (frame.index % 7 == 0).tolist()


@pytest.mark.parametrize(
    "ids", [range(100, 160), [f"u{n}" for n in range(60)], [n**3 for n in range(60)]]
)
def test_an_id_column_is_named_and_left_out(read, frame, ids):
    data = read(frame.assign(customer_id=list(ids)), "ids.csv")
    assert "customer_id: left out" in data.notes[-1]
    assert data.fingerprint == read(frame).fingerprint


@pytest.mark.parametrize("gap", ["NA", "-", ""])
def test_a_gap_among_class_numbers_is_no_class(read, frame, gap):
    data = read(frame.assign(kind=[*["0", "1"] * 25, *[gap] * 10]))
    assert (data.classes, len(data.arrays().labels)) == (("0", "1"), 50)
    assert "skipped 10 rows without a kind, the first at row 51" in data.notes


def test_a_quoted_value_may_span_lines(read, frame):
    wrapped = frame.assign(city=frame["city"].str.replace(" ", "\n"))
    assert read(wrapped, "wrapped.csv").fingerprint == read(frame).fingerprint


def with_stray_quotes(frame, column, rows):
    cells = frame[column].astype(str)
    marked = cells.mask(frame.index.isin(rows), "@" + cells)
    return frame.assign(**{column: marked}).to_csv(index=False).replace("@", '"')


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (
            lambda f: f,
            {"target": "price", "task": "classification"},
            "'price' has classes with too few rows",
        ),
        (lambda f: f, {"task": "regression"}, "needs numbers.*'yes'"),
        (lambda f: f, {"target": "knd"}, "Did you mean 'kind'"),
        (
            lambda f: f.assign(kind=[*["common"] * 58, "rare", "rare"]),
            {},
            r"too few rows to split: 'rare' \(2\)",
        ),
        (lambda f: f.assign(kind="same"), {}, "only one class"),
        (
            lambda f: f.assign(age=[*f["age"][:59], "old"]),
            {},
            "'age' holds numbers, but row 60 has 'old'",
        ),
        (
            lambda f: f.assign(age=[*f["age"][:59], "inf"]),
            {},
            "'age', row 60: the value is infinite",
        ),
        (lambda f: f.assign(price=["1,234", "999"] * 30), {}, "'1,234' could be 1234 or 1.234"),
        (
            lambda f: f.assign(price=[*f["price"][:35], *["unknown"] * 25]),
            {},
            "row 36 has 'unknown'",
        ),
        (
            lambda f: f.assign(kind=[*f["kind"][:50], *["NA"] * 10]),
            {},
            "has 'NA' in 10 rows, the first at row 51",
        ),
        (lambda f: with_stray_quotes(f, "kind", [44]), {}, "Line 46 .* opens a quote"),
        (lambda f: with_stray_quotes(f, "price", [44]), {}, "Line 46 .* opens a quote"),
        (lambda f: with_stray_quotes(f, "city", [10, 20]), {}, "Line 12 .* opens a quote"),
        (lambda f: f.to_csv(index=False) + "1,2\n", {}, "Line 62 .* has 2 fields"),
        (lambda f: f.to_csv(index=False).encode("cp1252"), {}, "data.encoding=cp1252"),
        (lambda f: f.rename(columns={"age": "price"}), {}, "two columns named 'price'"),
        (lambda f: f[["kind"]].assign(z="?"), {"categorical": ["z"]}, "no column to learn from"),
        (lambda f: f[:0], {}, "no rows"),
        (lambda f: "", {}, "no header"),
        (lambda f: f, {"max_gib": 1e-7}, "the limit is 1e-07 GiB"),
    ],
)
def test_a_refusal_names_its_cause(read, frame, spoil, options, message):
    with pytest.raises(DropsweepError, match=message):
        read(spoil(frame), **options)


def test_the_options_that_refusals_offer_work(read, frame):
    utf16 = frame.to_csv(index=False).encode("utf-16")
    assert read(utf16, "wide.csv", encoding="utf-16").fingerprint == read(frame).fingerprint
    assert read(frame.assign(kind=["NA", "EU"] * 30), categorical=["kind"]).classes == ("EU", "NA")
    ambiguous = frame.assign(price=["1,234", "999"] * 30)
    assert read(ambiguous, decimal="point").inputs()["encoding"]["price"]["mean"] > 999
    assert read(ambiguous, decimal="comma").inputs()["encoding"]["price"]["mean"] < 999
    lenient = read(frame.assign(age=["old", *frame["age"][1:]]), numeric=["age"])
    assert lenient.arrays().features[0, 1] == 0
    encoding = read(frame, drop=["city"], categorical=["age"]).inputs()["encoding"]
    assert list(encoding["age"]) == ["categories"]


def test_the_cache_notices_a_change_and_mends_itself(read, frame, tmp_path):
    first = read(frame)
    config = TableConfig(name="csv", path=str(tmp_path / "table.csv"), target="kind", **PLAIN)
    stored = (first.folder / "features.npy").stat().st_mtime_ns
    assert (prepare(config, None).folder / "features.npy").stat().st_mtime_ns == stored
    (first.folder / "features.npy").write_bytes(b"torn")
    assert prepare(config, None).arrays().features.shape == (60, 5)
    assert read(frame.assign(age=frame["age"].to_numpy()[::-1])).fingerprint != first.fingerprint
    assert not first.folder.exists()


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.bz2", "t.csv.xz", "t.zip", "t.xlsx"])
def test_compressed_files_and_workbooks(read, frame, tmp_path, name):
    path = tmp_path / name
    write = frame.to_excel if name.endswith("xlsx") else frame.to_csv
    write(path, index=False)
    whole = path.read_bytes()
    assert read(whole, name).fingerprint == read(frame).fingerprint
    with pytest.raises(DropsweepError, match=f"Cannot read .*{name}"):
        read(whole[:-60], name)


def test_the_sheet_that_names_the_target_is_read(read, frame, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About": ["these data"]}).to_excel(book, sheet_name="Read me")
        frame.to_excel(book, sheet_name="Sales", index=False, startrow=2)
    data = read((tmp_path / "book.xlsx").read_bytes(), "book.xlsx")
    assert data.fingerprint == read(frame).fingerprint
    assert "the sheet 'Sales'" in data.notes[-1]


def test_the_size_limit_counts_unpacked_bytes(read):
    with pytest.raises(DropsweepError, match="the limit is"):
        read(gzip.compress(b"a,kind\n" * 1_000_000), "t.csv.gz", max_gib=0.01)


@pytest.mark.parametrize("target", ["kind", "yes", "no"])
def test_a_missing_header_is_named(read, frame, target):
    with pytest.raises(DropsweepError, match=r"no header.*data\.header=false"):
        read(frame.to_csv(index=False, header=False), target=target)


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}, {"sep": " "}])
@pytest.mark.parametrize("target", ["3", "-1"])
def test_without_a_header_columns_go_by_number(read, frame, target, style):
    bare = read(
        frame.to_csv(index=False, header=False, **style), "bare.csv", header=False, target=target
    )
    assert bare.fingerprint == read(frame).fingerprint


@pytest.mark.parametrize(
    ("names", "target"), [("0 1 2 3", "3"), ("a b c yes", "yes"), ("9 4 c kind", "kind")]
)
def test_a_header_may_look_a_little_like_data(read, frame, names, target):
    renamed = frame.set_axis(names.split(), axis=1)
    assert read(renamed, "renamed.csv", target=target).fingerprint == read(frame).fingerprint


def test_a_header_may_be_longer_than_any_field(read, noise):
    long_names = noise(40).rename(columns={name: name * 40_000 for name in "abcd"})
    assert read(long_names).shape == (4,)


def test_columns_of_bytes_or_lists_are_named_and_left_out(read, frame):
    data = read(
        frame.assign(photo=[b"\xff\x00"] * 60, tags=[[1, 2]] * 60).to_parquet(), "t.parquet"
    )
    assert data.fingerprint == read(frame).fingerprint
    assert [note.partition(",")[0] for note in data.notes[-2:]] == [
        "photo: left out",
        "tags: left out",
    ]


@pytest.mark.parametrize("negative", ["{}-", "({})", "\u2212{}"])
def test_negative_numbers_as_accountants_write_them(read, frame, negative):
    written = frame.assign(price=frame["price"].map(negative.format))
    plain = frame.assign(price=-frame["price"])
    assert read(written, "written.csv").fingerprint == read(plain).fingerprint


@pytest.mark.parametrize("days", [4, 60])
@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d %b %Y", "%B %d, %Y"]
)
def test_text_dates_are_left_out_whether_or_not_they_repeat(read, frame, form, days):
    dated = frame.assign(
        when=pd.date_range("2024-01-20", periods=days).repeat(60 // days).strftime(form)
    )
    data = read(dated, "dated.csv")
    assert data.fingerprint == read(frame).fingerprint
    assert "when: left out, as it holds dates" in data.notes[-1]
    assert "when" in read(dated, keep=["when"]).inputs()["encoding"]


@pytest.mark.parametrize("target", ["kind", "price"])
def test_a_last_row_of_totals_is_no_example(read, frame, target):
    totals = {"price": frame["price"].sum().round(), "age": frame["age"].sum()}
    with_totals = pd.concat([frame, pd.DataFrame([totals | {"city": "Total", "kind": "no"}])])
    data = read(with_totals, target=target)
    assert "skipped the last row, which holds the totals of the others" in data.notes
    assert data.fingerprint == read(frame, target=target).fingerprint

    merely_large = with_totals.assign(age=[*frame["age"], 30])
    assert len(read(merely_large, target=target).arrays().labels) == 61
