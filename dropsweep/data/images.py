"""A folder of images with a subfolder a class."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dropsweep.config.data_schema import ImageFolderConfig
from dropsweep.data.assembling import assemble
from dropsweep.data.copies import find_copies
from dropsweep.data.decoded import Decoded, Source
from dropsweep.data.dividing import divide
from dropsweep.data.encoders.arrays import PixelEncoder
from dropsweep.data.memory import check_size
from dropsweep.data.readers.images import (
    MAX_BITS,
    PIXEL_BITS,
    files_under,
    is_image,
    read_images,
    visible,
)
from dropsweep.data.targets import read_target
from dropsweep.errors import DropsweepError

# In both, the first name that a folder has decides which is taken.
_TRAIN_NAMES = ("train", "training")
_TEST_NAMES = ("test", "testing", "val", "valid", "validation")
# Among more folders than this, "train" and "test tube" are classes and not splits.
_MAX_SPLIT_FOLDERS = 3
_RGB_CHANNELS = 3


@dataclass(frozen=True)
class _SplitFolders:
    """The folders that have a subfolder for each class."""

    train: Path
    test: Path | None = None


class _ClassFile(NamedTuple):
    """A file in the folder of a class. It need not be an image."""

    path: Path
    class_name: str
    is_test: bool


class _ScaledPixels(NamedTuple):
    pixels: np.ndarray
    bits: int  # how many of their bits the 16-bit images among them use


def source(config: ImageFolderConfig) -> Source:
    root = Path(config.path)
    if not root.is_dir():
        raise DropsweepError(f"data.path: there is no folder at {root}.")
    folders = _split_folders(root)
    files = _class_files(folders.train, is_test=False)
    if folders.test:
        files += _class_files(folders.test, is_test=True)

    images = [file for file in files if is_image(file.path)]
    if not images:
        raise DropsweepError(
            f"{root} has no images in subfolders. Expected {root}/CLASS/IMAGE.png and the like."
        )
    notes = []
    if folders.train != root:
        notes.append(_describe_folders(root, folders, images))
    strays = [file.path for file in files if not is_image(file.path)]
    if strays:
        notes.append(f"skipped {len(strays):,} files that are not images, such as {strays[0]}")
    paths = [file.path for file in files]
    return Source(paths, lambda: _decode(images, notes, config))


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in visible(folder) if path.is_dir()]


def _split_folders(root: Path) -> _SplitFolders:
    """Where the classes are: in the root itself, or in its folders for training and test."""
    folders = _subfolders(root)
    train = _folder_named(folders, _TRAIN_NAMES)
    if train is None:
        return _SplitFolders(train=root)
    others = [folder for folder in folders if folder != train]
    test = _folder_named(others, _TEST_NAMES)

    is_named_exactly = train.name.lower() in _TRAIN_NAMES
    if _subfolders(train) and (test or is_named_exactly):
        return _SplitFolders(train=train, test=test)
    if test and len(folders) <= _MAX_SPLIT_FOLDERS:
        raise DropsweepError(
            f"{train} and {test.name} look like splits, but {train.name} has no subfolder for "
            f"each class. Expected {train}/CLASS/IMAGE.png. If they are classes, rename one."
        )
    return _SplitFolders(train=root)


def _folder_named(folders: list[Path], names: tuple[str, ...]) -> Path | None:
    """The folder called by one of the names or else with one as a word, like `seg_train`."""
    for name in names:
        for folder in folders:
            if folder.name.lower() == name:
                return folder
    for name in names:
        for folder in folders:
            words = re.findall("[a-z]+", folder.name.lower())
            if name in words:
                return folder
    return None


def _class_files(split_folder: Path, is_test: bool) -> list[_ClassFile]:
    files = []
    for class_folder in _subfolders(split_folder):
        for path in files_under(class_folder):
            files.append(_ClassFile(path, class_folder.name, is_test))
    return files


def _describe_folders(root: Path, folders: _SplitFolders, images: list[_ClassFile]) -> str:
    used = [folders.train]
    roles = [f"training: {folders.train.name}"]
    if folders.test and any(image.is_test for image in images):
        used.append(folders.test)
        roles.append(f"test: {folders.test.name}")
    unused = [folder.name for folder in _subfolders(root) if folder not in used]
    if unused:
        roles.append(f"not used: {', '.join(unused)}")
    return "; ".join(roles)


def _decode(
    images: list[_ClassFile], folder_notes: list[str], config: ImageFolderConfig
) -> Decoded:
    side = config.image_size
    n_bytes = len(images) * _RGB_CHANNELS * side**2
    check_size(n_bytes, f"{len(images):,} images of {side}x{side}", config.max_gib)

    is_test = np.array([image.is_test for image in images])
    given_test = is_test if is_test.any() else None
    class_names = np.array([image.class_name for image in images])
    target = read_target(class_names, given_test, config.task, what=config.path)

    paths = [image.path for image in images]
    pixels, bits = _read_rgb(paths, side, is_train=~is_test)
    colours = "RGB"
    if _are_grey(pixels):
        pixels = pixels[:, :1]
        colours = "grey"

    notes = [f"{len(images):,} images resized to {side}x{side}, {colours}", *folder_notes]
    if bits < MAX_BITS:
        notes.append(f"the 16-bit images use {bits} bits, so {2**bits - 1:,} is white")
    copies = find_copies(pixels, config.copies, notes)
    division = divide(target, given_test, config, notes, pixels[0].size, copies)
    encoder = PixelEncoder(shape=pixels.shape[1:], reading={"bits": bits})
    return assemble(encoder, pixels, target, division, config, notes)


def _read_rgb(paths: list[Path], side: int, is_train: np.ndarray) -> _ScaledPixels:
    """The pixels, with any 16-bit images scaled by the bits that those for training use."""
    pixels, peaks = read_images(paths, width=side, height=side, mode="RGB", bits=MAX_BITS)
    if not peaks.any():
        return _ScaledPixels(pixels, MAX_BITS)

    highest = int(peaks[is_train].max())
    bits = max(PIXEL_BITS, highest.bit_length())
    if bits < MAX_BITS:
        # They came out too dark, so they are read again.
        deep_rows = np.flatnonzero(peaks)
        deep_paths = [paths[row] for row in deep_rows]
        rescaled = read_images(deep_paths, width=side, height=side, mode="RGB", bits=bits)
        pixels[deep_rows] = rescaled.pixels
    return _ScaledPixels(pixels, bits)


def _are_grey(pixels: np.ndarray) -> bool:
    red, green, blue = pixels.swapaxes(0, 1)
    return np.array_equal(red, green) and np.array_equal(red, blue)
