"""Opening the database that holds a sweep's studies."""

import sqlite3
import time
from contextlib import closing
from functools import cache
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
    "apfs",
    "bcachefs",
    "btrfs",
    "ext2",
    "ext3",
    "ext4",
    "f2fs",
    "hfs",
    "jfs",
    "overlay",
    "tmpfs",
    "ufs",
    "xfs",
    "zfs",
)
_LOCK_SECONDS = 60  # how long SQLite waits for another writer
_CONNECT_SECONDS = 10
_TABLE_CREATION_SECONDS = 2


@cache
def load_database_libraries() -> None:
    """Optuna leaves that to its first storage, where it would add a third of a second."""
    RDBStorage("sqlite://").engine.dispose()


def open_storage(url: str | None, folder: Path) -> RDBStorage:
    """The database at `url` or, without one, the folder's own."""
    own_file = folder / STUDY_FILE
    try:
        if url:
            return _connect(make_url(url), is_new=False)
        is_new = not own_file.exists()
        if is_new:
            _create(own_file)
        return _connect(_sqlite_url(own_file), is_new)
    except ImportError as error:
        hint = "Install the driver that SQLAlchemy needs for it."
        if "postgres" in str(url):
            hint = install_hint("postgres")
        raise DropsweepError(f"There is no database driver for {url}. {hint}") from error
    except (*STORAGE_ERRORS, ValueError) as error:
        raise DropsweepError(
            f"Cannot open the study at {url or own_file}: {storage_cause(error)}"
        ) from error


def storage_cause(error: BaseException) -> str:
    """The driver's own words, on one line."""
    while error.__cause__:
        error = error.__cause__
    return " ".join(str(error).split())


def _sqlite_url(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))


def _create(path: Path) -> None:
    # A kill while Optuna creates its tables would leave a file that it refuses to open.
    with replacing(path) as scratch:
        RDBStorage(_sqlite_url(scratch).render_as_string()).engine.dispose()


def _connect(url: URL, is_new: bool) -> RDBStorage:
    options: dict[str, Any] = {"pool_pre_ping": True}  # a long trial may outlast an idle connection
    if url.get_backend_name() == "sqlite" and url.database:
        _set_journal_mode(Path(url.database))
        options = {"connect_args": {"timeout": _LOCK_SECONDS}}
    elif url.get_backend_name() == "postgresql":
        options["connect_args"] = {"connect_timeout": _CONNECT_SECONDS}

    address = url.render_as_string(hide_password=False)
    try:
        return RDBStorage(
            address, options, skip_compatibility_check=is_new, skip_table_creation=is_new
        )
    except (IntegrityError, ProgrammingError):
        # Another command is creating the tables too.
        time.sleep(_TABLE_CREATION_SECONDS)
        return RDBStorage(address, options)


def _set_journal_mode(database: Path) -> None:
    """With a write-ahead log, readers never block the writer.

    But it needs shared memory, which no network file system gives.
    """
    mode = "WAL" if _file_system_of(database) in _LOCAL_FILE_SYSTEMS else "DELETE"
    with closing(sqlite3.connect(database, timeout=_LOCK_SECONDS)) as connection:
        connection.execute(f"PRAGMA journal_mode={mode}")


def _file_system_of(path: Path) -> str | None:
    path = path.resolve()
    mounts = [
        each for each in psutil.disk_partitions(all=True) if path.is_relative_to(each.mountpoint)
    ]
    # Of two mounts at one place, the later hides the earlier.
    innermost = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return innermost.fstype if innermost else None
