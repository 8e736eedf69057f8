"""torchvision's data sets, and the sample of Fashion-MNIST that ships with the package."""

import gzip
import io
import lzma
import socket
import tempfile
import zlib
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dropsweep.config.data_schema import VisionConfig
from dropsweep.data.cache import cache_root
from dropsweep.data.decoded import Decoded, Source
from dropsweep.data.memory import check_size
from dropsweep.data.splits import Division, shuffled_turns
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
_IDX_FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
_CIFAR_FOLDER = "cifar-10-batches-py"
# What gzip and torchvision raise for a truncated or damaged IDX file.
_DAMAGED_IDX_ERRORS = (
    EOFError,
    gzip.BadGzipFile,
    zlib.error,
    AssertionError,
    RuntimeError,
    ValueError,
    TypeError,
    KeyError,
)


class _LabelledImages(NamedTuple):
    images: np.ndarray  # with their channels first
    labels: np.ndarray


def sample_source() -> Source:
    return Source([SAMPLE_FILE], _decode_sample)


def source(config: VisionConfig) -> Source:
    """One of torchvision's data sets, which is downloaded if it is not on this machine."""
    root = Path(config.root) if config.root else cache_root() / "torchvision"
    files = _find(config.name, root)
    if not files:
        _download(config.name, root)
        files = _find(config.name, root)
    if config.name == "cifar10":
        return Source(files, lambda: _decode_cifar(files, root, config))
    return Source(files, lambda: _decode_idx(files, config))


def _find(name: str, root: Path) -> list[Path]:
    """The data set's files, or none if it has to be downloaded."""
    if name == "cifar10":
        return sorted((root / _CIFAR_FOLDER).glob("*"))

    folders = [root / _CLASS_NAMES[name] / "raw", root]
    if name == "fashion_mnist":
        folders.append(DEBIAN_FASHION_MNIST)
    for folder in folders:
        found = _idx_files_in(folder)
        lacking = [stem for stem in _IDX_FILES if stem not in found]
        if not lacking:
            return list(found.values())
        # Only in the root is that a mistake. torchvision's folder may hold a broken-off download.
        if found and folder == root:
            raise DropsweepError(
                f"{folder} lacks {lacking[0]}(.gz). data.root needs all four IDX files."
            )
    return []


def _idx_files_in(folder: Path) -> dict[str, Path]:
    """Those that the folder has, in the order of `_IDX_FILES`."""
    found = {}
    for stem in _IDX_FILES:
        unpacked = folder / stem
        packed = folder / f"{stem}.gz"
        if unpacked.is_file():
            found[stem] = unpacked
        elif packed.is_file():
            found[stem] = packed
    return found


def _torchvision_class(name: str) -> Any:
    from torchvision import datasets

    return getattr(datasets, _CLASS_NAMES[name])


def _download(name: str, root: Path) -> None:
    dataset_class = _torchvision_class(name)
    print(f"Downloading {name} to {root}", flush=True)
    usual_timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(DOWNLOAD_TIMEOUT)
    try:
        with redirect_stderr(io.StringIO()):
            dataset_class(str(root), download=True)
    except (OSError, RuntimeError) as error:
        raise _failed_download(name, root, error) from error
    finally:
        socket.setdefaulttimeout(usual_timeout)


def _failed_download(name: str, root: Path, error: Exception) -> DropsweepError:
    ways_out = ["point data.root at a torchvision root or a folder that has its files"]
    if name == "fashion_mnist":
        ways_out.append("install Debian's dataset-fashion-mnist")
    ways_out.append("use data=fashion_sample")
    cause = str(error).strip().splitlines()[-1]
    return DropsweepError(
        f"{name} is not in {root}, and the download failed ({cause}).\n"
        f"Ways out: {'; or '.join(ways_out)}."
    )


def _decode_sample() -> Decoded:
    unpacked = io.BytesIO(lzma.decompress(SAMPLE_FILE.read_bytes()))
    with np.load(unpacked) as stored:
        train = _grey_images(stored["x_train"], stored["y_train"])
        test = _grey_images(stored["x_test"], stored["y_test"])
    return _joined(train, test, origin="the embedded Fashion-MNIST sample")


def _decode_idx(files: list[Path], config: VisionConfig) -> Decoded:
    train_images_file, train_labels_file, test_images_file, test_labels_file = files
    folder = train_images_file.parent
    check_size(_total_size(files), str(folder), config.max_gib)

    train_images = _read_idx(train_images_file, holds_images=True)
    test_images = _read_idx(test_images_file, holds_images=True)
    train = _grey_images(train_images, _read_idx(train_labels_file, holds_images=False))
    test = _grey_images(test_images, _read_idx(test_labels_file, holds_images=False))

    counts_agree = all(len(split.images) == len(split.labels) for split in (train, test))
    shapes_agree = train.images.shape[1:] == test.images.shape[1:]
    if not (counts_agree and shapes_agree):
        raise DropsweepError(
            f"The four IDX files in {folder} do not belong together: their sizes differ."
        )
    return _joined(train, test, origin=str(folder))


def _read_idx(path: Path, holds_images: bool) -> np.ndarray:
    try:
        contents = path.read_bytes()
        if path.suffix == ".gz":
            contents = gzip.decompress(contents)
        from torchvision.datasets import mnist

        read = mnist.read_image_file if holds_images else mnist.read_label_file
        # torchvision's readers take only the name of an unpacked file.
        with tempfile.NamedTemporaryFile() as unpacked:
            unpacked.write(contents)
            unpacked.flush()
            return read(unpacked.name).numpy()
    except _DAMAGED_IDX_ERRORS as error:
        raise DropsweepError(
            f"{path} is truncated or damaged. Delete it and fetch it again."
        ) from error


def _decode_cifar(files: list[Path], root: Path, config: VisionConfig) -> Decoded:
    check_size(_total_size(files), str(root / _CIFAR_FOLDER), config.max_gib)
    train = _read_cifar(root, train=True)
    test = _read_cifar(root, train=False)
    return _joined(train, test, origin=str(root))


def _read_cifar(root: Path, train: bool) -> _LabelledImages:
    try:
        # The files are pickles, so torchvision's checksums are what makes them safe to open.
        dataset = _torchvision_class("cifar10")(str(root), train=train)
    except RuntimeError as error:
        raise DropsweepError(
            f"{root / _CIFAR_FOLDER} does not match torchvision's checksums. "
            "Delete it and fetch it again."
        ) from error
    channels_first = dataset.data.transpose(0, 3, 1, 2)
    return _LabelledImages(channels_first, np.array(dataset.targets))


def _total_size(files: list[Path]) -> int:
    return sum(path.stat().st_size for path in files)


def _grey_images(images: np.ndarray, labels: np.ndarray) -> _LabelledImages:
    """Grey images are stored without an axis for their one channel, so they are given one."""
    return _LabelledImages(images[:, None], labels)


def _joined(train: _LabelledImages, test: _LabelledImages, origin: str) -> Decoded:
    images = np.concatenate([train.images, test.images])
    labels = np.concatenate([train.labels, test.labels]).astype(np.int64)
    n_classes = int(labels.max()) + 1
    classes = [str(label) for label in range(n_classes)]
    # The official splits stay whole, copies and all, so that results compare with published ones.
    is_test = np.arange(len(labels)) >= len(train.labels)
    division = Division(is_test=is_test, turns=shuffled_turns(len(test.labels)))
    inputs = {"shape": images.shape[1:], "classes": classes, "encoding": {}}
    return Decoded(
        features=images,
        labels=labels,
        division=division,
        inputs=inputs,
        notes=[f"read from {origin}"],
    )
