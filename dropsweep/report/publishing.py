"""Putting a report and its figures in place. Only what an earlier report wrote is replaced or removed."""

import base64
from pathlib import Path

from dropsweep.errors import DropsweepError
from dropsweep.storage.folder import refuse_own_file
from dropsweep.storage.layout import FIGURES, REPORT_FILE
from dropsweep.system.files import write_bytes, write_text

SIGNATURE = (
    "dropsweep report"  # in a figure's metadata; figures that users save from `plots` lack it
)
_PAGE_SIGNS = (b"<!doctype html>", b"Content-Security-Policy", b"<title>dropsweep: ")
_HEAD = 600  # bytes within which either kind of file says that it is ours


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD)


def _is_our_page(path: Path) -> bool:
    return path.is_file() and all(sign in _head(path) for sign in _PAGE_SIGNS)


def _is_our_figure(path: Path, earlier_page: bytes) -> bool:
    """Figures of format 1 are not signed, but their page holds a copy of each."""
    return path.is_file() and (
        SIGNATURE.encode() in _head(path)
        or b'base64,%b"' % base64.b64encode(path.read_bytes()) in earlier_page
    )


def _refusal(path: Path) -> DropsweepError:
    return DropsweepError(
        f"{path} is not from an earlier report, so it is left as it is. "
        "Move it, or name another file with `dropsweep report DIR -o FILE`."
    )


def publish(path: Path, page: str, figures: dict[str, bytes]) -> None:
    """`figures` are PNG files by name. Nothing is written unless everything can be."""
    refuse_own_file(path)
    if (
        path.exists()
        and not _is_our_page(path)
        and not (path.is_file() and path.stat().st_size == 0)
    ):
        raise _refusal(path)
    gallery = path.parent / (FIGURES if path.name == REPORT_FILE else f"{path.stem}_{FIGURES}")
    if gallery.exists() and not gallery.is_dir():
        raise _refusal(gallery)
    earlier_page = path.read_bytes() if path.exists() else b""
    ours = {file for file in gallery.glob("*.png") if _is_our_figure(file, earlier_page)}
    wanted = {gallery / f"{name}.png": png for name, png in figures.items()}
    if taken := [file for file in wanted if file.exists() and file not in ours]:
        raise _refusal(taken[0])

    (gallery if wanted else path.parent).mkdir(parents=True, exist_ok=True)
    for file, png in wanted.items():
        write_bytes(file, png)
    for file in ours - wanted.keys():
        file.unlink(missing_ok=True)
    write_text(path, page)
