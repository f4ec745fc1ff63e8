"""The segments that wait for a person: the suspect ones, and those that were taken again."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Select, func, select

from speechqueue.domain.errors import InputError, no_such_job, no_such_segment
from speechqueue.domain.reports.review import SegmentReview, StoredTake
from speechqueue.storage.db.bulk import chunks
from speechqueue.storage.db.database import AnyRow, Database
from speechqueue.storage.db.schema import IN_REVIEW, batches, clips, jobs, segments
from speechqueue.storage.queue.batches import batch_id

_AS_STORED = ("text", "spoken", "state", "error", "start_seconds", "listen_score", "suspect")
_SEGMENTS = select(
    batches.c.name.label("batch"),
    jobs.c.name,
    *segments.c["position", "doubted_words", "doubted_places", "accepted_key", *_AS_STORED],
    *clips.c["key", "take"],
).select_from(segments.join(jobs).join(batches).outerjoin(clips))
_WORST_FIRST = (
    segments.c.chosen_take.is_(None),  # What a person is working on stays in sight.
    segments.c.listen_score.nulls_first(),
    *jobs.c["batch_id", "position"],
    segments.c.position,
)


def list_segments(
    db: Database, batch: str | None, limit: int | None, offset: int
) -> list[SegmentReview]:
    """List those that were taken again and not yet accepted, and then the rest, worst first."""
    with db.read() as connection:
        query = _SEGMENTS.where(IN_REVIEW).order_by(*_WORST_FIRST).limit(limit).offset(offset)
        if batch is not None:
            query = query.where(jobs.c.batch_id == batch_id(connection, batch))
        return _read(connection, query)


def read_segment(db: Database, batch: str, name: str, number: int | None) -> SegmentReview:
    """Read a segment by its number, which a job of only one does not need."""
    with db.read() as connection:
        this = (jobs.c.batch_id == batch_id(connection, batch)) & (jobs.c.name == name)
        if (count := connection.scalar(select(jobs.c.segments).where(this))) is None:
            raise no_such_job(batch, name)
        if number is None and count > 1:
            raise InputError(f"job {name!r} has {count} segments; say which one is meant")
        number = 1 if number is None else number
        its = _SEGMENTS.where(this, segments.c.position == number - 1)
        if not (found := 1 <= number <= count and _read(connection, its)):
            raise no_such_segment(name, count)
    return found[0]


def count_suspects(db: Database, batch: str | None) -> int:
    with db.read() as connection:
        query = select(func.count()).where(IN_REVIEW, segments.c.suspect.is_not(None))
        if batch is not None:
            its = jobs.c.batch_id == batch_id(connection, batch)
            query = query.join_from(segments, jobs).where(its)
        return connection.execute(query).scalar_one()


def _read(connection: Connection, query: Select[*tuple[Any, ...]]) -> list[SegmentReview]:
    rows = connection.execute(query).all()
    takes: dict[str, dict[int, StoredTake]] = defaultdict(dict)
    sound = select(*clips.c["key", "take", "word_scores"]).where(clips.c.fault.is_(None))
    for keys in chunks({row.key for row in rows if row.key}):
        newest_last = sound.where(clips.c.key.in_(keys)).order_by(clips.c.id)
        for key, take, scores in connection.execute(newest_last):
            takes[key][take or 1] = StoredTake(take or 1, min(scores) if scores else None)
    return [_review(row, [take for _, take in sorted(takes[row.key].items())]) for row in rows]


def _review(row: AnyRow, takes: Sequence[StoredTake]) -> SegmentReview:
    return SegmentReview(
        batch=row.batch,
        id=row.name,
        segment=row.position + 1,
        take=row.key and (row.take or 1),
        doubted_words=row.doubted_words or [],
        doubted_places=row.doubted_places or [],
        accepted=row.key is not None and row.key == row.accepted_key,
        stored_takes=takes,
        **{name: getattr(row, name) for name in _AS_STORED},
    )
