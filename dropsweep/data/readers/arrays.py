"""NumPy's files, and arrays laid out as examples."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.lib.npyio import NpzFile

from dropsweep.data.memory import check_size
from dropsweep.errors import DropsweepError

_CHANNEL_COUNTS = (1, 3, 4)  # grey, RGB and RGBA


class NpzArchive:
    """The arrays of an open .npz file, by their names in lower case."""

    def __init__(self, stored: NpzFile) -> None:
        self.names: list[str] = stored.files  # as they are spelled in the file
        self._stored = stored
        self._spellings = {name.lower(): name for name in stored.files}

    def __iter__(self) -> Iterator[str]:
        return iter(self._spellings)

    def __contains__(self, name: str) -> bool:
        return name in self._spellings

    def __getitem__(self, name: str) -> np.ndarray:
        array = self._stored[self._spellings[name]]
        # pandas and torch take only this machine's byte order.
        return array.astype(array.dtype.newbyteorder("="), copy=False)


@contextmanager
def _explaining_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise DropsweepError(
            f"{path} is truncated or is not an .npz file. Save it with numpy.savez."
        ) from error
    except OSError as error:
        raise DropsweepError(f"Cannot read {path}: {error.strerror or error}.") from error
    except ValueError as error:
        raise DropsweepError(
            f"{path} holds pickled objects or is damaged ({error}). "
            "Save plain arrays of numbers or text."
        ) from error


@contextmanager
def open_npz(path: Path, max_gib: float | None) -> Iterator[NpzArchive]:
    """Open an .npz file, unless its arrays would not fit in memory."""
    with _explaining_failures(path):
        with zipfile.ZipFile(path) as archive:
            unpacked_size = sum(member.file_size for member in archive.infolist())
        check_size(unpacked_size, str(path), max_gib)
        with np.load(path, allow_pickle=False) as stored:
            yield NpzArchive(stored)


def read_features(path: Path, name: str, max_gib: float | None) -> np.ndarray:
    """The array of an .npy file, or the features in an .npz file."""
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return _read_npz_features(path, name, max_gib)
    if suffix != ".npy":
        raise DropsweepError(
            f"The model was trained on arrays, so it cannot take {path}. Give an .npy or .npz file."
        )
    check_size(path.stat().st_size, str(path), max_gib)
    with _explaining_failures(path):
        return np.load(path, allow_pickle=False)


def _read_npz_features(path: Path, name: str, max_gib: float | None) -> np.ndarray:
    """The array that is named, or else its test part, or else the only one."""
    with open_npz(path, max_gib) as archive:
        for candidate in (name.lower(), f"{name.lower()}_test"):
            if candidate in archive:
                return archive[candidate]
        held = list(archive)
        if len(held) == 1:
            return archive[held[0]]
        raise DropsweepError(
            f"{path} holds {', '.join(archive.names)}. Expected {name}, {name}_test or one array."
        )


def as_examples(features: np.ndarray, what: str) -> np.ndarray:
    """An example a row, with at least one column, or with its channels first."""
    _require_finite_numbers(features, what)
    if features.ndim in (1, 3):
        # A single number becomes a column, and a grey image gets an axis for its one channel.
        return features[:, None]
    if _has_channels_last(features):
        return features.transpose(0, 3, 1, 2)
    return features


def _require_finite_numbers(features: np.ndarray, what: str) -> None:
    """NaN may pass, as it stands for a missing value."""
    if features.dtype.kind not in "biuf" or not features.size:
        raise DropsweepError(
            f"The features in {what} must be numbers; got {features.shape} of {features.dtype}."
        )
    if features.dtype.kind != "f":
        return
    is_infinite = np.isinf(features)
    if is_infinite.any():
        row, *_ = np.argwhere(is_infinite)[0]
        raise DropsweepError(f"Example {row + 1} in {what} has an infinite value.")


def _has_channels_last(features: np.ndarray) -> bool:
    if features.ndim != 4:
        return False
    _, first_axis, _, last_axis = features.shape
    return last_axis in _CHANNEL_COUNTS and first_axis not in _CHANNEL_COUNTS
