import gzip
import hashlib
import pickle
import random
import socket
import struct
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torchvision import datasets

from dropsweep import DropsweepError
from dropsweep.config.data_schema import DataConfig, DatasetConfig, ImageFolderConfig, VisionConfig
from dropsweep.data import memory, vision
from dropsweep.data.encoders import Encoder
from dropsweep.data.sources import prepare

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 28, 28), dtype=np.uint8)
LABELS = (np.arange(40) % 4).astype(np.uint8)


def write_idx(folder, suffix=""):
    folder.mkdir(parents=True, exist_ok=True)
    for split, rows in (("train", slice(30)), ("t10k", slice(30, 40))):
        for part, array in (("images-idx3", PIXELS[rows]), ("labels-idx1", LABELS[rows])):
            head = struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape)
            contents = head + array.tobytes()
            if suffix:
                contents = gzip.compress(contents)
            (folder / f"{split}-{part}-ubyte{suffix}").write_bytes(contents)


@pytest.mark.parametrize(
    ("name", "place", "suffix"),
    [("mnist", "MNIST/raw", ""), ("kmnist", "KMNIST/raw", ".gz"), ("fashion_mnist", "", ".gz")],
)
def test_idx_files(tmp_path, name, place, suffix):
    write_idx(tmp_path / place, suffix)
    data = prepare(VisionConfig(name, root=str(tmp_path)), None)
    assert data.shape == (1, 28, 28)
    assert len(data.classes) == 4
    assert list(map(len, data.rows())) == [30, 5, 5]
    assert np.array_equal(data.arrays().features, PIXELS.reshape(40, -1))
    assert np.array_equal(data.arrays().labels, LABELS)


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_a_truncated_idx_file_is_named(tmp_path, suffix):
    write_idx(tmp_path, suffix)
    path = tmp_path / f"t10k-images-idx3-ubyte{suffix}"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(DropsweepError, match=f"{path.name} is truncated"):
        prepare(VisionConfig("fashion_mnist", root=str(tmp_path)), None)


def test_a_failed_download_gives_the_ways_out(tmp_path, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        _, port = deaf.getsockname()
        monkeypatch.setattr(datasets.FashionMNIST, "mirrors", [f"http://127.0.0.1:{port}/"])
        monkeypatch.setattr(vision, "DEBIAN_FASHION_MNIST", tmp_path / "absent")
        with pytest.raises(
            DropsweepError, match=r"data\.root.*dataset-fashion-mnist.*data=fashion_sample"
        ):
            prepare(VisionConfig("fashion_mnist", root=str(tmp_path)), None)


def test_cifar_batches_load_only_if_their_checksums_hold(tmp_path, monkeypatch):
    images = np.random.default_rng(0).integers(0, 256, (6, 3072), np.uint8)
    folder = tmp_path / "cifar-10-batches-py"
    folder.mkdir()

    def write(name, content):
        (folder / name).write_bytes(pickle.dumps(content))
        return [name, hashlib.md5((folder / name).read_bytes()).hexdigest()]

    batch = {"data": images, "labels": [0, 1, 2] * 2}
    train = write("data_batch_1", batch)
    test = write("test_batch", batch)
    _, meta_checksum = write("batches.meta", {"label_names": "abc"})
    config = VisionConfig("cifar10", root=str(tmp_path))
    with pytest.raises(DropsweepError, match="checksums"):
        prepare(config, None)
    monkeypatch.setattr(datasets.CIFAR10, "train_list", [train])
    monkeypatch.setattr(datasets.CIFAR10, "test_list", [test])
    monkeypatch.setitem(datasets.CIFAR10.meta, "md5", meta_checksum)
    data = prepare(config, None)
    assert data.shape == (3, 32, 32)
    assert np.array_equal(data.arrays().features[:6], images)


def test_the_sample_divides_into_disjoint_splits_and_stratified_subsets():
    data = prepare(DataConfig("fashion_sample"), None)
    assert list(map(len, data.rows())) == [5000, 1000, 1000]
    assert len(set(np.concatenate(data.rows()))) == 7000
    subset = prepare(DataConfig("fashion_sample", train_size=120), None).rows().train
    assert np.bincount(data.arrays().labels[subset]).tolist() == [12] * 10
    with pytest.raises(DropsweepError, match="to 5000"):
        prepare(DataConfig("fashion_sample", train_size=5001), None).rows()


def test_npz_tables_are_standardised_and_images_put_channels_first(npz):
    data = npz(X=PIXELS[:, 0] * 100.0, y=np.array(["a", "b"] * 20))
    assert data.classes == ("a", "b")
    np.testing.assert_allclose(data.arrays().features[data.rows().train].std(axis=0), 1, rtol=1e-4)
    colour = np.stack([PIXELS, PIXELS // 2, PIXELS // 3], axis=-1)
    data = npz(x_train=colour[:30], y_train=LABELS[:30], x_test=colour[30:], y_test=LABELS[30:])
    assert (data.shape, len(data.rows().train)) == ((3, 28, 28), 30)
    assert np.array_equal(data.arrays().features[:, :784], PIXELS.reshape(40, -1))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.array([{}] * 40), "y": LABELS}, "pickled objects"),
        ({"images": PIXELS, "y": LABELS}, "holds images, y"),
        ({"x": PIXELS, "y": LABELS[:9]}, "do not fit together"),
        ({"x": PIXELS, "y": np.eye(4)[LABELS] + np.eye(4)[0]}, "one class an example"),
    ],
)
def test_bad_npz_files(npz, arrays, message):
    with pytest.raises(DropsweepError, match=message):
        npz(**arrays)


