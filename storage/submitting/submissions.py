"""Queueing a checked submission, whole or not at all."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, func, select

from speechqueue.domain.errors import NotFoundError
from speechqueue.domain.job_ids import Numbering, name_key, text_digest
from speechqueue.domain.jobs import Book, Draft, Job, LaneKey
from speechqueue.storage.db import segment_rows
from speechqueue.storage.db.bulk import chunks, insert_rows, update_rows, upsert
from speechqueue.storage.db.database import AnyRow, Clock, Database
from speechqueue.storage.db.schema import (
    batches,
    books,
    dropped_jobs,
    jobs,
    lanes,
    lexicons,
    segments,
    texts,
)
from speechqueue.storage.queue import bindings, endings, states
from speechqueue.storage.queue.bindings import Models
from speechqueue.storage.receipts import Keep, keep_nothing
from speechqueue.storage.review import choices
from speechqueue.storage.submitting.positions import find_positions
from speechqueue.storage.submitting.revisions import PLACE, Revision, revise

_ANALYZE_FROM_SEGMENTS = 2000

JobPlace = dict[str, Any]


class NameTakenError(Exception):
    """The batch had to be a new one, but its name is taken."""


@contextmanager
def preview(db: Database, batch: str, draft: Draft, **how: bool) -> Iterator[Revision]:
    """Yield what `submit` would do now, if no model has changed. Nothing is locked or written."""
    with db.read() as connection:
        endings.check(connection, draft.ending)
        batch_id = connection.scalar(select(batches.c.id).where(batches.c.name == batch))
        yield revise(connection, batch_id, draft, {}, **how)


def submit(
    db: Database,
    batch: str,
    draft: Draft,
    models: Mapping[str, Models],
    check: Callable[[Revision], None] = lambda _: None,
    *,
    must_be_new: bool = False,
    add: bool = False,
    replace: bool = False,
    keep: Keep = keep_nothing,
) -> tuple[Revision, int]:
    """Revise a batch, made if need be. `check` runs under its lock, and may raise to refuse.

    Also count the kept jobs that are rendered again, because their voice has changed.
    """
    with db.write() as connection:
        endings.check(connection, draft.ending)
        batch_id, now = _open_batch(connection, batch, must_be_new)
        revision = revise(connection, batch_id, draft, models, add=add, replace=replace)
        check(revision)
        _store_metadata(connection, batch_id, draft, replace)
        _record_dropped(connection, batch_id, revision)
        reopened = _store_jobs(connection, batch_id, revision, now)
        endings.store(connection, batch_id, draft.ending)
        # One that changes nothing ends the batch anew, since its sender waits to hear of that.
        endings.notice(connection, batch_id)
        keep(connection, revision, reopened)
    return revision, reopened


def _open_batch(connection: Connection, name: str, must_be_new: bool) -> tuple[int, datetime]:
    try:
        batch_id, now = states.lock_batch(connection, name)
    except NotFoundError:
        row = {"name": name, "submitted_at": connection.scalar(select(Clock()))}
        upsert(connection, batches, [row], update=())
        batch_id, now = states.lock_batch(connection, name)
    if must_be_new and connection.scalar(select(lanes.c.id).where(lanes.c.batch_id == batch_id)):
        raise NameTakenError(name)
    return batch_id, now


def _store_metadata(connection: Connection, batch_id: int, draft: Draft, replace: bool) -> None:
    for table in (books, lexicons) if replace else ():
        connection.execute(table.delete().where(table.c.batch_id == batch_id))
    if draft.book != Book():
        upsert(connection, books, [{"batch_id": batch_id, **vars(draft.book)}], vars(draft.book))
    if lexicon := draft.lexicon:
        row = {"batch_id": batch_id, "digest": lexicon.digest, "entries": lexicon.entries}
        upsert(connection, lexicons, [row], update=())


def _record_dropped(connection: Connection, batch_id: int, revision: Revision) -> None:
    in_batch = dropped_jobs.c.batch_id == batch_id
    if connection.scalar(select(dropped_jobs.c.name).where(in_batch).limit(1)):
        for names in chunks(job.name for job in revision.jobs):
            connection.execute(
                dropped_jobs.delete().where(in_batch, dropped_jobs.c.name.in_(names))
            )
    rows = ({"batch_id": batch_id, "name": name} for name in revision.dropped)
    insert_rows(connection, dropped_jobs, rows)


def _store_jobs(connection: Connection, batch_id: int, revision: Revision, now: datetime) -> int:
    """Store the revision's jobs, and return how many kept jobs are queued again."""
    known, same = revision.known, revision.unchanged
    outdated = [row.id for name, row in known.items() if name not in same]
    states.delete(connection, [*outdated, *revision.dropped.values()])
    lane_ids = _open_lanes(connection, batch_id, {job.lane for job in revision.jobs})
    places = {
        job.name: _place(job, known.get(job.name), lane_ids[job.lane], position)
        for job, position in zip(
            revision.jobs, find_positions(connection, batch_id, revision), strict=True
        )
    }
    _move(connection, [(known[name], places[name]) for name in same])
    reopened = bindings.apply(connection, batch_id, revision.bindings)
    fresh = [job for job in revision.jobs if job.name not in same]
    _insert(connection, batch_id, fresh, places, now)
    _refresh_statistics(connection, fresh)
    return reopened


