"""Room for the sockets that `multiprocessing` makes, however long the name of TMPDIR is."""

import os
import tempfile
from multiprocessing.util import get_temp_dir

# A socket's path may have 103 bytes on macOS, and a few more on Linux.
_LONGEST_SOCKET_PATH = 103
_ADDED_TO_TMPDIR = len("/pymp-12345678/listener-12345678")
_SHORT_FOLDERS = ("/tmp", "/var/tmp")


def make_room_for_sockets() -> None:
    """If TMPDIR is too long for them, put the sockets of this process and its children elsewhere.

    The fork server listens on one, and a DataLoader's workers hand over their tensors through one.
    All other temporary files stay in TMPDIR.
    """
    usual_folder = tempfile.gettempdir()
    if len(os.fsencode(usual_folder)) + _ADDED_TO_TMPDIR <= _LONGEST_SOCKET_PATH:
        return
    writable = [folder for folder in _SHORT_FOLDERS if os.access(folder, os.W_OK)]
    if not writable:
        return
    tempfile.tempdir = writable[0]
    try:
        # The first call makes a private folder, which all later calls and all children then use.
        get_temp_dir()
    finally:
        tempfile.tempdir = usual_folder
