import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from dropsweep import DropsweepError
from dropsweep.config.data_schema import ImageFolderConfig
from dropsweep.data.encoders import Encoder
from dropsweep.data.sources import prepare
from dropsweep.storage.migrations import current_inputs

PIXELS = np.random.default_rng(0).integers(0, 256, (20, 6, 6, 3), np.uint8)
LABELS = np.arange(20) // 10


@pytest.fixture(params=["as stored now", "as 0.2.0 stored it"])
def load(request):
    def load(data):
        inputs = json.loads(json.dumps(data.inputs(), allow_nan=False))
        old = {key: inputs[key] for key in ("shape", "classes", "encoding")}
        stored = inputs if request.param == "as stored now" else old
        return Encoder.load(current_inputs(stored, data_config={}))

    return load


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="new.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return saved


def workbook(frame):
    file = io.BytesIO()
    frame.to_excel(file, index=False)
    return file.getvalue()


def test_new_rows_in_any_form_are_encoded_like_the_training_rows(read, frame, load, saved):
    frame = frame.assign(
        age=frame["age"].mask(frame.index % 7 == 0),
        code=["07", "12", "30"] * 20,
        ok=frame["age"] > 30,
    )
    frame.loc[5, "code"] = None
    data = read(frame, categorical=["code"], keep=["code"])
    rows = frame.drop(columns="kind")
    shuffled = rows.iloc[:, ::-1].rename(columns=str.upper).assign(extra="x")
    for source in (
        frame,
        rows.to_dict("records"),
        rows.to_numpy(),
        rows.set_index("city"),
        pd.read_csv(io.StringIO(rows.to_csv())),
        saved(shuffled.to_csv(sep=";", decimal=",")),
        str(saved(shuffled.to_parquet(), "new.parquet")),
        saved(workbook(shuffled), "new.xlsx"),
    ):
        features = load(data).transform(source)[0]
        assert features.dtype == np.float32
        assert np.array_equal(features, data.arrays().features)
    assert load(data).inverse(data.arrays().labels).tolist() == frame["kind"].tolist()


def test_a_row_out_for_each_row_in(read, frame, load, saved):
    encoder = load(read(frame))
    examples = encoder.read(saved("price,age,city,kind\n,,,\n900,20,Lima,\n900,20,OSLO,?\n"))
    features = encoder.transform(examples)[0]
    assert features.shape == (3, 5)
    assert not features[0].any()
    assert features[:, 2:].tolist() == [[0, 0, 0], [0, 0, 0], [0, 1, 0]]
    assert "'lima'" in examples.notes[-1]
    assert np.array_equal(encoder.transform(examples[1:3])[0], features[1:])
    assert not encoder.transform(saved("price,age,city\n,,\n"))[0].any()


def test_a_model_of_one_column_reads_a_file_of_one_column(read, frame, load, saved):
    features = load(read(frame[["price", "kind"]])).transform(saved("price\n900\n\n1000\n"))[0]
    assert (features[:, 0] == 0).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("price,kind\n900,no\n", "no column 'age', 'city'"),
        ("price,age,city\n900,old,Oslo\n", "'age' holds numbers, but row 1 has 'old'"),
        ("price,age,city\n900\n900,20,Oslo\n", "Line 2 .* has 1 fields"),
        ("900,20,Oslo\n950,21,Oslo\n", "no header"),
        ("price;age;city\n1,234;20;Oslo\n", "could be 1234 or 1.234"),
    ],
)
def test_new_rows_that_would_be_misread_are_refused(read, frame, load, saved, text, message):
    with pytest.raises(DropsweepError, match=message):
        load(read(frame)).transform(saved(text))


def test_the_training_files_style_settles_doubts_but_overrules_nothing(read, frame, saved):
    data = read(frame.to_csv(index=False, sep=";", decimal=",").encode("cp1252"), encoding="cp1252")
    encoder = Encoder.load(data.inputs())
    wanted = encoder.transform(pd.DataFrame({"price": [1234], "age": [20], "city": ["Köln"]}))[0]
    assert wanted[0, 2] == 1
    for content in (
        "price;age;city\n1.234;20;Köln\n".encode("cp1252"),
        "price,age,city\n1234.0,20,Köln\n",
    ):
        assert np.array_equal(encoder.transform(saved(content))[0], wanted)
    other_program = saved("price,age,city\n1.234,20,Köln\n")
    with pytest.raises(DropsweepError, match="could be"):
        encoder.read(other_program)
    assert np.array_equal(
        encoder.transform(encoder.read(other_program, decimal="comma"))[0], wanted
    )


