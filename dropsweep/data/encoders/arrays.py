"""Encoders for examples that are arrays: 8-bit pixels, and any other numbers."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from dropsweep.data.encoders.examples import NewExamples
from dropsweep.data.encoders.scaling import are_ids, fit_scale, scaled
from dropsweep.data.encoders.seen import Seen, SeenNumbers
from dropsweep.data.memory import check_size
from dropsweep.data.readers.arrays import as_examples, read_features
from dropsweep.data.readers.images import MAX_BITS, WHITE, files_under, is_image, read_images
from dropsweep.errors import DropsweepError

_MODE_BY_CHANNELS = {1: "L", 3: "RGB"}  # as Pillow calls them


@dataclass(frozen=True)
class ArrayEncoder:
    """Standardises each column, or each channel."""

    shape: tuple[int, ...]
    reading: dict[str, Any]  # how the training data was saved
    mean: list[float]
    scale: list[float]
    seen: Seen  # by the number of the column or channel

    @classmethod
    def fit(cls, features: np.ndarray, is_train: np.ndarray, reading: dict[str, Any]) -> Self:
        fitted = [fit_scale(column[is_train]) for column in features.swapaxes(0, 1)]
        means = [each.mean for each in fitted]
        scales = [each.scale for each in fitted]
        seen: Seen = {}
        for index, values in enumerate(_one_value_each(features).T):
            seen[str(index)] = SeenNumbers.fit(values[is_train])
        return cls(shape=features.shape[1:], reading=reading, mean=means, scale=scales, seen=seen)

    @property
    def places(self) -> dict[str, slice]:
        """Where each column or channel lies."""
        return {f"column {index} (from 0)": slice(index, index + 1) for index in self.numbers}

    @property
    def numbers(self) -> list[int]:
        """The columns or channels that are standardised."""
        return list(range(len(self.mean)))

    def encoding(self) -> dict[str, Any]:
        return {"mean": self.mean, "scale": self.scale}

    def read(self, source: Any, options: dict[str, Any]) -> NewExamples:
        return NewExamples(_read_array(source, self.shape, self.reading | options))

    def compare(self, features: np.ndarray) -> list[str]:
        """Notes on how new examples differ from those of training."""
        part = "column" if features.ndim == 2 else "the peak of channel"
        notes = []
        for index, values in enumerate(_one_value_each(features).T):
            seen = self.seen.get(str(index))
            if isinstance(seen, SeenNumbers):
                notes += seen.compare(f"{part} {index} (from 0)", values)
        return notes

    def transform(self, features: np.ndarray) -> np.ndarray:
        encoded = np.empty(features.shape, np.float32)
        for index, (mean, scale) in enumerate(zip(self.mean, self.scale, strict=True)):
            encoded[:, index] = scaled(features[:, index], mean, scale)
        return encoded


@dataclass(frozen=True)
class PixelEncoder:
    """Divides 8-bit images by 255."""

    shape: tuple[int, ...]
    reading: dict[str, Any]  # how the training data was saved

    @property
    def seen(self) -> Seen:
        """Any pixel may have any value, and `read` refuses another scale."""
        return {}

    @property
    def places(self) -> dict[str, slice]:
        return {}

    @property
    def numbers(self) -> list[int]:
        return []

    def compare(self, pixels: np.ndarray) -> list[str]:
        return []

    def encoding(self) -> dict[str, Any]:
        return {}

    def read(self, source: Any, options: dict[str, Any]) -> NewExamples:
        reading = self.reading | options
        if isinstance(source, Path) and (source.is_dir() or is_image(source)):
            return self._read_files(source, reading)
        pixels = _read_array(source, self.shape, reading)
        if not _are_8_bit(pixels):
            raise DropsweepError(
                f"The model takes 8-bit pixels, but these are {pixels.dtype} from "
                f"{pixels.min():g} to {pixels.max():g}. Give them as uint8, from 0 to 255."
            )
        return NewExamples(pixels)

    def transform(self, pixels: np.ndarray) -> np.ndarray:
        return np.divide(pixels, WHITE, dtype=np.float32, order="C")

    def _read_files(self, source: Path, reading: dict[str, Any]) -> NewExamples:
        found = files_under(source) if source.is_dir() else [source]
        files = [file for file in found if is_image(file)]
        channels, height, width = self.shape
        if not files:
            raise DropsweepError(f"{source} holds no images.")
        if channels not in _MODE_BY_CHANNELS:
            raise DropsweepError(
                f"The model takes {channels} channels. Give the images as an .npy or .npz file."
            )
        n_bytes = len(files) * math.prod(self.shape)
        check_size(n_bytes, f"{len(files):,} images", reading.get("max_gib"))

        mode = _MODE_BY_CHANNELS[channels]
        bits = reading.get("bits", MAX_BITS)
        images = read_images(files, width=width, height=height, mode=mode, bits=bits)
        notes = []
        n_skipped = len(found) - len(files)
        if n_skipped:
            notes.append(f"skipped {n_skipped:,} files that are not images")
        return NewExamples(images.pixels, files=[str(file) for file in files], notes=notes)


def _one_value_each(features: np.ndarray) -> np.ndarray:
    """For each example, its columns, or the value furthest from 0 in each of its channels."""
    if features.ndim == 2:
        return features
    within_a_channel = tuple(range(2, features.ndim))
    highest = np.fmax.reduce(features, within_a_channel).astype(np.float64)
    lowest = np.fmin.reduce(features, within_a_channel).astype(np.float64)
    return np.maximum(highest, -lowest)


def _are_8_bit(pixels: np.ndarray) -> bool:
    """Other types than uint8 will do, unless the values seem to be scaled to [0, 1] already."""
    if pixels.dtype == np.uint8:
        return True
    return are_ids(pixels) and 1 < pixels.max() <= WHITE


def _read_array(source: Any, shape: tuple[int, ...], reading: dict[str, Any]) -> np.ndarray:
    """Examples of this shape, from a file or from anything that NumPy takes for an array."""
    what = "the examples"
    if isinstance(source, Path):
        what = str(source)
        name = reading.get("features", "x")
        source = read_features(source, name, reading.get("max_gib"))
    try:
        array = np.asarray(source)
    except ValueError as error:
        raise DropsweepError(f"The examples must have one shape, {shape}.") from error

    # The array holds many examples, or else it is a single one.
    for batch in (array, array[None]):
        if batch.ndim == 0:
            continue
        are_flattened = batch.ndim == 2 and batch.shape[1] == math.prod(shape)
        if are_flattened:
            batch = batch.reshape(len(batch), *shape)
        examples = as_examples(batch, what)
        if examples.shape[1:] == shape:
            return examples
    raise DropsweepError(
        f"The model takes examples of shape {shape}, but the shape of {what} is {array.shape}."
    )
