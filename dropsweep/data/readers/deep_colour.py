"""Colour images of 16 bits a channel, of which Pillow gives only each value's high byte.

Its decoders take the byte that their raw mode names. So a second reading, in the other byte order,
gives the low bytes.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, ImageOps

_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_DEEP_LAYOUTS = ("RGB;16", "RGBA;16", "RGBX;16", "LA;16")
_GREY_WITH_ALPHA = "LA;16B"
_DEEP_PPM = ("RGB", 2**16 - 1)  # the arguments of its decoder


def deep_raw_mode(opened: ImageFile.ImageFile) -> str | None:
    """How the pixels of an image that is not yet loaded are stored, if in 16-bit colour."""
    if not opened.tile:
        return None
    tile = opened.tile[0]
    if tile.codec_name == "ppm" and tile.args == _DEEP_PPM:
        return "RGB;16B"
    raw_mode = tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args
    if isinstance(raw_mode, str) and raw_mode.startswith(_DEEP_LAYOUTS):
        return raw_mode
    return None


def read_deep_colour(file: Path, raw_mode: str) -> np.ndarray:
    """The upright image as uint16, with RGB or RGBA as its last axis."""
    if raw_mode == _GREY_WITH_ALPHA:
        # Pillow has no other byte order for this, but its four bytes fit those of RGBA.
        grey_and_alpha = _decoded(file, "RGBA").view(">u2").astype(np.uint16)
        return grey_and_alpha[..., [0, 0, 0, 1]]
    layout = raw_mode[:-1]
    order = raw_mode[-1]
    high = _decoded(file, raw_mode).astype(np.uint16)
    low = _decoded(file, layout + _OTHER_ORDER[order])
    return high << 8 | low


def _decoded(file: Path, raw_mode: str) -> np.ndarray:
    with Image.open(file) as opened:
        tiles = []
        for tile in opened.tile:
            if tile.codec_name == "ppm":
                tiles.append(tile._replace(codec_name="raw", args=raw_mode))
            elif isinstance(tile.args, tuple):
                tiles.append(tile._replace(args=(raw_mode, *tile.args[1:])))
            else:
                tiles.append(tile._replace(args=raw_mode))
        opened.tile = tiles
        return np.asarray(ImageOps.exif_transpose(opened))
