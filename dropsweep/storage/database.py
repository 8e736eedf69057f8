"""Opening the database that holds a sweep's studies."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import optuna
import psutil
from optuna.storages import RDBStorage
from sqlalchemy import URL, make_url
from sqlalchemy.exc import IntegrityError, ProgrammingError, SQLAlchemyError

from dropsweep.config.messages import install_hint
from dropsweep.errors import DropsweepError
from dropsweep.storage.layout import STUDY_FILE
from dropsweep.system.files import replacing

STORAGE_ERRORS = (SQLAlchemyError, sqlite3.Error, optuna.exceptions.StorageInternalError)
_LOCAL_FILE_SYSTEMS = (
    "apfs", "bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "hfs", "jfs", "overlay", "tmpfs", "ufs", "xfs", "zfs",
)  # fmt: skip


def _journal_mode(database: Path) -> str:
    """With a write-ahead log, readers never block the writer. But it needs shared memory, which no network gives."""
    mounts = [
        each
        for each in psutil.disk_partitions(all=True)
        if database.resolve().is_relative_to(each.mountpoint)
    ]
    innermost = max(reversed(mounts), key=lambda each: len(each.mountpoint), default=None)
    return "WAL" if innermost and innermost.fstype in _LOCAL_FILE_SYSTEMS else "DELETE"


def _sqlite(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))


def load_database_libraries() -> None:
    """Optuna leaves that to its first storage. It takes a third of a second, which a sweep can spare earlier."""
    RDBStorage("sqlite://").engine.dispose()


def open_storage(url: str | None, folder: Path) -> RDBStorage:
    is_new = url is None and not (folder / STUDY_FILE).exists()
    try:
        if is_new:
            # A kill while Optuna creates its tables would leave a file that it refuses to open.
            with replacing(folder / STUDY_FILE) as scratch:
                RDBStorage(_sqlite(scratch).render_as_string()).engine.dispose()
        parsed = make_url(url) if url else _sqlite(folder / STUDY_FILE)
        options: dict[str, Any] = {
            "pool_pre_ping": True
        }  # a long trial may outlast an idle connection
        if parsed.get_backend_name() == "sqlite" and parsed.database:
            with closing(sqlite3.connect(parsed.database, timeout=60)) as connection:
                connection.execute(f"PRAGMA journal_mode={_journal_mode(Path(parsed.database))}")
            options = {"connect_args": {"timeout": 60}}
        elif parsed.get_backend_name() == "postgresql":
            options["connect_args"] = {"connect_timeout": 10}
        address = parsed.render_as_string(hide_password=False)
        try:
            return RDBStorage(
                address, options, skip_compatibility_check=is_new, skip_table_creation=is_new
            )
        except (IntegrityError, ProgrammingError):  # another controller is creating the tables too
            time.sleep(2)
            return RDBStorage(address, options)
    except ImportError as error:
        hint = (
            install_hint("postgres")
            if "postgres" in str(url)
            else "Install the driver that SQLAlchemy needs for it."
        )
        raise DropsweepError(f"There is no database driver for {url}. {hint}") from error
    except (*STORAGE_ERRORS, ValueError) as error:
        raise DropsweepError(
            f"Cannot open the study at {url or folder / STUDY_FILE}: {storage_cause(error)}"
        ) from error


def storage_cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return " ".join(str(error).split())
