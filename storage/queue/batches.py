"""Finding a batch and its jobs, and what users do to them: cancel and retry."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, select

from speechqueue.domain.errors import no_such_batch, no_such_job
from speechqueue.domain.jobs import Book
from speechqueue.domain.states import OPEN
from speechqueue.storage.db.bulk import chunks
from speechqueue.storage.db.database import AnyRow, Database
from speechqueue.storage.db.schema import batches, books, dropped_jobs, jobs, lanes
from speechqueue.storage.queue import bindings, endings, states
from speechqueue.storage.queue.bindings import Models
from speechqueue.storage.receipts import Keep, keep_nothing

Names = Sequence[str] | None
"""Chosen jobs of a batch, or None for all."""


def batch_id(connection: Connection, batch: str) -> int:
    id: int | None = connection.scalar(states.BATCH_NAMED, states.spellings(batch))
    if id is None:
        raise no_such_batch(batch)
    return id


def stored_name(db: Database, batch: str) -> str:
    """Strip stray spaces from a batch's name, unless a batch has that very name."""
    if batch == batch.strip():
        return batch
    with db.read() as connection:
        stored = connection.scalar(select(batches.c.name).where(batches.c.name == batch))
    return str(stored or batch.strip())


def choose_jobs(connection: Connection, batch: str, id: int, names: Names) -> list[AnyRow]:
    """Read the key, name, state and lane of each chosen job. An unknown name is an error."""
    query = select(*jobs.c["id", "name", "state", "lane_id"]).where(jobs.c.batch_id == id)
    if names is None:
        return list(connection.execute(query))
    chosen: list[AnyRow] = []
    for chunk in chunks(dict.fromkeys(names)):
        rows = connection.execute(query.where(jobs.c.name.in_(chunk))).all()
        if unknown := set(chunk) - {row.name for row in rows}:
            raise no_such_job(batch, min(unknown))
        chosen += rows
    return chosen


def cancel(db: Database, batch: str, names: Names, keep: Keep = keep_nothing) -> int:
    with db.write() as connection:
        id, moment = states.lock_batch(connection, batch)
        chosen = choose_jobs(connection, batch, id, names)
        unfinished = [job.id for job in chosen if job.state in OPEN]
        states.cancel(connection, unfinished, moment)
        if unfinished:
            endings.notice(connection, id)
        keep(connection, len(unfinished))
    return len(unfinished)


def retry(
    db: Database, batch: str, names: Names, models: Mapping[str, Models], keep: Keep = keep_nothing
) -> tuple[int, int]:
    """Retry failed and cancelled jobs. Count them, and the others that a changed voice requeues."""
    with db.write() as connection:
        id, _ = states.lock_batch(connection, batch)
        chosen = choose_jobs(connection, batch, id, names)
        ended = [job for job in chosen if job.state in ("failed", "cancelled")]
        lane_ids = {job.lane_id for job in ended}
        own = select(*lanes.c["id", "voice", "clone_digest"]).where(lanes.c.batch_id == id)
        clones = {
            n.voice: n.clone_digest
            for n in connection.execute(own.order_by(lanes.c.id))
            if n.id in lane_ids
        }
        others = bindings.apply(connection, id, bindings.choose(connection, id, models, clones))
        states.reopen(connection, [job.id for job in ended])
        keep(connection, len(ended), others)
    return len(ended), others


def read_book(db: Database, batch: str) -> Book:
    with db.read() as connection:
        query = select(*books.c["title", "author", "cover"])
        row = connection.execute(
            query.where(books.c.batch_id == batch_id(connection, batch))
        ).first()
    return Book(*row or ())


def read_dropped(db: Database, batch: str) -> set[str]:
    """Read the ids that submissions have dropped from the batch, and not added again."""
    with db.read() as connection:
        its = dropped_jobs.c.batch_id == batch_id(connection, batch)
        return set(connection.scalars(select(dropped_jobs.c.name).where(its)))
