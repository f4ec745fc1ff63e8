"""A batch's lock, and the state transitions of whole jobs, which their lanes count.

Every change to a batch first takes its lock. The transitions here need it alone, so they interleave
with nothing. Slots share it, as settling.py explains. docs/architecture.md draws the states.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, bindparam, case, exists, func, select

from speechqueue.domain.errors import no_such_batch
from speechqueue.domain.states import OPEN, STATES, State
from speechqueue.storage import freeing
from speechqueue.storage.db.advisory import AdvisoryLock, TryAdvisoryLock
from speechqueue.storage.db.bulk import chunks, update_rows
from speechqueue.storage.db.database import Clock
from speechqueue.storage.db.schema import (
    JOB_PROGRESS,
    SEGMENT_PROGRESS,
    batches,
    jobs,
    lanes,
    segments,
)

JOB_FAILURES = "job_failures"
# A name that was typed with a stray space finds its batch, unless one has that very name.
BATCH_NAMED = (
    select(batches.c.id)
    .where(batches.c.name.in_([bindparam("name"), bindparam("stripped")]))
    .order_by(func.length(batches.c.name).desc())
    .limit(1)
)


def spellings(name: str) -> dict[str, str]:
    """Return the parameters of `BATCH_NAMED`: the name as typed, and stripped."""
    return {"name": name, "stripped": name.strip()}


_FIRST_LOCK_KEY = 0x73706565_63680000
_LOCK_KEYS = 1024
"""Batches whose ids differ by this have one lock, since PostgreSQL has room for a few thousand."""


def _lock_key(batch_id: ColumnElement[int]) -> ColumnElement[int]:
    return batch_id % _LOCK_KEYS + _FIRST_LOCK_KEY


_LOCK_BY_NAME = select(batches.c.id, AdvisoryLock(_lock_key(batches.c.id))).where(
    batches.c.id == BATCH_NAMED.correlate(None).scalar_subquery()
)
_THIS_LANE = lanes.c.id == bindparam("lane")
_LOCK_BY_LANE = select(lanes.c.batch_id, AdvisoryLock(_lock_key(lanes.c.batch_id))).where(
    _THIS_LANE
)
# In a subquery, so that the clock is read after the wait.
_SHARE_BY_LANE = select(Clock()).select_from(
    select(AdvisoryLock(_lock_key(lanes.c.batch_id), shared=True)).where(_THIS_LANE).subquery()
)
_NOW_IF_KEPT = select(Clock()).where(batches.c.id == bindparam("batch"))


def lock_batch(connection: Connection, name: str) -> tuple[int, datetime]:
    """Wait to hold the batch's lock alone. Returns its id and the time."""
    id = connection.scalar(_LOCK_BY_NAME, spellings(name))
    if id is None or (now := connection.scalar(_NOW_IF_KEPT, {"batch": id})) is None:
        raise no_such_batch(name)
    return id, now


def lock_batches(connection: Connection, which: ColumnElement[bool]) -> None:
    """Wait to hold alone the lock of each batch that matches. They go in order, to not deadlock."""
    keys = select(_lock_key(batches.c.id).label("key")).where(which).distinct().subquery()
    connection.execute(select(AdvisoryLock(keys.c.key)).order_by(keys.c.key))


def try_lock_batch(connection: Connection, batch_id: int) -> bool:
    """Take the batch's lock alone if nobody holds it, and tell whether that was so."""
    lock = TryAdvisoryLock(_lock_key(batches.c.id))
    return bool(connection.scalar(select(lock).where(batches.c.id == batch_id)))


def lock_lane(connection: Connection, lane_id: int) -> datetime | None:
    """Wait to hold the lock of the lane's batch alone. Returns the time, or None if it is gone."""
    id = connection.scalar(_LOCK_BY_LANE, {"lane": lane_id})
    return connection.scalar(_NOW_IF_KEPT, {"batch": id})


def share_lane(connection: Connection, lane_id: int) -> datetime | None:
    """Like `lock_lane`, but beside other slots. A batch that goes meanwhile only looks empty."""
    return connection.scalar(_SHARE_BY_LANE, {"lane": lane_id})


def _has_segment(state: State) -> ColumnElement[bool]:
    return exists().where(segments.c.job_id == jobs.c.id, segments.c.state == state)


DUE_STATE = case(*((_has_segment(s), s) for s in ("failed", "running", "queued")), else_="done")
"""The state that a job's segments give it, unless it is cancelled."""

_FRESH = {"state": "queued", "attempts": 0}
_FRESH_SEGMENT = dict.fromkeys(SEGMENT_PROGRESS) | _FRESH
_FRESH_JOB = {n: None for n in JOB_PROGRESS if jobs.c[n].nullable} | _FRESH | {"segments_reused": 0}

Tallies = defaultdict[int, Counter[str]]
"""By lane, and then by the lane's column."""

