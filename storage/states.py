"""The state machine's shared moves: a job follows its segments, and a lane counts its jobs.

Everything here runs under the batch's lock. With one writer at a time, as SQLite has anyway, no
two changes to a batch can interleave or deadlock. docs/architecture.md draws the states.
"""

from collections import Counter
from collections.abc import Collection
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, bindparam, case, exists, func, select

from speechqueue.storage import meters, rollup
from speechqueue.storage.bulk import chunks, update_rows
from speechqueue.storage.database import Clock
from speechqueue.storage.errors import NotFoundError
from speechqueue.storage.schema import JOB_PROGRESS, STATES, State, batches, jobs, lanes, segments

OPEN: tuple[State, ...] = ("queued", "running")


def _lock(which: ColumnElement[bool]) -> Select[int, datetime]:
    # In a subquery, or PostgreSQL would read the clock before it waits for the lock.
    locked = select(batches.c.id).where(which).with_for_update(key_share=True).subquery()
    return select(locked.c.id, Clock())


_LOCK_BY_NAME = _lock(batches.c.name == bindparam("name"))
_LOCK_BY_LANE = _lock(
    batches.c.id
    == select(lanes.c.batch_id).where(lanes.c.id == bindparam("lane")).scalar_subquery()
)


def lock_batch(connection: Connection, name: str) -> tuple[int, datetime]:
    """Wait for the batch's lock. Returns its id and the time."""
    row = connection.execute(_LOCK_BY_NAME, {"name": name}).first()
    if row is None:
        raise no_such_batch(name)
    return row[0], row[1]


def lock_lane(connection: Connection, lane_id: int) -> datetime | None:
    """Wait for the lock of the lane's batch. Returns the time, or None if it was deleted."""
    row = connection.execute(_LOCK_BY_LANE, {"lane": lane_id}).first()
    return row[1] if row else None


def no_such_batch(name: str) -> NotFoundError:
    return NotFoundError(f"there is no batch named {name!r}; `speechqueue status` lists them")


def _has_segment(state: State) -> ColumnElement[bool]:
    return exists().where(segments.c.job_id == jobs.c.id, segments.c.state == state)


_DUE_STATES = select(
    jobs.c.id,
    jobs.c.state,
    case(*((_has_segment(s), s) for s in ("failed", "running", "queued")), else_="done"),
).where(jobs.c.id.in_(bindparam("ids", expanding=True)))

_TALLIES = (*STATES, "segments_left", "pace_segments")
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
        more["segments_left"] -= _cancel_segments(connection, jobs.c.id.in_(failed))
        meters.count_failures(connection, len(failed))

    changes: dict[int, dict[str, Any]] = {id: {"state": new} for id, (_, new) in moves.items()}
    over = {id: changes.pop(id) for id, (_, new) in moves.items() if new not in OPEN}
    for id, totals in rollup.roll_up(connection, over).items():
        over[id] |= totals | {"finished_at": now}
    update_rows(connection, jobs, changes)
    update_rows(connection, jobs, over)
    connection.execute(
        _ADD_TO_TALLIES, {"lane": lane_id} | {f"more_{n}": more[n] for n in _TALLIES}
    )


def cancel(connection: Connection, which: ColumnElement[bool], now: datetime) -> int:
    """Cancel the open jobs among `which`. The caller then calls `recount`."""
    which &= jobs.c.state.in_(OPEN)
    _cancel_segments(connection, which)
    ending = jobs.update().where(which).values(state="cancelled", finished_at=now)
    return connection.execute(ending).rowcount


def reopen(connection: Connection, which: ColumnElement[bool]) -> int:
    """Queue jobs afresh, with no pin. The caller then calls `recount`.

    Their finished segments are queued too, since the next worker may have another model; one with
    the same model finds their clips and renders nothing twice.
    """
    fresh = {"state": "queued", "attempts": 0}
    fresh_segment = fresh | {column.name: None for column in segments.c if column.nullable}
    fresh_job = fresh | {name: None for name in JOB_PROGRESS if jobs.c[name].nullable}
    ids = connection.scalars(select(jobs.c.id).where(which)).all()
    for chunk in chunks(ids):
        connection.execute(segments.update().where(segments.c.job_id.in_(chunk)), fresh_segment)
        connection.execute(
            jobs.update().where(jobs.c.id.in_(chunk)).values(segments_reused=0), fresh_job
        )
    return len(ids)


def recount(connection: Connection, batch_id: int) -> None:
    """Count a batch's lanes from scratch, after a change to any number of its jobs."""
    in_batch = jobs.c.batch_id == batch_id
    tallies = {
        id: dict.fromkeys((*STATES, "segments", "segments_left"), 0)
        for id in connection.scalars(select(lanes.c.id).where(lanes.c.batch_id == batch_id))
    }
    by_state = select(jobs.c.lane_id, jobs.c.state, func.count(), func.sum(jobs.c.segments))
    for lane_id, state, count, total in connection.execute(
        by_state.where(in_batch).group_by(jobs.c.lane_id, jobs.c.state)
    ):
        tallies[lane_id][state] = count
        tallies[lane_id]["segments"] += total
    left = select(func.count()).where(segments.c.job_id == jobs.c.id, segments.c.state.in_(OPEN))
    by_lane = select(jobs.c.lane_id, func.sum(left.scalar_subquery())).group_by(jobs.c.lane_id)
    for lane_id, count in connection.execute(by_lane.where(in_batch, jobs.c.state.in_(OPEN))):
        tallies[lane_id]["segments_left"] = int(count)
    update_rows(connection, lanes, tallies)


def _cancel_segments(connection: Connection, of_jobs: ColumnElement[bool]) -> int:
    # Dropping the token fences off the slot that holds it.
    return connection.execute(
        segments.update()
        .where(segments.c.job_id.in_(select(jobs.c.id).where(of_jobs)), segments.c.state.in_(OPEN))
        .values(state="cancelled", token=None)
    ).rowcount
