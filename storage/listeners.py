"""The languages that workers have offered a listener for. Like voices, they outlive the workers."""

from collections.abc import Iterable

from sqlalchemy import select

from speechqueue.domain.takes import DEFAULT_LISTENERS
from speechqueue.storage.db.bulk import upsert
from speechqueue.storage.db.database import Database
from speechqueue.storage.db.schema import listeners


def offer(db: Database, languages: Iterable[str]) -> None:
    if rows := [{"language": language} for language in sorted(languages)]:
        with db.write() as connection:
            upsert(connection, listeners, rows, update=())


def read_languages(db: Database) -> set[str]:
    with db.read() as connection:
        return {*DEFAULT_LISTENERS, *connection.scalars(select(listeners.c.language))}
