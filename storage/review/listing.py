"""The segments that wait for a person: the suspect ones, and those that were taken again."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, case, func, select, tuple_

from speechqueue.domain.errors import InputError, no_such_job, no_such_segment
from speechqueue.domain.reports.review import SegmentReview, StoredTake
from speechqueue.storage.db.bulk import chunks
from speechqueue.storage.db.database import AnyRow, Database
from speechqueue.storage.db.schema import IN_REVIEW, batches, clips, jobs, segments
from speechqueue.storage.queue.batches import batch_id
from speechqueue.storage.reports.cursors import (
    PLACE_TYPES,
    Page,
    Place,
    bound,
    read_cursor,
    write_cursor,
)

_AS_STORED = ("text", "spoken", "state", "error", "start_seconds", "listen_score", "suspect")
_SEGMENTS = select(
    batches.c.name.label("batch"),
    jobs.c.name,
    *segments.c["position", "doubted_words", "doubted_places", "accepted_key", *_AS_STORED],
    *clips.c["key", "take"],
).select_from(segments.join(jobs).join(batches).outerjoin(clips))
_TIER = case((segments.c.chosen_take.is_(None), 1), else_=0)  # What a person works on is first.
_SCORE = func.coalesce(segments.c.listen_score, -1.0)
_RANK = (_TIER, _SCORE, jobs.c.batch_id)
_WORST_FIRST = (*_RANK, jobs.c.position, segments.c.position)
_PLACE = (
    *(_TIER.label("tier"), _SCORE.label("score"), jobs.c.position.label("job_position")),
    *jobs.c["batch_id", "id"],
)


class _Start(NamedTuple):
    """A page's first segment."""

    tier: int
    score: float
    segment: int
    """Its position in its job."""
    place: Place

    @property
    def rank(self) -> tuple[int, float, int]:
        return self.tier, self.score, self.place.batch


def list_segments(
    db: Database, batch: str | None, limit: int | None, offset: int
) -> list[SegmentReview]:
    """List those that were taken again and not yet accepted, and then the rest, worst first."""
    with db.read() as connection:
        return _read(connection, _waiting(connection, batch).limit(limit).offset(offset))


def page_segments(
    db: Database, batch: str | None, limit: int, offset: int, cursor: str | None
) -> Page[SegmentReview]:
    """List a page as `list_segments` does, in a way that no other segment's change can shift."""
    scope = "review", batch
    start = None
    if cursor:
        tier, score, segment, *place = read_cursor(scope, cursor, [int, float, int, *PLACE_TYPES])
        start = _Start(tier, score, segment, Place(*place))
    with db.snapshot() as connection:
        query = _waiting(connection, batch).add_columns(*_PLACE)
        if start:
            query = query.where(_is_from(connection, start))
        rows = connection.execute(query.limit(limit + 1).offset(offset)).all()
        reviews = _with_takes(connection, rows[:limit])
    if len(rows) <= limit:
        return Page(reviews, None)
    *values, later = _start_of_last(rows, start)
    return Page(reviews, write_cursor(scope, [*values, *later]))


def _waiting(connection: Connection, batch: str | None) -> Select[*tuple[Any, ...]]:
    its = [] if batch is None else [_is_of_batch(connection, batch)]
    return _SEGMENTS.where(IN_REVIEW, *its).order_by(*_WORST_FIRST)


def _is_of_batch(connection: Connection, batch: str) -> ColumnElement[bool]:
    """Match a batch's jobs. The sum has SQLite start from the few segments that are in review."""
    column = jobs.c.batch_id + 0 if connection.dialect.name == "sqlite" else jobs.c.batch_id
    return column == batch_id(connection, batch)


def _start_of_last(rows: Sequence[AnyRow], earlier: _Start | None) -> _Start:
    """Describe where the last of these rows stands. They were read from `earlier` on."""
    *before, row = rows
    rank = row.tier, row.score, row.batch_id
    listed = [each.id for each in before[::-1] if (each.tier, each.score, each.batch_id) == rank]
    if earlier and earlier.rank == rank:
        listed += earlier.place.jobs_before
    place = Place(row.batch_id, row.job_position, row.id, []).behind(listed)
    return _Start(row.tier, row.score, row.position, place)


def _is_from(connection: Connection, start: _Start) -> ColumnElement[bool]:
    rank = list(map(bound, start.rank))
    if (position := start.place.find_position(connection)) is None:
        return tuple_(*_RANK) >= tuple_(*rank)
    listed = tuple_(*_RANK, jobs.c.id) == tuple_(*rank, bound(start.place.job))
    listed &= segments.c.position < bound(start.segment)
    return (tuple_(*_RANK, jobs.c.position) >= tuple_(*rank, bound(position))) & ~listed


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
            query = query.join_from(segments, jobs).where(_is_of_batch(connection, batch))
        return connection.execute(query).scalar_one()


def _read(connection: Connection, query: Select[*tuple[Any, ...]]) -> list[SegmentReview]:
    return _with_takes(connection, connection.execute(query).all())


def _with_takes(connection: Connection, rows: Sequence[AnyRow]) -> list[SegmentReview]:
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
