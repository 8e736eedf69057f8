"""Starting workers, on machines that differ from the usual one."""

import os
import subprocess
import sys

import pytest

START_THE_SERVER = """
from dropsweep.executors.forkserver import start_server
start_server()
"""
LISTEN_IN_A_TRIAL = """
from multiprocessing.connection import Listener
from dropsweep.trainers.function.process import in_child
in_child(lambda ask: Listener().close(), spawn=False)  # as a DataLoader's workers do
"""


@pytest.mark.parametrize("script", [START_THE_SERVER, LISTEN_IN_A_TRIAL], ids=["server", "trial"])
def test_a_long_tmpdir_leaves_room_for_sockets_and_serves_for_all_else(script, tmp_path):
    folder = tmp_path / ("long" * 30)
    folder.mkdir()
    done = subprocess.run(
        [sys.executable, "-c", script + "import tempfile; print(tempfile.gettempdir())"],
        env=os.environ | {"TMPDIR": str(folder)},
        capture_output=True,
        text=True,
    )
    assert done.stderr == ""
    assert done.stdout == f"{folder}\n"
