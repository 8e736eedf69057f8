"""Image files as 8-bit pixels of one size."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from dropsweep.errors import DropsweepError

PIXEL_BITS = 8
MAX_BITS = 16
WHITE = 255
_SUFFIXES = {
    ".avif",
    ".bmp",
    ".gif",
    ".jfif",
    ".jpeg",
    ".jpg",
    ".pgm",
    ".png",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
}
_HIDDEN_PREFIXES = (".", "__MACOSX")


class LoadedImages(NamedTuple):
    pixels: np.ndarray  # with the channels first
    peaks: np.ndarray  # the highest value of each 16-bit image, and 0 for any other


class _LoadedImage(NamedTuple):
    pixels: np.ndarray
    peak: int


def is_image(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def visible(folder: Path) -> list[Path]:
    """What is in a folder, in order, less what a file manager would hide."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith(_HIDDEN_PREFIXES))


def files_under(folder: Path) -> list[Path]:
    """The visible files in a folder and in those below it, in order."""
    files = []
    for path in visible(folder):
        if path.is_dir():
            files.extend(files_under(path))
        else:
            files.append(path)
    return files


def read_images(
    files: Sequence[Path], width: int, height: int, mode: str, bits: int
) -> LoadedImages:
    """Read images at one size, in Pillow's `mode` "RGB" or "L".

    Any 16-bit images are taken to use `bits` of their bits.
    """
    channels = Image.getmodebands(mode)
    pixels = np.empty((len(files), channels, height, width), np.uint8)
    peaks = np.zeros(len(files), np.int64)
    read = partial(_read, width=width, height=height, mode=mode, bits=bits)
    with ThreadPoolExecutor() as threads:
        for index, image in enumerate(threads.map(read, files)):
            pixels[index] = image.pixels
            peaks[index] = image.peak
    return LoadedImages(pixels, peaks)


def _read(file: Path, width: int, height: int, mode: str, bits: int) -> _LoadedImage:
    try:
        with Image.open(file) as opened:
            _require_known_range(opened, file)
            # A JPEG can be decoded at a fraction of its size, which is quicker.
            opened.draft(None, (2 * width, 2 * height))
            image = ImageOps.exif_transpose(opened)
            peak = 0
            if image.mode.startswith("I"):
                deep = np.asarray(image)
                peak = int(deep.max())
                image = _scaled_to_8_bits(deep, bits)
            return _LoadedImage(_resized_pixels(image, width, height, mode), peak)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise DropsweepError(
            f"Cannot read the image {file}: {error}. Replace or remove it."
        ) from error


def _require_known_range(image: Image.Image, file: Path) -> None:
    is_float = image.mode == "F"
    is_signed = image.mode == "I" and image.format == "TIFF"
    if is_float or is_signed:
        raise DropsweepError(
            f"{file} has float or signed pixels, whose range is unknown. Save the images with 8 "
            "or 16 unsigned bits, or as arrays for data=npz."
        )


def _scaled_to_8_bits(deep: np.ndarray, bits: int) -> Image.Image:
    """Pillow would clip 16-bit values rather than scale them."""
    shifted = deep >> (bits - PIXEL_BITS)
    return Image.fromarray(np.minimum(shifted, WHITE).astype(np.uint8))


def _resized_pixels(image: Image.Image, width: int, height: int, mode: str) -> np.ndarray:
    if image.has_transparency_data:
        background = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(background, image.convert("RGBA"))
    resized = image.convert("RGB").resize((width, height), Image.Resampling.BILINEAR)
    channels_last = np.atleast_3d(np.asarray(resized.convert(mode)))
    return channels_last.transpose(2, 0, 1)
