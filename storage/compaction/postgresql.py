"""Shrinking the files of a PostgreSQL database's tables."""

import logging

from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from speechqueue.domain.errors import DatabaseError, DiskFullError
from speechqueue.domain.wording import first_few
from speechqueue.storage.db.database import Database

log = logging.getLogger(__name__)

REWRITTEN = ("texts", "frames", "clips", "file_chunks", "clip_audio")
"""The tables that hold nearly all the bytes. Nothing can use one while it is rewritten."""
_VACUUMED = ("jobs", "segments")
"""A claim reads these once its lease has begun, so one that waited for them would lose it."""

_LOCK_WAIT_SECONDS = 10
"""Workers queue up behind a rewrite that waits for its table, so it does not wait long."""
_LOCK_NOT_AVAILABLE = "55P03"
_NOT_OWNED = text("""
    SELECT relname, pg_get_userbyid(relowner) AS owner FROM pg_class, pg_database
    WHERE pg_class.oid = ANY(CAST(:tables AS regclass[])) AND datname = current_database()
      AND NOT pg_has_role(relowner, 'USAGE') AND NOT pg_has_role(datdba, 'USAGE')
    ORDER BY relname
""")


class PostgresqlFiles:
    def __init__(self, db: Database) -> None:
        """Refuse a role that may not vacuum the tables, which PostgreSQL would only skip."""
        self._db = db
        with db.read() as connection:
            others = connection.execute(_NOT_OWNED, {"tables": [*REWRITTEN, *_VACUUMED]}).all()
        if others:
            raise DatabaseError(
                f"only the tables' owner can compact the database at {db}; connect as "
                f"{others[0].owner!r}, who owns {first_few([row.relname for row in others], 3)}"
            )

    def size_bytes(self) -> int:
        with self._db.read() as connection:
            return int(connection.scalar(text("SELECT pg_database_size(current_database())")))

    def recycle_old_audio(self) -> None:
        """Let the next compressed clips take the room of replaced ones, not grow the table."""
        with self._db.read() as connection:
            connection.exec_driver_sql("VACUUM clip_audio")

    def shrink(self) -> None:
        for table in REWRITTEN:
            log.info("rewriting table %s", table)
            try:
                self._rewrite(table)
            except DiskFullError as error:
                raise DiskFullError(
                    f"the disk of the database at {self._db} has no room for a copy of table "
                    f"{table}; nothing is lost, so free some space or delete old clips"
                ) from error
        with self._db.read() as connection:
            connection.exec_driver_sql(f"VACUUM {', '.join(_VACUUMED)}")

    def _rewrite(self, table: str) -> None:
        with self._db.read() as connection:
            connection.detach()  # So that the timeout ends with it, and reaches no other query.
            connection.exec_driver_sql(f"SET lock_timeout = {_LOCK_WAIT_SECONDS * 1000:.0f}")
            try:
                connection.exec_driver_sql(f"VACUUM FULL {table}")
            except DBAPIError as error:
                if getattr(error.orig, "sqlstate", None) != _LOCK_NOT_AVAILABLE:
                    raise
                raise DatabaseError(
                    f"a long transaction, such as a backup, is using table {table} of the "
                    f"database at {self._db}; compact again when it has ended"
                ) from error
