"""Shrinking a SQLite file and its write-ahead log."""

import os
import shutil
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection

from speechqueue.domain.errors import DatabaseError, DiskFullError
from speechqueue.storage.db.database import Database
from speechqueue.storage.db.sqlite import rewriting_lock

_READERS_WAIT_SECONDS = 30
_LIVE_BYTES = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""


class SqliteFiles:
    def __init__(self, db: Database) -> None:
        self._db = db

    def size_bytes(self) -> int:
        with self._db.read() as connection:  # The log is there for as long as a connection is.
            path = _path(connection)
            return path.stat().st_size + Path(f"{path}-wal").stat().st_size

    def recycle_old_audio(self) -> None:
        """SQLite reuses freed pages by itself."""

    def shrink(self) -> None:
        """Rewrite the file. Writers wait for that, however long it takes, and readers go on."""
        with self._db.read() as connection:
            path = _path(connection)
        with rewriting_lock(path):
            self._require_room(path)
            try:
                with self._db.read() as connection:
                    connection.exec_driver_sql("VACUUM")
            except DatabaseError:
                with suppress(DatabaseError):  # Or the log would keep all the room that it took.
                    self._empty_log()
                raise
            self._empty_log()

    def _require_room(self, path: Path) -> None:
        """Refuse to fill a disk. VACUUM copies what is kept to a temporary file, then the log."""
        with self._db.read() as connection:
            live_bytes = connection.exec_driver_sql(_LIVE_BYTES).scalar_one()
        folders = path.parent, _temporary_folder()
        copies = Counter(folder.stat().st_dev for folder in folders)
        for folder in folders:
            needed, free = live_bytes * copies[folder.stat().st_dev], shutil.disk_usage(folder).free
            if free < needed:
                raise DiskFullError(
                    f"rewriting the database needs {needed / 2**20:,.1f} MiB free in {folder}, "
                    f"which has {free / 2**20:,.1f}; nothing is lost, so free some space, delete "
                    "old clips, or set SQLITE_TMPDIR to a folder on another disk"
                )

    def _empty_log(self) -> None:
        deadline = time.monotonic() + _READERS_WAIT_SECONDS
        with self._db.read() as connection:
            while connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                if time.monotonic() > deadline:
                    raise DatabaseError(
                        f"a long read, such as a backup, keeps the database at {self._db} from "
                        "shrinking; compact again when it has ended"
                    )
                time.sleep(0.25)  # Each try holds writers up.


def _path(connection: Connection) -> Path:
    """Return the file as SQLite names it, which is with links followed."""
    main = "SELECT file FROM pragma_database_list WHERE name = 'main'"
    return Path(connection.exec_driver_sql(main).scalar_one())


def _temporary_folder() -> Path:
    """Return where SQLite keeps temporary files, by its own order of choice."""
    choices = os.getenv("SQLITE_TMPDIR"), os.getenv("TMPDIR"), "/var/tmp", "/usr/tmp", "/tmp"
    folders = (Path(choice) for choice in choices if choice)
    return next((f for f in folders if f.is_dir() and os.access(f, os.W_OK | os.X_OK)), Path())
