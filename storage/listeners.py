"""The languages that workers have offered a listener for. Like voices, they outlive the workers."""

from collections.abc import Iterable

from sqlalchemy import select

from speechqueue.domain.takes import DEFAULT_LISTENERS
from speechqueue.storage.db.bulk import upsert
from speechqueue.storage.db.database import Database
from speechqueue.storage.db.schema import listeners, publications


def offer(db: Database, languages: Iterable[str]) -> None:
    if rows := [{"language": language} for language in sorted(languages)]:
        with db.write() as connection:
            upsert(connection, listeners, rows, update=())


def read_languages(db: Database) -> set[str]:
    """Read those, and the languages that have a default listener or a published one."""
    published = select(publications.c.name).where(
        publications.c.kind == "listener", publications.c.withdrawn_at.is_(None)
    )
    with db.read() as connection:
        offered = connection.scalars(select(listeners.c.language).union(published))
        return {*DEFAULT_LISTENERS, *offered}