_TALLIES = (*STATES, "segments", "segments_left", "pace_segments")
_LEFT = select(func.count()).where(segments.c.job_id == jobs.c.id, segments.c.state.in_(OPEN))
_TALLY = (
    select(jobs.c.lane_id, jobs.c.state, func.count(), func.sum(jobs.c.segments))
    .add_columns(func.sum(_LEFT.scalar_subquery()))
    .where(jobs.c.id.in_(bindparam("ids", expanding=True)))
    .group_by(jobs.c.lane_id, jobs.c.state)
)
_ADD_TO_TALLIES = (
    lanes.update()
    .where(_THIS_LANE)
    .values({name: lanes.c[name] + bindparam(f"more_{name}") for name in _TALLIES})
)
_ADD_AND_READ = _ADD_TO_TALLIES.returning(lanes.c.batch_id, lanes.c.segments_left)


def cancel(connection: Connection, job_ids: Sequence[int], now: datetime) -> None:
    """Cancel jobs that are open."""
    with recounting(connection, job_ids):
        for chunk in chunks(job_ids):
            cancel_segments(connection, chunk)
            ending = jobs.update().where(jobs.c.id.in_(chunk))
            connection.execute(ending.values(state="cancelled", finished_at=now))


def reopen(connection: Connection, job_ids: Sequence[int]) -> None:
    """Queue jobs afresh, with no pin.

    Their finished segments are queued too, since the next worker may have other engines; one with
    the same finds their clips and renders nothing twice.
    """
    with recounting(connection, job_ids):
        for chunk in chunks(job_ids):
            freeing.remember(connection, segments.c.job_id.in_(chunk))
            theirs = segments.update().where(segments.c.job_id.in_(chunk))
            connection.execute(theirs, _FRESH_SEGMENT)
            connection.execute(jobs.update().where(jobs.c.id.in_(chunk)), _FRESH_JOB)


def requeue_segment(connection: Connection, job_id: int, segment_id: int) -> None:
    """Queue one segment of an open or done job. The rest keep their clips, and the job its pin."""
    with recounting(connection, [job_id]):
        freeing.remember(connection, segments.c.id == segment_id)
        fresh = {name: value for name, value in _FRESH_SEGMENT.items() if name != "takes"}
        update_rows(connection, segments, {segment_id: fresh})
        its = segments.update().where(segments.c.job_id == job_id)
        connection.execute(its.values(start_seconds=None))
        state = connection.scalar(select(DUE_STATE).where(jobs.c.id == job_id))
        rolled_up = JOB_PROGRESS[JOB_PROGRESS.index("finished_at") :]
        blank = {name: _FRESH_JOB[name] for name in rolled_up}
        update_rows(connection, jobs, {job_id: blank | {"state": state}})


def delete(connection: Connection, job_ids: Sequence[int]) -> None:
    with recounting(connection, job_ids):
        for chunk in chunks(job_ids):
            freeing.remember(connection, segments.c.job_id.in_(chunk))
            connection.execute(jobs.delete().where(jobs.c.id.in_(chunk)))


@contextmanager
def recounting(connection: Connection, job_ids: Sequence[int]) -> Iterator[None]:
    """Update the lanes' counts by whatever the block does to these jobs. No other job is read."""
    before = _tally(connection, job_ids)
    yield
    more = _tally(connection, job_ids)
    for lane_id, tallies in before.items():
        more[lane_id].subtract(tallies)
    add_to_lanes(connection, more)


def count_queued(connection: Connection, new: Iterable[tuple[int, int]]) -> None:
    """Count jobs that were just inserted. Each is its lane's id and its number of segments."""
    more: Tallies = defaultdict(Counter)
    for lane_id, count in new:
        more[lane_id].update(queued=1, segments=count, segments_left=count)
    add_to_lanes(connection, more)


def _tally(connection: Connection, job_ids: Sequence[int]) -> Tallies:
    tallies: Tallies = defaultdict(Counter)
    for chunk in chunks(job_ids):
        for lane_id, state, count, total, left in connection.execute(_TALLY, {"ids": chunk}):
            tallies[lane_id].update({state: count, "segments": total, "segments_left": int(left)})
    return tallies


def add_to_lanes(connection: Connection, more: Mapping[int, Counter[str]]) -> None:
    if rows := [_additions(id, more[id]) for id in more]:
        connection.execute(_ADD_TO_TALLIES, rows)


def add_to_lane(connection: Connection, lane_id: int, more: Counter[str]) -> tuple[int, int]:
    """Add to one lane's counts. Returns its batch's id, and how many segments it has left."""
    batch_id, left = connection.execute(_ADD_AND_READ, _additions(lane_id, more)).one()
    return batch_id, left


def _additions(lane_id: int, more: Counter[str]) -> dict[str, int]:
    return {"lane": lane_id} | {f"more_{name}": more[name] for name in _TALLIES}


def cancel_segments(connection: Connection, job_ids: Sequence[int]) -> int:
    """Cancel and count the jobs' open segments. Dropping a token fences off its slot."""
    return connection.execute(
        segments.update()
        .where(segments.c.job_id.in_(job_ids), segments.c.state.in_(OPEN))
        .values(state="cancelled", token=None)
    ).rowcount