def test_an_image_folder_of_mixed_sizes_and_modes_with_stray_files(tmp_path):
    greys = [
        Image.new("L", (10, 50), 128),
        Image.new("RGB", (64, 64), (128,) * 3),
        Image.new("I;16", (9, 9), 128 * 256),
        Image.new("RGBA", (5, 5), (0, 0, 0, 127)),
        Image.new("L", (8, 8), 128).convert("P"),
    ]
    for name in ("cat", "dog"):
        (tmp_path / name).mkdir()
        for index, image in enumerate(greys):
            image.save(tmp_path / name / f"{index}.PNG")
    for stray in ("cat/Thumbs.db", "cat/._0.png", "README.txt"):
        (tmp_path / stray).write_text("not an image")
    config = ImageFolderConfig("image_folder", path=str(tmp_path), image_size=8, copies="apart")
    data = prepare(config, None)
    assert (data.shape, data.classes) == ((1, 8, 8), ("cat", "dog"))
    assert np.unique(data.arrays().features).tolist() == [128]
    assert "Thumbs.db" in data.notes[-1]
    (tmp_path / "dog" / "torn.jpg").write_text("not an image")
    with pytest.raises(DropsweepError, match=r"torn\.jpg"):
        prepare(config, None)


def image_folder(root, *folders, mode="L", suffix="png"):
    for place, folder in enumerate(folders):
        (root / folder).mkdir(parents=True)
        for index in range(5):
            Image.new(mode, (4, 4), 5 * place + index).save(root / folder / f"{index}.{suffix}")
    return prepare(ImageFolderConfig("image_folder", path=str(root), holdout=0), None)


@pytest.mark.parametrize(
    ("train", "test"),
    [("train", "test"), ("Training", "Testing"), ("seg_train", "seg_test"), ("train set", "val2")],
)
def test_folders_of_splits_are_not_classes(tmp_path, train, test):
    folders = []
    for split in (train, test, "spare"):
        folders += [f"{split}/cat", f"{split}/dog"]
    data = image_folder(tmp_path, *folders)
    assert list(map(len, data.rows())) == [10, 10, 0]
    assert data.notes[::2] == [
        "classes: cat, dog",
        f"training: {train}; test: {test}; not used: spare",
    ]


def test_a_train_may_be_a_class(tmp_path):
    assert len(image_folder(tmp_path, "bus", "car", "test tube", "train").classes) == 4


