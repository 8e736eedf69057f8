"""Image files as 8-bit pixels of one size."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from dropsweep.errors import DropsweepError

MAX_BITS = 16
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


def is_image(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def files_under(folder: Path) -> list[Path]:
    return [
        file
        for path in visible(folder)
        for file in (files_under(path) if path.is_dir() else [path])
    ]


def read_images(
    files: Sequence[Path], size: tuple[int, int], mode: str, bits: int
) -> tuple[np.ndarray, np.ndarray]:
    """Pixels with channels first, and each 16-bit image's highest value. Such images use `bits` of their bits."""
    pixels = np.empty((len(files), len(mode), size[1], size[0]), np.uint8)
    peaks = np.zeros(len(files), np.int64)
    with ThreadPoolExecutor() as threads:
        for index, (image, peak) in enumerate(
            threads.map(lambda file: _read(file, size, mode, bits), files)
        ):
            pixels[index], peaks[index] = image, peak
    return pixels, peaks


def _read(file: Path, size: tuple[int, int], mode: str, bits: int) -> tuple[np.ndarray, int]:
    try:
        with Image.open(file) as opened:
            if opened.mode == "F" or (opened.mode, opened.format) == ("I", "TIFF"):
                raise DropsweepError(
                    f"{file} has float or signed pixels, whose range is unknown. Save the images with 8 or 16 "
                    "unsigned bits, or as arrays for data=npz."
                )
            opened.draft(
                None, (2 * size[0], 2 * size[1])
            )  # JPEG can decode at a fraction of its size
            image, peak = ImageOps.exif_transpose(opened), 0
            if image.mode.startswith("I"):  # Pillow would clip 16-bit values rather than scale them
                deep = np.asarray(image)
                image, peak = (
                    Image.fromarray(np.minimum(deep >> (bits - 8), 255).astype(np.uint8)),
                    int(deep.max()),
                )
            if image.has_transparency_data:
                image = Image.alpha_composite(
                    Image.new("RGBA", image.size, "white"), image.convert("RGBA")
                )
            resized = image.convert("RGB").resize(size, Image.Resampling.BILINEAR).convert(mode)
            return np.atleast_3d(np.asarray(resized)).transpose(2, 0, 1), peak
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise DropsweepError(
            f"Cannot read the image {file}: {error}. Replace or remove it."
        ) from error
