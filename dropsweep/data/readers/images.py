"""Image files as 8-bit pixels of one size."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from dropsweep.data.readers.deep_colour import deep_raw_mode, read_deep_colour
from dropsweep.errors import DropsweepError

PIXEL_BITS = 8
MAX_BITS = 16
WHITE = 255
_N_COLOURS = 3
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
            raw_mode = deep_raw_mode(opened)
            image = ImageOps.exif_transpose(opened)
            peak = 0
            if image.mode.startswith("I"):
                deep = np.asarray(image)
                peak = int(deep.max())
                image = Image.fromarray(_scaled_to_8_bits(deep, bits))
            elif raw_mode:
                image, peak = _rescaled_colour(image, file, raw_mode, bits)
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


def _scaled_to_8_bits(deep: np.ndarray, bits: int) -> np.ndarray:
    """Pillow would clip 16-bit values rather than scale them."""
    shifted = deep >> (bits - PIXEL_BITS)
    return np.minimum(shifted, WHITE).astype(np.uint8)


def _rescaled_colour(
    high_bytes: Image.Image, file: Path, raw_mode: str, bits: int
) -> tuple[Image.Image, int]:
    """A 16-bit colour image in 8 bits, and its highest value. `high_bytes` is Pillow's reading."""
    highest_byte = int(np.asarray(high_bytes)[..., :_N_COLOURS].max())
    uses_every_bit = highest_byte > 2 ** (PIXEL_BITS - 1)
    if bits == MAX_BITS and uses_every_bit:
        return high_bytes, highest_byte << PIXEL_BITS  # This spares two more readings.
    deep = read_deep_colour(file, raw_mode)
    peak = int(deep[..., :_N_COLOURS].max())
    if bits == MAX_BITS:
        return high_bytes, peak
    return _colour_in_8_bits(deep, bits), peak


def _colour_in_8_bits(deep: np.ndarray, bits: int) -> Image.Image:
    pixels = _scaled_to_8_bits(deep, bits)
    # Opacity may use all 16 bits where the colours do not.
    alpha = deep[..., _N_COLOURS:]
    if alpha.max(initial=0) >= 2**bits:
        pixels[..., _N_COLOURS:] = _scaled_to_8_bits(alpha, MAX_BITS)
    return Image.fromarray(pixels)


def _resized_pixels(image: Image.Image, width: int, height: int, mode: str) -> np.ndarray:
    if image.has_transparency_data:
        background = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(background, image.convert("RGBA"))
    resized = image.convert("RGB").resize((width, height), Image.Resampling.BILINEAR)
    channels_last = np.atleast_3d(np.asarray(resized.convert(mode)))
    return channels_last.transpose(2, 0, 1)