@pytest.mark.parametrize(
    ("folders", "mode", "message"),
    [
        (["train", "test"], "L", "look like splits"),
        (["a", "b"], "F", "float or signed"),
        (["a", "b"], "I", "signed"),
    ],
)
def test_images_that_would_be_misread_are_refused(tmp_path, folders, mode, message):
    with pytest.raises(DropsweepError, match=message):
        image_folder(tmp_path, *folders, mode=mode, suffix="tif")


def test_a_random_dataset_is_drawn_the_same_each_time():
    def draw(node):
        return [
            ([random.random(), np.random.rand(), torch.rand(()).item()], label) for label in LABELS
        ]

    config = DatasetConfig("dataset", train="noisy")
    assert prepare(config, draw).fingerprint == prepare(config, draw).fingerprint


def test_datasets_of_tensors_or_pillow_images():
    pictures = [
        (Image.fromarray(pixels), int(label)) for pixels, label in zip(PIXELS, LABELS, strict=True)
    ]
    data = prepare(DatasetConfig("dataset", train="pictures"), lambda node: pictures)
    assert data.shape == (1, 28, 28)
    tensors = {
        node: torch.utils.data.TensorDataset(torch.rand(40, 6), torch.tensor(LABELS))
        for node in "ab"
    }
    data = prepare(DatasetConfig("dataset", train="a", test="b"), tensors.get)
    assert len(data.rows().train) == 40
    with pytest.raises(DropsweepError, match="one shape"):
        prepare(
            DatasetConfig("dataset", train="ragged"),
            lambda node: [(torch.ones(2), 0), (torch.ones(3), 1)],
        )


def test_one_hot_labels_are_classes(npz):
    assert npz(x=PIXELS, y=np.eye(4)[LABELS]).fingerprint == npz(x=PIXELS, y=LABELS).fingerprint


def test_integers_can_be_had_unscaled_as_token_ids(npz, read):
    tokens = PIXELS[:, 0].astype(int) * 300
    assert not npz(x=tokens / 1, y=LABELS).has_ids
    assert not npz(x=-tokens, y=LABELS).has_ids
    for data in (npz(x=tokens, y=LABELS), read(pd.DataFrame(tokens).assign(kind=LABELS))):
        assert data.has_ids
        assert data.arrays().features.dtype == np.float32
        ids = replace(data, as_ids=True).arrays().features
        assert ids.dtype == np.int64
        assert np.array_equal(ids, tokens)


@pytest.mark.parametrize("bits", [8, 12, 16])
def test_16_bit_images_are_scaled_by_the_bits_in_use(tmp_path, bits):
    for index, (pixels, label) in enumerate(zip(PIXELS, np.sort(LABELS), strict=True)):
        (tmp_path / str(label)).mkdir(exist_ok=True)
        image = Image.fromarray(pixels.astype(np.uint16) << (bits - 8))
        image.save(tmp_path / str(label) / f"{index:02}.png")
    data = prepare(ImageFolderConfig("image_folder", path=str(tmp_path), image_size=28), None)
    assert np.array_equal(data.arrays().features, PIXELS.reshape(40, -1))
    np.testing.assert_allclose(
        Encoder.load(data.inputs()).transform(tmp_path)[0][:, 0], PIXELS / 255, rtol=1e-6
    )


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/", {"memory.max": "4096"}),
        ("0::/job/step", {"job/memory.max": "4096", "job/step/memory.max": "max"}),
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": "4096"}),
    ],
)
def test_a_containers_memory_limit_counts(tmp_path, monkeypatch, npz, line, files):
    for name, text in {"own": line, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    assert memory.memory_limit() == 4096
    with pytest.raises(DropsweepError, match="container"):
        npz(x=PIXELS, y=LABELS)


def test_the_built_in_images_need_no_heavy_library():
    code = """
import sys
from dropsweep.config.data_schema import DataConfig
from dropsweep.data.sources import prepare
data = prepare(DataConfig("fashion_sample"), None)
heavy = {"pandas", "sklearn", "torch"} & sys.modules.keys()
print(len(data.rows()), data.groups(), data.inputs()["shape"], heavy)
"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output == "3 None [1, 28, 28] set()\n"
