"""Connections to SQLite that wait for its locks in short steps.

SQLite's own wait is one call into C, during which Python handles no signal and can tell nobody.
"""

import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from filelock import BaseFileLock

STEP_SECONDS = 0.25
_BUSY_SECONDS = 150
"""Longer than the largest submission holds the write lock, and than a slot that froze with it."""


def rewriting_lock(path: Path) -> "BaseFileLock":
    """Return the lock of whoever reworks the whole file. Others wait for that without limit."""
    from filelock import FileLock

    return FileLock(f"{path.resolve()}.lock")


def _is_being_rewritten(path: Path) -> bool:
    try:
        with rewriting_lock(path).acquire(blocking=False):
            return False
    except OSError as error:  # One who may not open the lock waits only as long as usual.
        return isinstance(error, TimeoutError)


class _Cursor(sqlite3.Cursor):
    connection: "SteppingConnection"

    def execute(self, *arguments: Any) -> Self:
        started = tried_at = time.monotonic()
        while True:
            try:
                return super().execute(*arguments)
            except sqlite3.OperationalError as error:
                # A transaction has its lock from the start, so only a statement outside one waits.
                is_busy = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
                if not is_busy or self.connection.in_transaction:
                    raise
                if time.monotonic() - started >= _BUSY_SECONDS:
                    if not _is_being_rewritten(self.connection.path):
                        raise
                    started = time.monotonic()
            time.sleep(0.001)  # SQLite refuses some statements at once.
            self.connection.on_wait(time.monotonic() - tried_at)
            tried_at = time.monotonic()


class SteppingConnection(sqlite3.Connection):
    """A connection that retries while SQLite is busy. Open it with a timeout of `STEP_SECONDS`."""

    path: Path
    on_wait: Callable[[float], None] = staticmethod(lambda seconds: None)
    """Gets the seconds of each step."""

    def cursor(self) -> sqlite3.Cursor:  # type: ignore[override]
        return super().cursor(_Cursor)

    def execute(self, *arguments: Any) -> sqlite3.Cursor:
        return self.cursor().execute(*arguments)
