"""The browsers that are signed in to the monitor. Sessions expire by the database's clock."""

from datetime import timedelta

from sqlalchemy import exists, select

from speechqueue.storage.db.database import Clock, Database, now
from speechqueue.storage.db.schema import sessions


def begin(db: Database, key: str, lifetime: timedelta) -> None:
    """Store a session, and delete those that have expired."""
    with db.write() as connection:
        moment = now(connection)
        connection.execute(sessions.delete().where(sessions.c.expires_at <= moment))
        connection.execute(sessions.insert().values(key=key, expires_at=moment + lifetime))


def is_valid(db: Database, key: str) -> bool:
    current = exists().where(sessions.c.key == key, sessions.c.expires_at > Clock())
    with db.read() as connection:
        return bool(connection.scalar(select(current)))


def revoke(db: Database, key: str) -> None:
    with db.write() as connection:
        connection.execute(sessions.delete().where(sessions.c.key == key))