def test_without_a_header_new_rows_may_lack_the_target(read, frame, saved):
    first = frame[["kind", "price", "age", "city"]]
    data = read(first.to_csv(index=False, header=False), header=False, target="0")
    for rows in (first, first.drop(columns="kind")):
        path = saved(rows.to_csv(index=False, header=False))
        for source in (path, pd.read_csv(path, header=None)):
            assert np.array_equal(
                Encoder.load(data.inputs()).transform(source)[0], data.arrays().features
            )


@pytest.mark.parametrize("labels", [[False, True], [3, 10], ["=a", "b"]])
def test_labels_come_back_as_the_user_gave_them(read, frame, load, labels):
    data = read(frame.assign(kind=labels * 30).to_parquet(), "t.parquet")
    back = load(data).inverse(np.array([0, 1])).tolist()
    assert [(label, type(label)) for label in back] == [(label, type(label)) for label in labels]


@pytest.mark.parametrize(
    "x", [PIXELS, PIXELS[..., 0], PIXELS / 3, PIXELS[:, 0, 0] * 1.5, PIXELS[:, 0, 0, 0] / 2]
)
def test_new_arrays_are_encoded_like_the_training_arrays(npz, load, tmp_path, x):
    data = npz(x=x, y=LABELS)
    divisor = 255 if x.dtype == np.uint8 else 1
    wanted = data.arrays().features.reshape(20, *data.shape) / divisor
    np.save(tmp_path / "new.npy", x)
    for source in (x, x.tolist(), tmp_path / "data.npz", tmp_path / "new.npy"):
        np.testing.assert_allclose(load(data).transform(source)[0], wanted, rtol=1e-6)
    np.testing.assert_allclose(load(data).transform(x[3])[0], wanted[3:4], rtol=1e-6)
    with pytest.raises(DropsweepError, match=r"shape of the examples is \(4, 7\)"):
        load(data).transform(np.ones((4, 7)))


def test_pixels_that_are_already_scaled_are_refused(npz, load):
    with pytest.raises(DropsweepError, match="from 0 to 255"):
        load(npz(x=PIXELS, y=LABELS)).transform(PIXELS / 255)


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_new_images_are_read_like_the_training_images(tmp_path, load, mode):
    for index, pixels in enumerate(PIXELS):
        folder = tmp_path / f"class {LABELS[index]}"
        folder.mkdir(exist_ok=True)
        Image.fromarray(pixels).convert(mode).save(folder / f"{index:02}.png")
    data = prepare(ImageFolderConfig("image_folder", path=str(tmp_path), image_size=4), None)
    wanted = data.arrays().features.reshape(20, *data.shape) / 255
    examples = load(data).read(tmp_path)
    np.testing.assert_allclose(load(data).transform(examples)[0], wanted, rtol=1e-6)
    np.testing.assert_allclose(
        load(data).transform(examples.files[12])[0], wanted[12:13], rtol=1e-6
    )


def test_token_ids_stay_integers(npz):
    tokens = PIXELS[:, 0, 0].astype(np.int32)
    encoder = Encoder.load(replace(npz(x=tokens, y=LABELS), as_ids=True).inputs())
    assert encoder.transform(tokens)[0].dtype == np.int64
    assert np.array_equal(encoder.transform(tokens)[0], tokens)
    with pytest.raises(DropsweepError, match="token IDs"):
        encoder.transform(tokens + 0.5)


@pytest.mark.parametrize("labels", [["FALSE", "TRUE"], ["false", "true"], ["False", "True"]])
def test_words_for_booleans_are_written_as_in_the_file(read, frame, labels):
    encoder = Encoder.load(read(frame.assign(kind=labels * 30)).inputs())
    assert list(map(str, encoder.inverse(np.array([0, 1])))) == labels


def test_a_damaged_inputs_file_is_named():
    with pytest.raises(DropsweepError, match=r"inputs\.json is damaged"):
        Encoder.load({"shape": [1], "classes": ["a"], "encoding": {"x": {"median": 1}}})
