"""Sweeping what has expired, in a thread of its own, so that no heartbeat waits for it."""

import logging
import threading
import time
from contextlib import closing

from speechqueue.domain.errors import DatabaseError
from speechqueue.storage.db.database import Database
from speechqueue.storage.expiry import Expiry

log = logging.getLogger(__name__)


class Sweeper:
    """Sweeps through `db`, which is its own, and is connected only while there is work."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._using_database = threading.Lock()
        self._thread: threading.Thread | None = None
        self._look_at = 0.0
        self._last_error: str | None = None

    @property
    def is_sweeping(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def look(self, db: Database) -> None:
        """Now and then ask `db` whether anything has expired, and if so start a sweep."""
        if time.monotonic() >= self._look_at and not self.is_sweeping:
            self._look_at = time.monotonic() + Expiry.every_seconds
            if Expiry(db).is_due():
                self._thread = threading.Thread(target=self._sweep, daemon=True)
                self._thread.start()

    def suspend(self) -> None:
        """Wait for the transaction in hand, and disconnect until `resume`, as a fork requires."""
        self._using_database.acquire()
        self._db.close()

    def resume(self) -> None:
        self._using_database.release()

    def _sweep(self) -> None:
        try:
            with self._using_database, closing(self._db):
                Expiry(self._db).sweep(self._pause)
            self._last_error = None
        except DatabaseError as error:
            if str(error) != self._last_error:
                log.warning("what has expired stays for now: %s", error)
            self._last_error = str(error)

    def _pause(self, seconds: float) -> None:
        self._using_database.release()
        time.sleep(seconds)
        self._using_database.acquire()
