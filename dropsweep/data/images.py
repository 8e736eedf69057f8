"""A folder of images with a subfolder a class."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from dropsweep.config.data_schema import ImageFolderConfig
from dropsweep.data.decoded import Decoded, Source, check_size, label_and_split, name_classes
from dropsweep.errors import DropsweepError

_SUFFIXES = {".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
_TRAIN_NAMES = ("train", "training")
_TEST_NAMES = ("test", "testing", "val", "valid", "validation")  # the first that is there is the test split


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in _visible(folder) if path.is_dir()]


def _files_under(folder: Path) -> list[Path]:
    return [file for path in _visible(folder) for file in (_files_under(path) if path.is_dir() else [path])]


def _named(folders: list[Path], names: tuple[str, ...]) -> Path | None:
    """The folder called by one of the names or, failing that, with one as a word, like `seg_train`."""
    exact = [folder for name in names for folder in folders if folder.name.lower() == name]
    worded = [folder for name in names for folder in folders if name in re.findall("[a-z]+", folder.name.lower())]
    return next(iter(exact + worded), None)


def _splits(root: Path) -> list[Path]:
    """The folder of the training classes, and that of the test classes if there is one."""
    folders = _subfolders(root)
    train = _named(folders, _TRAIN_NAMES)
    test = _named([folder for folder in folders if folder != train], _TEST_NAMES)
    if train and _subfolders(train) and (test or train.name.lower() in _TRAIN_NAMES):
        return [train, test] if test else [train]
    if train and test and len(folders) <= 3:  # among more, they are classes like "train" and "test tube"
        raise DropsweepError(
            f"{train} and {test.name} look like splits, but {train.name} has no subfolder for each class. "
            f"Expected {train}/CLASS/IMAGE.png. If they are classes, rename one."
        )
    return [root]


def source(config: ImageFolderConfig) -> Source:
    root = Path(config.path)
    if not root.is_dir():
        raise DropsweepError(f"data.path: there is no folder at {root}.")
    splits = _splits(root)
    found = [
        (file, folder.name, split != splits[0])
        for split in splits
        for folder in _subfolders(split)
        for file in _files_under(folder)
    ]
    images = [entry for entry in found if entry[0].suffix.lower() in _SUFFIXES]
    if not images:
        raise DropsweepError(f"{root} has no images in subfolders. Expected {root}/CLASS/IMAGE.png and the like.")
    notes = []
    if splits != [root]:
        used = splits if images[-1][2] else splits[:1]
        unused = [folder.name for folder in _subfolders(root) if folder not in used]
        roles = [f"{role}: {split.name}" for role, split in zip(("training", "test"), used, strict=False)]
        notes.append("; ".join(roles + [f"not used: {', '.join(unused)}"] * bool(unused)))
    if strays := [file for file, *_ in found if file.suffix.lower() not in _SUFFIXES]:
        notes.append(f"skipped {len(strays):,} files that are not images, such as {strays[0]}")
    return Source([file for file, *_ in found], lambda: _decode(images, notes, config))


def _decode(images: list[tuple[Path, str, bool]], notes: list[str], config: ImageFolderConfig) -> Decoded:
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
    size = f"{len(files):,} images resized to {side}x{side}, {'grey' if grey else 'RGB'}"
    return Decoded(pixels[:, :1] if grey else pixels, labels, is_test, classes, [name_classes(classes), size, *notes])


def _read(file: Path, side: int) -> np.ndarray:
    try:
        with Image.open(file) as opened:
            if opened.mode == "F" or (opened.mode, opened.format) == ("I", "TIFF"):
                raise DropsweepError(
                    f"{file} has float or signed pixels, whose range is unknown. Save the images with 8 or 16 "
                    "unsigned bits, or as arrays for data=npz."
                )
            opened.draft(None, (2 * side, 2 * side))  # JPEG can decode at a fraction of its size
            image = ImageOps.exif_transpose(opened)
            if image.mode.startswith("I"):  # Pillow would clip 16-bit values rather than scale them
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            if image.has_transparency_data:
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            return np.asarray(image.convert("RGB").resize((side, side), Image.Resampling.BILINEAR)).transpose(2, 0, 1)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise DropsweepError(f"Cannot read the image {file}: {error}. Replace or remove it.") from error
