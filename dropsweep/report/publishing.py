"""Putting a report and its figures in place.

Only what an earlier report wrote is replaced or removed.
"""

import base64
from pathlib import Path

from dropsweep.errors import DropsweepError
from dropsweep.storage.folder import refuse_own_file
from dropsweep.storage.layout import FIGURES, REPORT_FILE
from dropsweep.system.files import write_bytes, write_text

# It stands in a figure's metadata. Figures that users save from `plots` lack it.
SIGNATURE = "dropsweep report"
_PAGE_SIGNS = (b"<!doctype html>", b"Content-Security-Policy", b"<title>dropsweep: ")
_HEAD = 600  # bytes within which either kind of file says that it is ours


def publish(path: Path, page: str, figures: dict[str, bytes]) -> None:
    """`figures` are PNG files by name. Nothing is written unless everything can be."""
    refuse_own_file(path)
    if not _may_write_page(path):
        raise _refusal(path)
    gallery = _gallery_of(path)
    if gallery.exists() and not gallery.is_dir():
        raise _refusal(gallery)

    earlier_files = _our_figures(gallery, path)
    new_files = {gallery / f"{name}.png": png for name, png in figures.items()}
    for file in new_files:
        if file.exists() and file not in earlier_files:
            raise _refusal(file)

    path.parent.mkdir(parents=True, exist_ok=True)
    if new_files:
        gallery.mkdir(exist_ok=True)
    for file, png in new_files.items():
        write_bytes(file, png)
    for file in earlier_files - new_files.keys():
        file.unlink(missing_ok=True)
    write_text(path, page)


def _gallery_of(page: Path) -> Path:
    """The folder of a page's figures."""
    if page.name == REPORT_FILE:
        return page.parent / FIGURES
    return page.parent / f"{page.stem}_{FIGURES}"


def _may_write_page(path: Path) -> bool:
    """Where there is nothing, an empty file or an earlier report."""
    if not path.exists():
        return True
    if not path.is_file():
        return False
    head = _head(path)
    return not head or all(sign in head for sign in _PAGE_SIGNS)


def _our_figures(gallery: Path, page: Path) -> set[Path]:
    earlier_page = b""
    if page.exists():
        earlier_page = page.read_bytes()
    return {file for file in gallery.glob("*.png") if _is_our_figure(file, earlier_page)}


def _is_our_figure(path: Path, earlier_page: bytes) -> bool:
    if not path.is_file():
        return False
    if SIGNATURE.encode() in _head(path):
        return True
    # Figures of format 1 are not signed, but their page holds a copy of each.
    copy = b'base64,%b"' % base64.b64encode(path.read_bytes())
    return copy in earlier_page


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD)


def _refusal(path: Path) -> DropsweepError:
    return DropsweepError(
        f"{path} is not from an earlier report, so it is left as it is. "
        "Move it, or name another file with `dropsweep report DIR -o FILE`."
    )
