"""torchvision's data sets, and the sample of Fashion-MNIST that ships with the package."""

import gzip
import io
import lzma
import socket
import tempfile
import zlib
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import numpy as np

from dropsweep.config.data_schema import VisionConfig
from dropsweep.data.cache import cache_root
from dropsweep.data.decoded import Decoded, Source
from dropsweep.data.memory import check_size
from dropsweep.data.splits import Split, shuffled_turns
from dropsweep.errors import DropsweepError

SAMPLE_FILE = Path(__file__).parent / "fashion_sample" / "sample.npz.xz"
DEBIAN_FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
DOWNLOAD_TIMEOUT = 10  # seconds of silence from a mirror

_CLASS_NAMES = {
    "fashion_mnist": "FashionMNIST",
    "mnist": "MNIST",
    "kmnist": "KMNIST",
    "cifar10": "CIFAR10",
}
_IDX_FILES = [
    f"{split}-{part}-ubyte"
    for split in ("train", "t10k")
    for part in ("images-idx3", "labels-idx1")
]
_CIFAR_FOLDER = "cifar-10-batches-py"


def sample_source() -> Source:
    def decode() -> Decoded:
        with np.load(io.BytesIO(lzma.decompress(SAMPLE_FILE.read_bytes()))) as stored:
            images = [stored[name][:, None] for name in ("x_train", "x_test")]
            return _joined(
                images, [stored["y_train"], stored["y_test"]], "the embedded Fashion-MNIST sample"
            )

    return Source([SAMPLE_FILE], decode)


def source(config: VisionConfig) -> Source:
    root = Path(config.root) if config.root else cache_root() / "torchvision"
    if not (files := _find(config.name, root)):
        _download(config.name, root)
        files = _find(config.name, root)
    if config.name == "cifar10":
        return Source(files, lambda: _decode_cifar(root, config))
    return Source(files, lambda: _decode_idx(files, config))


def _find(name: str, root: Path) -> list[Path]:
    if name == "cifar10":
        return sorted((root / _CIFAR_FOLDER).glob("*"))
    for folder in [
        root / _CLASS_NAMES[name] / "raw",
        root,
        *[DEBIAN_FASHION_MNIST] * (name == "fashion_mnist"),
    ]:
        found = {
            stem: path
            for end in (".gz", "")
            for stem in _IDX_FILES
            if (path := folder / (stem + end)).is_file()
        }
        if len(found) == len(_IDX_FILES):
            return [found[stem] for stem in _IDX_FILES]
        if found and folder == root:  # torchvision's own folder may hold a broken-off download
            lacking = next(stem for stem in _IDX_FILES if stem not in found)
            raise DropsweepError(
                f"{folder} lacks {lacking}(.gz). data.root needs all four IDX files."
            )
    return []


def _torchvision_class(name: str) -> Any:
    from torchvision import datasets

    return getattr(datasets, _CLASS_NAMES[name])


def _download(name: str, root: Path) -> None:
    dataset = _torchvision_class(name)
    print(f"Downloading {name} to {root}", flush=True)
    usual_timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(DOWNLOAD_TIMEOUT)
    try:
        with redirect_stderr(io.StringIO()):
            dataset(str(root), download=True)
    except (OSError, RuntimeError) as error:
        ways = [
            "point data.root at a torchvision root or a folder that has its files",
            "use data=fashion_sample",
        ]
        if name == "fashion_mnist":
            ways.insert(1, "install Debian's dataset-fashion-mnist")
        cause = str(error).strip().splitlines()[-1]
        raise DropsweepError(
            f"{name} is not in {root}, and the download failed ({cause}).\nWays out: {'; or '.join(ways)}."
        ) from error
    finally:
        socket.setdefaulttimeout(usual_timeout)


def _read_idx(path: Path, is_images: bool) -> np.ndarray:
    try:
        with tempfile.NamedTemporaryFile() as unpacked:
            unpacked.write(
                gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            )
            unpacked.flush()
            from torchvision.datasets import mnist

            return (mnist.read_image_file if is_images else mnist.read_label_file)(
                unpacked.name
            ).numpy()
    except (
        EOFError,
        gzip.BadGzipFile,
        zlib.error,
        AssertionError,
        RuntimeError,
        ValueError,
        TypeError,
        KeyError,
    ) as error:
        raise DropsweepError(
            f"{path} is truncated or damaged. Delete it and fetch it again."
        ) from error


def _decode_idx(files: list[Path], config: VisionConfig) -> Decoded:
    check_size(sum(path.stat().st_size for path in files), str(files[0].parent), config.max_gib)
    images = [_read_idx(path, is_images=True)[:, None] for path in files[::2]]
    labels = [_read_idx(path, is_images=False) for path in files[1::2]]
    if (
        list(map(len, images)) != list(map(len, labels))
        or images[0].shape[1:] != images[1].shape[1:]
    ):
        raise DropsweepError(
            f"The four IDX files in {files[0].parent} do not belong together: their sizes differ."
        )
    return _joined(images, labels, str(files[0].parent))


def _decode_cifar(root: Path, config: VisionConfig) -> Decoded:
    check_size(
        sum(path.stat().st_size for path in _find("cifar10", root)),
        str(root / _CIFAR_FOLDER),
        config.max_gib,
    )
    try:
        # The files are pickles, so torchvision's checksums are what makes them safe to open.
        splits = [_torchvision_class("cifar10")(str(root), train=train) for train in (True, False)]
    except RuntimeError as error:
        raise DropsweepError(
            f"{root / _CIFAR_FOLDER} does not match torchvision's checksums. Delete it and fetch it again."
        ) from error
    images = [split.data.transpose(0, 3, 1, 2) for split in splits]
    return _joined(images, [np.array(split.targets) for split in splits], str(root))


def _joined(images: list[np.ndarray], labels: list[np.ndarray], origin: str) -> Decoded:
    every_label = np.concatenate(labels).astype(np.int64)
    is_test = np.arange(len(every_label)) >= len(labels[0])
    classes = [str(label) for label in range(int(every_label.max()) + 1)]
    # The official splits stay whole, copies and all, so that results compare with published ones.
    split = Split(is_test, shuffled_turns(len(labels[1])))
    inputs = {"shape": images[0].shape[1:], "classes": classes, "encoding": {}}
    return Decoded(np.concatenate(images), every_label, split, inputs, [f"read from {origin}"])
