"""The versions of what is published: adding one, reading those that stand, and withdrawing them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, fields
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from speechqueue.domain.publications import Contents, Publication, Published, PublishedFile
from speechqueue.domain.voices import Voice
from speechqueue.storage import voices
from speechqueue.storage.db.advisory import AdvisoryLock
from speechqueue.storage.db.database import AnyRow, Clock, Database
from speechqueue.storage.db.schema import publications
from speechqueue.storage.publishing import files

_LOCK = select(AdvisoryLock(0x73706565_63687170))
_COLUMNS = ("kind", "name", "plan", "model_digest")
_DETAILS = [f.name for f in fields(Contents) if f.name not in (*_COLUMNS, "files")]
_STANDS = publications.c.withdrawn_at.is_(None)
_STANDING_IDS = select(publications.c.id).where(_STANDS).order_by(publications.c.id)
_ONE_STANDS = _STANDING_IDS.where(publications.c.id == bindparam("id"))


def read(db: Database) -> Published:
    """Read what stands. Workers ask for every bundle, so rows are read only when the ids change."""
    with db.read() as connection:
        ids = tuple(connection.scalars(_STANDING_IDS))
    return _read_by_id(db, ids) if ids else Published()


@lru_cache(maxsize=4)
def _read_by_id(db: Database, ids: tuple[int, ...]) -> Published:
    with db.read() as connection:
        return _read(connection, publications.c.id.in_(ids))


def _read(connection: Connection, which: ColumnElement[bool]) -> Published:
    rows = connection.execute(select(publications).where(which).order_by(publications.c.id.desc()))
    return Published([_from_row(row) for row in rows])


def _from_row(row: AnyRow) -> Publication:
    return Publication(
        **{name: getattr(row, name) for name in ("id", "version", "published_at", *_COLUMNS)},
        **{name: row.details[name] for name in _DETAILS if name in row.details},
        files=tuple(PublishedFile(**file) for file in row.files),
    )


def stands(db: Database, id: int) -> bool:
    with db.read() as connection:
        return connection.scalar(_ONE_STANDS, {"id": id}) is not None


def add(db: Database, contents: Contents, voice: Voice | None = None) -> Publication | None:
    """Make it the newest version, unless that is the same. A model comes with its `voice`.

    Returns None if one of its files is not whole, as when a withdrawal has just freed it.
    """
    with db.write() as connection:
        connection.execute(_LOCK)
        published = _read(connection, _STANDS)
        versions = published.versions(contents.kind, contents.name, contents.plan)
        if versions and all(getattr(versions[0], k) == v for k, v in vars(contents).items()):
            return versions[0]
        if not files.are_whole(connection, _digests([contents])):
            return None
        same = [publications.c[name] == getattr(contents, name) for name in _COLUMNS[:3]]
        last = connection.scalar(select(func.max(publications.c.version)).where(*same))
        details = {name: getattr(contents, name) for name in _DETAILS}
        row: dict[str, Any] = {
            **{name: getattr(contents, name) for name in _COLUMNS},
            "version": (last or 0) + 1,
            "files": list(map(asdict, contents.files)),
            "details": details | {"voice": voice and asdict(voice)},
        }
        inserting = publications.insert().values(published_at=Clock()).returning(publications)
        added = _from_row(connection.execute(inserting, row).one())
        if voice:
            voices.store_offer(connection, voice)
        return added


def withdraw(
    db: Database, choose: Callable[[Published], Sequence[Publication]]
) -> list[Publication]:
    """Withdraw the versions chosen, and the plans that are left with no model. Free their files."""
    with db.write() as connection:
        connection.execute(_LOCK)
        before = _read(connection, _STANDS)
        chosen = choose(before)
        rest = [each for each in before.publications if each not in chosen]
        models = {(each.name, each.model_digest) for each in rest if each.kind == "model"}
        orphans = [p for p in rest if p.kind == "plan" and (p.name, p.model_digest) not in models]
        gone = [*chosen, *orphans]
        ending = publications.update().where(publications.c.id.in_([each.id for each in gone]))
        connection.execute(ending.values(withdrawn_at=Clock()))
        after = _read(connection, _STANDS)
        for name in {each.name for each in gone if each.kind == "model"}:
            for newest in after.versions("model", name)[:1]:
                its = select(publications.c.details).where(publications.c.id == newest.id)
                voices.store_offer(
                    connection, Voice(**connection.execute(its).scalar_one()["voice"])
                )
        files.free(connection, _digests(gone), _digests(after.publications))
    return gone


def _digests(published: Iterable[Contents]) -> set[str]:
    return {file.digest for each in published for file in each.files}
