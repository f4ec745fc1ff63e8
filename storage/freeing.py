"""Freeing clips that no job uses, in short transactions, beside slots that may be reusing them.

A deletion that frees its audio lists its clips in `released_clips`, in its own transaction. Each
leaves that list only when it is freed or found in use, so a crash keeps no audio for ever. The
clips that a batch's jobs had before an edit, a retake or a retry are in `former_clips`, and are
released with it.
"""

from collections.abc import Collection, Iterator
from datetime import datetime

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Select,
    bindparam,
    exists,
    func,
    literal,
    literal_column,
    select,
    tuple_,
    union,
)

from speechqueue.storage.db.bulk import insert_missing
from speechqueue.storage.db.database import Database
from speechqueue.storage.db.schema import (
    UtcDateTime,
    clips,
    former_clips,
    jobs,
    released_clips,
    segments,
)

_FREED_PER_TRANSACTION = 500
_HAS_CLIP = (segments.c.job_id == jobs.c.id) & segments.c.clip_id.is_not(None)

ClipIds = Select[int]


def remember(connection: Connection, which: ColumnElement[bool]) -> None:
    """Note the clips of segments that are about to lose them. Hold their batches' locks alone."""
    theirs = select(jobs.c.batch_id, jobs.c.name, segments.c.clip_id).where(which, _HAS_CLIP)
    insert_missing(connection, former_clips, theirs)


def clips_of_batches(ids: Collection[int]) -> ClipIds:
    return _clips_of(among(jobs.c.batch_id, ids), among(former_clips.c.batch_id, ids))


def clips_of_jobs(ids: Collection[int]) -> ClipIds:
    chosen = among(jobs.c.id, ids)
    names = select(jobs.c.batch_id, jobs.c.name).where(chosen)
    return _clips_of(chosen, tuple_(former_clips.c.batch_id, former_clips.c.job).in_(names))


def _clips_of(of_job: ColumnElement[bool], of_former: ColumnElement[bool]) -> ClipIds:
    """Select the clips that some jobs have or once had, and the other takes of those."""
    own = (
        select(segments.c.clip_id).where(_HAS_CLIP, of_job),
        select(former_clips.c.clip_id).where(of_former),
    )
    used, other = clips.alias(), clips.alias()
    retaken = (
        select(used.c.key, used.c.take)
        .where(used.c.id.in_(union(*own)), _was_retaken(used))
        .distinct()
        .subquery()
    )
    return select(
        *union(*own, select(other.c.id).where(_is_other_take(other, retaken))).subquery().c
    )


def release(connection: Connection, batch_id: int, ids: ClipIds, sweep_at: datetime) -> None:
    """List clips to be freed, before their jobs are deleted. From `sweep_at`, any sweep does it."""
    rows = ids.add_columns(literal(batch_id), literal(sweep_at, UtcDateTime))
    columns = released_clips.c["clip_id", "batch_id", "sweep_at"]
    connection.execute(released_clips.insert().from_select(list(columns), rows))


def free_released(db: Database, which: ColumnElement[bool]) -> Iterator[int]:
    """Free those of the released clips that no job uses. Yield how many after each transaction."""
    after = 0
    while True:
        with db.write() as connection:
            some = select(*released_clips.c["id", "clip_id"]).order_by(released_clips.c.id)
            some = some.where(which, released_clips.c.id > after).limit(_FREED_PER_TRANSACTION)
            if not (rows := connection.execute(some.with_for_update(skip_locked=True)).all()):
                return
            ids, clip_ids = zip(*rows, strict=True)
            _, freed = _free_some(connection, clips.c.id.in_(clip_ids))
            # One that a slot holds stays listed, since the slot may not use it after all.
            is_held = exists().where(clips.c.id == released_clips.c.clip_id, ~is_in_use())
            settled = released_clips.delete().where(released_clips.c.id.in_(ids), ~is_held)
            connection.execute(settled)
        after = ids[-1]
        yield freed


def free_unused(db: Database, which: ColumnElement[bool]) -> Iterator[int]:
    """Free those of the clips that no job uses. Yield how many after each transaction."""
    after: int | None = 0
    while after is not None:
        with db.write() as connection:
            after, freed = _free_some(connection, which & (clips.c.id > after))
        yield freed


def _free_some(connection: Connection, which: ColumnElement[bool]) -> tuple[int | None, int]:
    """Free the first unused clips that no slot holds. Returns the last id tried, and how many."""
    unused = ~is_in_use()
    some = select(clips.c.id).where(which, unused).order_by(clips.c.id)
    locked = some.limit(_FREED_PER_TRANSACTION).with_for_update(skip_locked=True)
    if not (ids := connection.scalars(locked).all()):
        return None, 0
    # Asked again, now that they are locked: a worker may have just reused one.
    return ids[-1], connection.execute(clips.delete().where(clips.c.id.in_(ids), unused)).rowcount


def is_in_use(*of_segment: ColumnElement[bool]) -> ColumnElement[bool]:
    """Match a clip that a segment uses, or has as another take to go back to."""
    used = clips.alias()
    has_other_in_use = exists().where(
        _is_other_take(used, clips), segments.c.clip_id == used.c.id, *of_segment
    )
    is_used = exists().where(segments.c.clip_id == clips.c.id, *of_segment)
    return is_used | (_was_retaken(clips) & has_other_in_use)


def among(column: ColumnElement[int], keys: Collection[int]) -> ColumnElement[bool]:
    """Match keys that are written into the statement, as it may not take that many parameters."""
    return column.in_(bindparam(None, list(keys), column.type, literal_execute=True))


def _was_retaken(clip: FromClause) -> ColumnElement[bool]:
    """Match a clip whose key has several takes. It spares most clips a search through their key."""
    later = clips.alias()
    return exists().where(later.c.key == clip.c.key, later.c.take > literal_column("1"))


def _is_other_take(one: FromClause, other: FromClause) -> ColumnElement[bool]:
    differs = func.coalesce(one.c.take, 1) != func.coalesce(other.c.take, 1)
    return (one.c.key == other.c.key) & differs
