"""Connections to SQLite that wait for its locks in short steps.

SQLite's own wait is one call into C, during which Python handles no signal and can tell nobody.
"""

import sqlite3
import time
from collections.abc import Callable
from typing import Any, Self

STEP_SECONDS = 0.25
_BUSY_SECONDS = 150
"""Longer than the largest submission holds the write lock, and than a slot that froze with it."""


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
                in_time = time.monotonic() - started < _BUSY_SECONDS
                if not (is_busy and in_time) or self.connection.in_transaction:
                    raise
            time.sleep(0.001)  # SQLite refuses some statements at once.
            self.connection.on_wait(time.monotonic() - tried_at)
            tried_at = time.monotonic()


class SteppingConnection(sqlite3.Connection):
    """A connection that retries while SQLite is busy. Open it with a timeout of `STEP_SECONDS`."""

    on_wait: Callable[[float], None] = staticmethod(lambda seconds: None)
    """Gets the seconds of each step."""

    def cursor(self) -> sqlite3.Cursor:  # type: ignore[override]
        return super().cursor(_Cursor)

    def execute(self, *arguments: Any) -> sqlite3.Cursor:
        return self.cursor().execute(*arguments)
