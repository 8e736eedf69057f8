"""A folder of images with a subfolder a class."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from dropsweep.config.schema import ImageFolderConfig
from dropsweep.data.decoded import Decoded, Source, check_size, label_and_split
from dropsweep.errors import DropsweepError

_SUFFIXES = {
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
    ".avif",
}
_TEST_FOLDERS = ("test", "val", "valid", "validation")


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def _files_under(folder: Path) -> list[Path]:
    return [file for path in _visible(folder) for file in (_files_under(path) if path.is_dir() else [path])]


def source(config: ImageFolderConfig) -> Source:
    root = Path(config.path)
    if not root.is_dir():
        raise DropsweepError(f"data.path: there is no folder at {root}.")
    folders = {path.name.lower(): path for path in _visible(root) if path.is_dir()}
    splits = [root]
    if "train" in folders and any(path.is_dir() for path in _visible(folders["train"])):  # else it is a class
        splits = [folders["train"], *[folders[name] for name in _TEST_FOLDERS if name in folders][:1]]
    found = [
        (file, folder.name, split != splits[0])
        for split in splits
        for folder in _visible(split)
        if folder.is_dir()
        for file in _files_under(folder)
    ]
    images = [entry for entry in found if entry[0].suffix.lower() in _SUFFIXES]
    if not images:
        raise DropsweepError(f"{root} has no images in subfolders. Expected {root}/CLASS/IMAGE.png and the like.")
    strays = [file for file, *_ in found if file.suffix.lower() not in _SUFFIXES]
    return Source([file for file, *_ in found], lambda: _decode(images, strays, config))


def _decode(images: list[tuple[Path, str, bool]], strays: list[Path], config: ImageFolderConfig) -> Decoded:
    files, names, in_test = zip(*images, strict=True)
    side = config.image_size
    check_size(len(files) * 3 * side**2, f"{len(files):,} images of {side}x{side}", config)
    given = np.array(in_test) if any(in_test) else None
    labels, classes, is_test = label_and_split(np.array(names), given, config.test_share, config.path)

    pixels = np.empty((len(files), 3, side, side), np.uint8)
    with ThreadPoolExecutor() as threads:
        for index, image in enumerate(threads.map(lambda file: _read(file, side), files)):
            pixels[index] = image
    grey = all(np.array_equal(pixels[:, 0], pixels[:, channel]) for channel in (1, 2))
    notes = [f"{len(files):,} images resized to {side}x{side}, {'grey' if grey else 'RGB'}"]
    if strays:
        notes.append(f"skipped {len(strays):,} files that are not images, such as {strays[0]}")
    return Decoded(pixels[:, :1] if grey else pixels, labels, is_test, classes, notes)


def _read(file: Path, side: int) -> np.ndarray:
    try:
        with Image.open(file) as opened:
            opened.draft(None, (2 * side, 2 * side))  # JPEG can decode at a fraction of its size
            image = ImageOps.exif_transpose(opened)
            if image.mode.startswith("I"):  # Pillow would clip 16-bit values rather than scale them
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            if image.has_transparency_data:
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            return np.asarray(image.convert("RGB").resize((side, side), Image.Resampling.BILINEAR)).transpose(2, 0, 1)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise DropsweepError(f"Cannot read the image {file}: {error}. Replace or remove it.") from error
