"""NumPy's files, and arrays laid out as examples."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from dropsweep.data.memory import check_size
from dropsweep.errors import DropsweepError


@contextmanager
def _plain_arrays(path: Path) -> Iterator[None]:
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
            f"{path} holds pickled objects or is damaged ({error}). Save plain arrays of numbers or text."
        ) from error


@contextmanager
def open_npz(path: Path, max_gib: float | None) -> Iterator[tuple[Any, dict[str, str]]]:
    """The arrays by name, and those names by their lower case."""
    with _plain_arrays(path):
        with zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), str(path), max_gib)
        with np.load(path, allow_pickle=False) as stored:
            yield stored, {name.lower(): name for name in stored.files}


def read_features(path: Path, name: str, max_gib: float | None) -> np.ndarray:
    """The array of an .npy file; or of an .npz file's arrays the one named, its test part, or the only one."""
    if path.suffix.lower() == ".npy":
        check_size(path.stat().st_size, str(path), max_gib)
        with _plain_arrays(path):
            return np.load(path, allow_pickle=False)
    if path.suffix.lower() != ".npz":
        raise DropsweepError(
            f"The model was trained on arrays, so it cannot take {path}. Give an .npy or .npz file."
        )
    with open_npz(path, max_gib) as (stored, names):
        for key in (name.lower(), f"{name.lower()}_test", *(names if len(names) == 1 else ())):
            if key in names:
                return stored[names[key]]
        raise DropsweepError(
            f"{path} holds {', '.join(stored.files)}. Expected {name}, {name}_test or one array."
        )


def as_examples(features: np.ndarray, what: str) -> np.ndarray:
    """An example a row, with at least one column, or with its channels first."""
    if features.dtype.kind not in "biuf" or not features.size:
        raise DropsweepError(
            f"The features in {what} must be numbers; got {features.shape} of {features.dtype}."
        )
    if features.dtype.kind == "f" and np.isinf(features).any():
        raise DropsweepError(
            f"Example {np.argwhere(np.isinf(features))[0][0] + 1} in {what} has an infinite value."
        )
    if features.ndim in (1, 3):
        return features[:, None]
    if features.ndim == 4 and features.shape[3] in (1, 3, 4) and features.shape[1] not in (1, 3, 4):
        return features.transpose(0, 3, 1, 2)
    return features
