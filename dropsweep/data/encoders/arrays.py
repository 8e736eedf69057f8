"""Encoders for examples that are arrays: 8-bit pixels, and any other numbers."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from dropsweep.data.encoders.examples import Examples
from dropsweep.data.encoders.scaling import are_ids, fit_scale, scaled
from dropsweep.data.memory import check_size
from dropsweep.data.readers.arrays import as_examples, read_features
from dropsweep.data.readers.images import MAX_BITS, files_under, is_image, read_images
from dropsweep.errors import DropsweepError


def _read_array(source: Any, shape: tuple[int, ...], reading: dict[str, Any]) -> np.ndarray:
    what = str(source) if isinstance(source, Path) else "the examples"
    if isinstance(source, Path):
        source = read_features(source, reading.get("features", "x"), reading.get("max_gib"))
    try:
        array = np.asarray(source)
    except ValueError as error:
        raise DropsweepError(f"The examples must have one shape, {shape}.") from error
    for batch in (array, array[None]):  # many examples, or a single one
        if batch.ndim == 2 and batch.shape[1] == math.prod(shape):
            batch = batch.reshape(len(batch), *shape)
        if batch.ndim and (examples := as_examples(batch, what)).shape[1:] == shape:
            return examples
    raise DropsweepError(
        f"The model takes examples of shape {shape}, but the shape of {what} is {array.shape}."
    )


@dataclass(frozen=True)
class ArrayEncoder:
    """Standardises each column, or each channel."""

    shape: tuple[int, ...]
    reading: dict[str, Any]
    mean: list[float]
    scale: list[float]

    @classmethod
    def fit(cls, features: np.ndarray, is_train: np.ndarray, reading: dict[str, Any]) -> Self:
        means, scales = zip(
            *(fit_scale(part[is_train]) for part in features.swapaxes(0, 1)), strict=True
        )
        return cls(features.shape[1:], reading, list(means), list(scales))

    def encoding(self) -> dict[str, Any]:
        return {"mean": self.mean, "scale": self.scale}

    def read(self, source: Any, options: dict[str, Any]) -> Examples:
        return Examples(_read_array(source, self.shape, self.reading | options))

    def transform(self, features: np.ndarray) -> np.ndarray:
        encoded = np.empty(features.shape, np.float32)
        for index, (mean, scale) in enumerate(zip(self.mean, self.scale, strict=True)):
            encoded[:, index] = scaled(features[:, index], mean, scale)
        return encoded


@dataclass(frozen=True)
class PixelEncoder:
    """Divides 8-bit images by 255."""

    shape: tuple[int, ...]
    reading: dict[str, Any]

    def encoding(self) -> dict[str, Any]:
        return {}

    def read(self, source: Any, options: dict[str, Any]) -> Examples:
        reading = self.reading | options
        if isinstance(source, Path) and (source.is_dir() or is_image(source)):
            return self._read_files(source, reading)
        pixels = _read_array(source, self.shape, reading)
        if pixels.dtype != np.uint8 and not (are_ids(pixels) and 1 < pixels.max() < 256):
            raise DropsweepError(
                f"The model takes 8-bit pixels, but these are {pixels.dtype} from {pixels.min():g} to "
                f"{pixels.max():g}. Give them as uint8, from 0 to 255."
            )
        return Examples(pixels)

    def _read_files(self, source: Path, reading: dict[str, Any]) -> Examples:
        found = files_under(source) if source.is_dir() else [source]
        files = list(filter(is_image, found))
        channels, height, width = self.shape
        if not files:
            raise DropsweepError(f"{source} holds no images.")
        if channels not in (1, 3):
            raise DropsweepError(
                f"The model takes {channels} channels. Give the images as an .npy or .npz file."
            )
        check_size(
            len(files) * math.prod(self.shape), f"{len(files):,} images", reading.get("max_gib")
        )
        pixels = read_images(
            files, (width, height), "RGB" if channels == 3 else "L", reading.get("bits", MAX_BITS)
        )[0]
        notes = [f"skipped {len(found) - len(files):,} files that are not images"] * (
            len(files) < len(found)
        )
        return Examples(pixels, list(map(str, files)), notes)

    def transform(self, pixels: np.ndarray) -> np.ndarray:
        return np.divide(pixels, 255, dtype=np.float32, order="C")
