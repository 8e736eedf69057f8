"""Telling the user's own files from those of Python and of installed libraries."""

import inspect
from pathlib import Path

_STANDARD_LIBRARY = Path(inspect.__file__).parent
_DROPSWEEP = Path(__file__).parent.parent


def is_in_library(file: str) -> bool:
    """Stored fingerprints depend on these answers, so they must never change."""
    # Installed libraries are in site-packages or dist-packages.
    if "-packages" in file:
        return True
    path = Path(file)
    return path.is_relative_to(_STANDARD_LIBRARY) or path.is_relative_to(_DROPSWEEP)