def _open_lanes(connection: Connection, batch_id: int, keys: set[LaneKey]) -> dict[LaneKey, int]:
    def existing() -> dict[LaneKey, int]:
        query = select(lanes.c.id, *lanes.c[LaneKey._fields]).where(lanes.c.batch_id == batch_id)
        return {LaneKey(*key): id for id, *key in connection.execute(query.order_by(lanes.c.id))}

    missing = sorted(keys - existing().keys(), key=repr)
    insert_rows(connection, lanes, ({"batch_id": batch_id, **key._asdict()} for key in missing))
    return existing()


def _place(job: Job, known: AnyRow | None, lane_id: int, position: int) -> JobPlace:
    numbering = job.numbering
    if numbering is None and known is not None and known.series:  # It is corrected by its id.
        numbering = Numbering(known.series, known.number, known.text_digest is not None)
    return {
        "lane_id": lane_id,
        "position": position,
        "title": job.title,
        "extra": job.extra,
        "series": numbering and numbering.stored_series,
        "number": numbering and numbering.number,
        "text_digest": text_digest(job.text) if numbering and numbering.by_text else None,
        "text_options": job.text_options,
        "speed": job.speed,
        "language": job.language,
        "instructions": job.instructions,
    }


def _move(connection: Connection, kept: Sequence[tuple[AnyRow, JobPlace]]) -> None:
    changed_lane = [row.id for row, place in kept if row.lane_id != place["lane_id"]]
    lane_of_job = select(jobs.c.lane_id).where(jobs.c.id == segments.c.job_id).scalar_subquery()
    with states.recounting(connection, changed_lane):
        update_rows(
            connection,
            jobs,
            {row.id: to for row, to in kept if any(getattr(row, k) != to[k] for k in PLACE)},
        )
        for ids in chunks(changed_lane):
            # A lease covers one lane, so what is running in the old one goes back to the queue.
            theirs = segments.update().where(segments.c.job_id.in_(ids))
            connection.execute(theirs.values(lane_id=lane_of_job))
            connection.execute(
                theirs.where(segments.c.state == "running").values(
                    state="queued", token=None, attempts=segments.c.attempts - 1
                )
            )
            connection.execute(
                jobs.update()
                .where(jobs.c.id.in_(ids), jobs.c.state == "running")
                .values(state="queued")
            )


def _insert(
    connection: Connection,
    batch_id: int,
    new: Sequence[Job],
    places: Mapping[str, JobPlace],
    now: datetime,
) -> None:
    newest = connection.scalar(select(func.max(jobs.c.id))) or 0
    settings_of = cache(attrgetter("settings"))  # Most jobs share their options.
    job_rows = (
        {
            "batch_id": batch_id,
            "name": job.name,
            "name_key": name_key(job.name),
            "request_digest": job.request_digest,
            "seed": job.options.seed,
            "settings": settings_of(job.options),
            "speaker": job.options.speaker,
            "text_warnings": job.warnings,
            "segments": len(job.segments),
            "state": "queued",
            "submitted_at": now,
            **places[job.name],
        }
        for job in new
    )
    insert_rows(connection, jobs, job_rows)
    # The batch is not in the query, or a planner might walk all of its jobs to find the new ones.
    inserted = select(*jobs.c["batch_id", "name", "id"]).where(jobs.c.id > newest)
    ids = {name: id for owner, name, id in connection.execute(inserted) if owner == batch_id}
    chosen = choices.inherit(connection, batch_id, new)

    def new_segments() -> Iterator[dict[str, Any]]:
        for job in new:
            for position, segment in enumerate(job.segments):
                yield {
                    "job_id": ids[job.name],
                    "lane_id": places[job.name]["lane_id"],
                    "position": position,
                    "state": "queued",
                    **segment_rows.to_row(segment),
                    **segment_rows.choice_columns(chosen.get((job.name, position))),
                }

    insert_rows(connection, texts, ({"job_id": ids[job.name], "text": job.text} for job in new))
    insert_rows(connection, segments, new_segments())
    states.count_queued(connection, [(places[j.name]["lane_id"], len(j.segments)) for j in new])


def _refresh_statistics(connection: Connection, new: Sequence[Job]) -> None:
    # Until autovacuum comes round, PostgreSQL would plan each claim as if the lane were empty.
    large = sum(len(job.segments) for job in new) >= _ANALYZE_FROM_SEGMENTS
    if large and connection.dialect.name == "postgresql":
        connection.exec_driver_sql("ANALYZE (SKIP_LOCKED) jobs, segments")
