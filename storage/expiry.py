"""The sweep, which deletes what has expired. Any number of servers and workers may run it at once.

A batch goes whole, in one transaction, so nobody exports a part of it. Its audio, which is the
bulk, follows in short ones. A sweep that is cut off anywhere leaves the rest to the next.
"""

import logging
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import ClassVar

from sqlalchemy import ColumnElement, Connection, Table, exists, func, select

from speechqueue.storage import freeing
from speechqueue.storage.db.bulk import chunks, upsert
from speechqueue.storage.db.database import Database, now
from speechqueue.storage.db.schema import batches, endings, events, jobs, released_clips, webhooks
from speechqueue.storage.queue import states
from speechqueue.storage.queue.deletions import delete_batch
from speechqueue.storage.queue.endings import is_open

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.05
"""Between a sweep's transactions, so that SQLite's other writers get their turn."""
_FORGOTTEN_AFTER = timedelta(days=7)
"""For an event that was never delivered, and the name of a webhook that no server has."""
_ROWS_PER_TRANSACTION = 200


@dataclass(frozen=True)
class Expiry:
    db: Database
    every_seconds: ClassVar[float] = 5
    """How often each server and worker asks whether a sweep is due."""

    def is_due(self) -> bool:
        """Tell whether a sweep would find anything. It reads a few index entries, with no lock."""
        with self.db.read() as connection:
            moment = now(connection)
            kinds = _has_expired(moment), _is_released(moment), *_outdated(moment).values()
            return any(connection.execute(select(*(exists().where(kind) for kind in kinds))).one())

    def sweep(self, pause: Callable[[float], bool | None] = time.sleep) -> None:
        """Delete expired batches, released clips and old events, until `pause` returns true."""
        for _ in _sweep_in_steps(self.db):
            if pause(_PAUSE_SECONDS):
                return

    def set_age(self, named: re.Pattern[str], age: timedelta | None) -> None:
        """Have each batch whose name fits expire that long after its last job ended, or never."""
        others = endings.c.expire_after_seconds.is_distinct_from(age and age.total_seconds())
        query = select(batches.c.id, batches.c.name).outerjoin(endings).where(others)
        with self.db.read() as connection:
            ids = [id for id, name in connection.execute(query) if named.fullmatch(name)]
        for some in chunks(ids, _ROWS_PER_TRANSACTION):
            with self.db.write() as connection:
                _set_age(connection, batches.c.id.in_(some), age)


def _sweep_in_steps(db: Database) -> Iterator[object]:
    """Sweep, and yield between transactions."""
    with db.read() as connection:
        moment = now(connection)
        expired = select(endings.c.batch_id).where(_has_expired(moment))
        ids = connection.scalars(expired.order_by(endings.c.expires_at)).all()
    for id in ids:
        _expire(db, id, moment)
        yield None
    yield from freeing.free_released(db, _is_released(moment))
    for table, outdated in _outdated(moment).items():
        yield from iter(partial(_delete_some, db, table, outdated), 0)


def _set_age(connection: Connection, which: ColumnElement[bool], age: timedelta | None) -> None:
    states.lock_batches(connection, which)
    last = select(func.max(jobs.c.finished_at)).where(jobs.c.batch_id == batches.c.id)
    ends = select(batches.c.id, func.coalesce(last.scalar_subquery(), batches.c.submitted_at))
    seconds = age and age.total_seconds()
    rows = [
        {
            "batch_id": id,
            "notify": [],
            "expire_after_seconds": seconds,
            "expires_at": age and end + age,
        }
        for id, end in connection.execute(ends.where(which))
    ]
    upsert(connection, endings, rows, update=["expire_after_seconds", "expires_at"])


def _expire(db: Database, batch_id: int, moment: datetime) -> None:
    """Delete the batch, unless it is busy, or has been reopened or deleted since it was found."""
    query = select(batches.c.name).join(endings).where(batches.c.id == batch_id)
    with db.write() as connection:
        if not states.try_lock_batch(connection, batch_id):
            return
        if (name := connection.scalar(query.where(_has_expired(moment)))) is None:
            return
        delete_batch(connection, batch_id, sweep_at=moment)
    log.info("batch %s has expired, and is deleted", name)


def _delete_some(db: Database, table: Table, which: ColumnElement[bool]) -> int:
    [key] = table.primary_key
    some = select(key).where(which).limit(_ROWS_PER_TRANSACTION).with_for_update(skip_locked=True)
    with db.write() as connection:
        keys = connection.scalars(some).all()
        return connection.execute(table.delete().where(key.in_(keys))).rowcount


def _has_expired(moment: datetime) -> ColumnElement[bool]:
    return (endings.c.expires_at <= moment) & ~is_open(endings.c.batch_id)


def _is_released(moment: datetime) -> ColumnElement[bool]:
    return released_clips.c.sweep_at <= moment


def _outdated(moment: datetime) -> dict[Table, ColumnElement[bool]]:
    cutoff = moment - _FORGOTTEN_AFTER
    return {events: events.c.made_at < cutoff, webhooks: webhooks.c.served_until < cutoff}
