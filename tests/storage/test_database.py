import sqlite3
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest

from dropsweep.storage.database import open_storage


@pytest.mark.parametrize(
    ("file_system", "mode"), [("ext4", "wal"), ("nfs4", "delete"), ("lustre", "delete")]
)
def test_the_write_ahead_log_is_for_local_disks_only(tmp_path, monkeypatch, file_system, mode):
    mounts = [
        SimpleNamespace(mountpoint="/", fstype="xfs"),
        SimpleNamespace(mountpoint=str(tmp_path), fstype=file_system),
    ]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    open_storage(None, tmp_path).engine.dispose()
    with closing(sqlite3.connect(tmp_path / "study.db")) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == (mode,)
