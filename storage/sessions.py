"""The browsers that are signed in to the monitor. Sessions expire by the database's clock."""

from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import exists, select

from speechqueue.storage.db.database import Clock, Database, now
from speechqueue.storage.db.schema import sessions


@dataclass(frozen=True)
class SessionStore:
    db: Database

    def begin(self, key: str, lifetime: timedelta) -> None:
        """Store a session, and delete those that have expired."""
        with self.db.write() as connection:
            moment = now(connection)
            connection.execute(sessions.delete().where(sessions.c.expires_at <= moment))
            connection.execute(sessions.insert().values(key=key, expires_at=moment + lifetime))

    def is_valid(self, key: str) -> bool:
        current = exists().where(sessions.c.key == key, sessions.c.expires_at > Clock())
        with self.db.read() as connection:
            return bool(connection.scalar(select(current)))

    def revoke(self, key: str) -> None:
        with self.db.write() as connection:
            connection.execute(sessions.delete().where(sessions.c.key == key))
