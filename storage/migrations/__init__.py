"""Brings a database to the current format. Alembic is imported only when there is work for it.

A new format is a module in `versions/`, the same change in `schema`, and `VERSION`. On SQLite,
foreign keys are on here too, so Alembic's way of altering a table (copy it, drop the old one) would
delete every row that refers to it. tests/storage/samples/ holds databases that must survive.
"""

from pathlib import Path

from sqlalchemy import Connection, func, inspect, select, text

from speechqueue.storage.errors import SchemaError

VERSION = "0001"

_ADVISORY_LOCK = 0x73706565_63687175  # Any number that other programs are unlikely to take.


def is_current(connection: Connection) -> bool:
    """Whether there is nothing to migrate."""
    return inspect(connection).has_table("alembic_version") and read_format(connection) == VERSION


def read_format(connection: Connection) -> str:
    """A format newer than this program is a `SchemaError`."""
    found: str = connection.scalar(text("SELECT version_num FROM alembic_version")) or ""
    if found > VERSION:
        raise SchemaError(
            f"the database has format {found}, but this speechqueue knows only up to {VERSION}; "
            "upgrade speechqueue on this host"
        )
    return found


def upgrade(connection: Connection) -> None:
    """Migrate inside the caller's transaction, one process at a time."""
    from alembic import command
    from alembic.config import Config

    if connection.dialect.name == "postgresql":  # On SQLite the transaction is the lock.
        connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, VERSION)
