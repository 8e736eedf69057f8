"""A folder of images with a subfolder a class."""

import re
from pathlib import Path

import numpy as np

from dropsweep.config.data_schema import ImageFolderConfig
from dropsweep.data.copies import find_copies
from dropsweep.data.decoded import Decoded, Source
from dropsweep.data.dividing import assemble, divide
from dropsweep.data.encoders.arrays import PixelEncoder
from dropsweep.data.memory import check_size
from dropsweep.data.readers.images import MAX_BITS, files_under, is_image, read_images, visible
from dropsweep.data.targets import read_target
from dropsweep.errors import DropsweepError

_TRAIN_NAMES = ("train", "training")
_TEST_NAMES = (
    "test",
    "testing",
    "val",
    "valid",
    "validation",
)  # the first that is there is the test split


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in visible(folder) if path.is_dir()]


def _named(folders: list[Path], names: tuple[str, ...]) -> Path | None:
    """The folder called by one of the names or, failing that, with one as a word, like `seg_train`."""
    exact = [folder for name in names for folder in folders if folder.name.lower() == name]
    worded = [
        folder
        for name in names
        for folder in folders
        if name in re.findall("[a-z]+", folder.name.lower())
    ]
    return next(iter(exact + worded), None)


def _splits(root: Path) -> list[Path]:
    """The folder of the training classes, and that of the test classes if there is one."""
    folders = _subfolders(root)
    train = _named(folders, _TRAIN_NAMES)
    test = _named([folder for folder in folders if folder != train], _TEST_NAMES)
    if train and _subfolders(train) and (test or train.name.lower() in _TRAIN_NAMES):
        return [train, test] if test else [train]
    if (
        train and test and len(folders) <= 3
    ):  # among more, they are classes like "train" and "test tube"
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
        for file in files_under(folder)
    ]
    images = [entry for entry in found if is_image(entry[0])]
    if not images:
        raise DropsweepError(
            f"{root} has no images in subfolders. Expected {root}/CLASS/IMAGE.png and the like."
        )
    notes = []
    if splits != [root]:
        used = splits if images[-1][2] else splits[:1]
        unused = [folder.name for folder in _subfolders(root) if folder not in used]
        roles = [
            f"{role}: {split.name}" for role, split in zip(("training", "test"), used, strict=False)
        ]
        notes.append("; ".join(roles + [f"not used: {', '.join(unused)}"] * bool(unused)))
    if strays := [file for file, *_ in found if not is_image(file)]:
        notes.append(f"skipped {len(strays):,} files that are not images, such as {strays[0]}")
    return Source([file for file, *_ in found], lambda: _decode(images, notes, config))


def _decode(
    images: list[tuple[Path, str, bool]], notes: list[str], config: ImageFolderConfig
) -> Decoded:
    files, names, in_test = zip(*images, strict=True)
    side = config.image_size
    check_size(len(files) * 3 * side**2, f"{len(files):,} images of {side}x{side}", config.max_gib)
    given = np.array(in_test) if any(in_test) else None
    target = read_target(np.array(names), given, config.task, config.path)

    pixels, peaks = read_images(files, (side, side), "RGB", MAX_BITS)
    bits = max(8, int(peaks[~np.array(in_test)].max()).bit_length()) if peaks.any() else MAX_BITS
    if bits < MAX_BITS:
        deep = np.flatnonzero(peaks)
        pixels[deep] = read_images([files[index] for index in deep], (side, side), "RGB", bits)[0]
        notes = [*notes, f"the 16-bit images use {bits} bits, so {2**bits - 1:,} is white"]
    grey = all(np.array_equal(pixels[:, 0], pixels[:, channel]) for channel in (1, 2))
    pixels = pixels[:, :1] if grey else pixels

    notes = [f"{len(files):,} images resized to {side}x{side}, {'grey' if grey else 'RGB'}", *notes]
    split = divide(target, given, config, notes, copies=find_copies(pixels, config.copies, notes))
    return assemble(PixelEncoder(pixels.shape[1:], {"bits": bits}), pixels, target, split, notes)
