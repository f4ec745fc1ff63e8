"""Brings a database to the current format. Alembic is imported only when there is work for it.

A new format is a module in `versions/`, the same change in `db/schema.py`, and `VERSION`.
tests/storage/samples/ holds databases that must survive.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, func, inspect, select, text

from speechqueue.domain.errors import DatabaseError, SchemaError

VERSION = "0007"

_ADVISORY_LOCK = 0x73706565_63687175  # Any number that other programs are unlikely to take.


def is_current(connection: Connection) -> bool:
    """Whether there is nothing to migrate."""
    return inspect(connection).has_table("alembic_version") and read_format(connection) == VERSION


def read_format(connection: Connection) -> str:
    """Read the database's format, and raise `SchemaError` if it is newer than this program's."""
    found: str = connection.scalar(text("SELECT version_num FROM alembic_version")) or ""
    if found > VERSION:
        raise SchemaError(
            f"the database has format {found}, but this speechqueue knows only up to {VERSION}; "
            "upgrade speechqueue on this host"
        )
    return found


@contextmanager
def allowing_rebuilds(connection: Connection) -> Iterator[None]:
    """Let SQLite's tables be rebuilt. It must go around the transaction, and not inside it.

    Alembic alters a table there by copying it and dropping the old one. With foreign keys on, that
    would delete every row that refers to it, and a view over it would stop the copy's renaming.
    """
    if connection.dialect.name != "sqlite":
        yield
        return
    connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
    connection.exec_driver_sql("PRAGMA legacy_alter_table = ON")
    try:
        yield
    finally:
        connection.exec_driver_sql("PRAGMA legacy_alter_table = OFF")
        connection.exec_driver_sql("PRAGMA foreign_keys = ON")


def upgrade(connection: Connection) -> None:
    """Migrate inside the caller's transaction, one process at a time."""
    from alembic import command
    from alembic.config import Config

    if connection.dialect.name == "postgresql":  # On SQLite the transaction is the lock.
        connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    orphans = _count_orphans(connection)
    command.upgrade(config, VERSION)
    if _count_orphans(connection) > orphans:
        raise DatabaseError("migrating the database would have lost rows, so it is left as it was")


def _count_orphans(connection: Connection) -> int:
    """Count the rows that refer to a missing one. Someone's own SQL may have left some before."""
    if connection.dialect.name != "sqlite":
        return 0
    count: int = connection.scalar(text("SELECT count(*) FROM pragma_foreign_key_check"))
    return count
