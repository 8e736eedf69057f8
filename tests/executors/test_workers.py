"""Starting workers, on machines that differ from the usual one."""

import os
import subprocess
import sys
from contextlib import closing

import pytest

from dropsweep.executors.workers import Workers
from dropsweep.system import forking

START_THE_SERVER = """
from dropsweep.executors.forkserver import start_server
start_server()
"""
LISTEN_IN_A_TRIAL = """
from multiprocessing.connection import Listener
from dropsweep.system.child_call import in_child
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


def test_where_forking_is_unsafe_a_worker_is_a_new_python(monkeypatch, tmp_path):
    def look_around():
        return {
            "parent": os.getppid(),
            "has_torch": "torch" in sys.modules,
            "threads": os.environ["OMP_NUM_THREADS"],
        }

    monkeypatch.setattr(forking, "FORK_IS_SAFE", False)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "random.py").write_text("raise SystemExit('the working folder was searched')")
    with closing(Workers(slots=1)) as workers:
        seen = workers.submit(look_around, slot=0).result()
    assert seen == {"parent": os.getpid(), "has_torch": False, "threads": "1"}
