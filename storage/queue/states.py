"""The shared state transitions: a job follows its segments, and a lane counts its jobs.

Everything here runs under the batch's lock. With one writer at a time, as SQLite has anyway, no
two changes to a batch can interleave or deadlock. docs/architecture.md draws the states.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, bindparam, case, exists, func, select

from speechqueue.domain.errors import no_such_batch
from speechqueue.domain.states import OPEN, STATES, State
from speechqueue.storage.db.bulk import chunks, update_rows, upsert
from speechqueue.storage.db.database import Clock
from speechqueue.storage.db.schema import (
    JOB_PROGRESS,
    SEGMENT_PROGRESS,
    batches,
    counters,
    jobs,
    lanes,
    segments,
)
from speechqueue.storage.queue import rollup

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


def _lock(which: ColumnElement[bool]) -> Select[int, datetime]:
    # In a subquery, or PostgreSQL would read the clock before it waits for the lock.
    locked = select(batches.c.id).where(which).with_for_update(key_share=True).subquery()
    return select(locked.c.id, Clock())


_LOCK_BY_NAME = _lock(batches.c.id == BATCH_NAMED.correlate(None).scalar_subquery())
_LOCK_BY_LANE = _lock(
    batches.c.id
    == select(lanes.c.batch_id).where(lanes.c.id == bindparam("lane")).scalar_subquery()
)


def lock_batch(connection: Connection, name: str) -> tuple[int, datetime]:
    """Wait for the batch's lock. Returns its id and the time."""
    row = connection.execute(_LOCK_BY_NAME, spellings(name)).first()
    if row is None:
        raise no_such_batch(name)
    return row[0], row[1]


def lock_lane(connection: Connection, lane_id: int) -> datetime | None:
    """Wait for the lock of the lane's batch. Returns the time, or None if it was deleted."""
    row = connection.execute(_LOCK_BY_LANE, {"lane": lane_id}).first()
    return row[1] if row else None


def _has_segment(state: State) -> ColumnElement[bool]:
    return exists().where(segments.c.job_id == jobs.c.id, segments.c.state == state)


_DUE_STATES = select(
    jobs.c.id,
    jobs.c.state,
    case(*((_has_segment(s), s) for s in ("failed", "running", "queued")), else_="done"),
).where(jobs.c.id.in_(bindparam("ids", expanding=True)))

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
    .where(lanes.c.id == bindparam("lane"))
    .values({name: lanes.c[name] + bindparam(f"more_{name}") for name in _TALLIES})
)


def settle(
    connection: Connection, lane_id: int, job_ids: Collection[int], ended: int, now: datetime
) -> None:
    """Bring open jobs, and their lane, in line with their segments, of which `ended` just ended."""
    if not job_ids:
        return
    rows = connection.execute(_DUE_STATES, {"ids": list(job_ids)})
    moves = {id: (old, new) for id, old, new in rows if old != new}
    more = Counter(new for _, new in moves.values())
    more.subtract(old for old, _ in moves.values())
    more.update(segments_left=-ended, pace_segments=ended)
    if failed := [id for id, (_, new) in moves.items() if new == "failed"]:
        more["segments_left"] -= _cancel_segments(connection, failed)
        _count_failures(connection, len(failed))

    changes: dict[int, dict[str, Any]] = {id: {"state": new} for id, (_, new) in moves.items()}
    over = {id: changes.pop(id) for id, (_, new) in moves.items() if new not in OPEN}
    for id, totals in rollup.roll_up(connection, over).items():
        over[id] |= totals | {"finished_at": now}
    update_rows(connection, jobs, changes)
    update_rows(connection, jobs, over)
    _add_to_lanes(connection, {lane_id: more})


def cancel(connection: Connection, job_ids: Sequence[int], now: datetime) -> None:
    """Cancel jobs that are open."""
    with recounting(connection, job_ids):
        for chunk in chunks(job_ids):
            _cancel_segments(connection, chunk)
            ending = jobs.update().where(jobs.c.id.in_(chunk))
            connection.execute(ending.values(state="cancelled", finished_at=now))


def reopen(connection: Connection, job_ids: Sequence[int]) -> None:
    """Queue jobs afresh, with no pin.

    Their finished segments are queued too, since the next worker may have other engines; one with
    the same finds their clips and renders nothing twice.
    """
    with recounting(connection, job_ids):
        for chunk in chunks(job_ids):
            theirs = segments.update().where(segments.c.job_id.in_(chunk))
            connection.execute(theirs, _FRESH_SEGMENT)
            connection.execute(jobs.update().where(jobs.c.id.in_(chunk)), _FRESH_JOB)


def requeue_segment(connection: Connection, job_id: int, segment_id: int) -> None:
    """Queue one segment of an open or done job. The rest keep their clips, and the job its pin."""
    with recounting(connection, [job_id]):
        fresh = {name: value for name, value in _FRESH_SEGMENT.items() if name != "takes"}
        update_rows(connection, segments, {segment_id: fresh})
        its = segments.update().where(segments.c.job_id == job_id)
        connection.execute(its.values(start_seconds=None))
        [(_, _, state)] = connection.execute(_DUE_STATES, {"ids": [job_id]})
        rolled_up = JOB_PROGRESS[JOB_PROGRESS.index("finished_at") :]
        blank = {name: _FRESH_JOB[name] for name in rolled_up}
        update_rows(connection, jobs, {job_id: blank | {"state": state}})


def delete(connection: Connection, job_ids: Sequence[int]) -> None:
    with recounting(connection, job_ids):
        for chunk in chunks(job_ids):
            connection.execute(jobs.delete().where(jobs.c.id.in_(chunk)))


@contextmanager
def recounting(connection: Connection, job_ids: Sequence[int]) -> Iterator[None]:
    """Update the lanes' counts by whatever the block does to these jobs. No other job is read."""
    before = _tally(connection, job_ids)
    yield
    more = _tally(connection, job_ids)
    for lane_id, tallies in before.items():
        more[lane_id].subtract(tallies)
    _add_to_lanes(connection, more)


def count_queued(connection: Connection, new: Iterable[tuple[int, int]]) -> None:
    """Count jobs that were just inserted. Each is its lane's id and its number of segments."""
    more: Tallies = defaultdict(Counter)
    for lane_id, count in new:
        more[lane_id].update(queued=1, segments=count, segments_left=count)
    _add_to_lanes(connection, more)


def _tally(connection: Connection, job_ids: Sequence[int]) -> Tallies:
    tallies: Tallies = defaultdict(Counter)
    for chunk in chunks(job_ids):
        for lane_id, state, count, total, left in connection.execute(_TALLY, {"ids": chunk}):
            tallies[lane_id].update({state: count, "segments": total, "segments_left": int(left)})
    return tallies


def _add_to_lanes(connection: Connection, more: Mapping[int, Counter[str]]) -> None:
    if rows := [{"lane": id} | {f"more_{n}": more[id][n] for n in _TALLIES} for id in more]:
        connection.execute(_ADD_TO_TALLIES, rows)


def _cancel_segments(connection: Connection, job_ids: Sequence[int]) -> int:
    # Dropping the token fences off the slot that holds it.
    return connection.execute(
        segments.update()
        .where(segments.c.job_id.in_(job_ids), segments.c.state.in_(OPEN))
        .values(state="cancelled", token=None)
    ).rowcount


def _count_failures(connection: Connection, jobs: int) -> None:
    upsert(connection, counters, [{"name": JOB_FAILURES, "value": 0}], update=())
    this = counters.update().where(counters.c.name == JOB_FAILURES)
    connection.execute(this.values(value=counters.c.value + jobs))
