"""Pillow cannot write colour of 16 bits a channel, so these files are put together here."""

import struct
import zlib

import numpy as np
import pytest

from dropsweep.config.data_schema import ImageFolderConfig
from dropsweep.data.encoders import Encoder
from dropsweep.data.readers.images import read_images
from dropsweep.data.sources import prepare

SIDE = 4
PIXELS = np.random.default_rng(0).integers(0, 256, (12, SIDE, SIDE, 3), np.uint16)


def png(pixels):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    colour_type = {2: 4, 3: 2, 4: 6}[pixels.shape[-1]]
    header = struct.pack(">IIBBBBB", SIDE, SIDE, 16, colour_type, 0, 0, 0)
    lines = b"".join(b"\0" + line.astype(">u2").tobytes() for line in pixels)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(lines)) + chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + chunks


def tiff(pixels, order, deflated):
    strip = pixels.astype(f"{order}u2").tobytes()
    if deflated:
        strip = zlib.compress(strip)
    tags = {256: SIDE, 257: SIDE, 258: 16, 259: 8 if deflated else 1, 262: 2, 273: 128, 277: 3}
    tags[279] = len(strip)
    start = {"<": b"II", ">": b"MM"}[order] + struct.pack(f"{order}HIH", 42, 8, len(tags))
    entries = [struct.pack(f"{order}HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items()]
    return (start + b"".join(entries)).ljust(128, b"\0") + strip


def with_alpha(pixels, alpha):
    return np.dstack([pixels, np.full((SIDE, SIDE), alpha, np.uint16)])


WRITERS = {
    "rgb.png": png,
    "rgba.png": lambda pixels: png(with_alpha(pixels, 2**16 - 1)),
    "little.tif": lambda pixels: tiff(pixels, "<", deflated=False),
    "big.tif": lambda pixels: tiff(pixels, ">", deflated=False),
    "deflated.tif": lambda pixels: tiff(pixels, ">", deflated=True),
    "raw.ppm": lambda pixels: b"P6 4 4 65535\n" + pixels.astype(">u2").tobytes(),
}


def folder_of(root, name, bits):
    for index, pixels in enumerate(PIXELS):
        folder = root / f"class {index // 6}"
        folder.mkdir(exist_ok=True)
        (folder / f"{index:02} {name}").write_bytes(WRITERS[name](pixels << (bits - 8)))
    return prepare(ImageFolderConfig("image_folder", path=str(root), image_size=SIDE), None)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("bits", [10, 12])
def test_colour_is_scaled_by_the_bits_in_use(tmp_path, name, bits):
    data = folder_of(tmp_path, name, bits)
    wanted = PIXELS.transpose(0, 3, 1, 2)
    assert np.array_equal(data.arrays().features, wanted.reshape(12, -1))
    new = Encoder.load(data.inputs()).transform(tmp_path)[0]
    np.testing.assert_allclose(new, wanted / 255, rtol=1e-6)


def test_colour_that_uses_all_16_bits_keeps_its_high_bytes(tmp_path):
    features = folder_of(tmp_path, "rgb.png", bits=16).arrays().features
    assert np.array_equal(features, PIXELS.transpose(0, 3, 1, 2).reshape(12, -1))


@pytest.mark.parametrize(("alpha", "shade"), [(4095, 100), (2**16 - 1, 100), (2**15, 177)])
def test_opacity_may_have_more_bits_than_the_grey(tmp_path, alpha, shade):
    path = tmp_path / "grey.png"
    path.write_bytes(png(with_alpha(np.full((SIDE, SIDE), 100 << 4, np.uint16), alpha)))
    pixels, _ = read_images([path], SIDE, SIDE, mode="L", bits=12)
    assert np.unique(pixels).tolist() == [shade]
