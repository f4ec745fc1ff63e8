"""Bringing jobs and their lane in line with the segments that a slot has just changed.

Slots share their batch's lock, so each takes further locks in this order: its own segments, its
meter, the jobs that stay open (by id), and the lane. Other boards wait only for the last two, which
therefore come just before the commit. A slot that holds either never waits for a segment. One that
ends its lane then locks the batch's ending, as endings.py explains.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import TypeVar

from sqlalchemy import Connection, bindparam, exists, select

from speechqueue.domain.states import OPEN
from speechqueue.storage.db.bulk import update_rows, upsert
from speechqueue.storage.db.database import AnyRow, Clock, Database
from speechqueue.storage.db.schema import counters, jobs, segments
from speechqueue.storage.queue import endings, rollup, states

_ResultT = TypeVar("_ResultT")

_CHOSEN = jobs.c.id.in_(bindparam("ids", expanding=True))
_DUE_STATES = select(
    jobs.c.id, jobs.c.state, states.DUE_STATE.label("due"), Clock().label("now")
).where(_CHOSEN)
LOCK_JOBS = select(jobs.c.id).where(_CHOSEN).order_by(jobs.c.id).with_for_update(key_share=True)
_RESET_UNTRIED = (
    jobs.update()
    .where(_CHOSEN, ~exists().where(segments.c.job_id == jobs.c.id, segments.c.attempts > 0))
    .values(pin=None, attempts=0, started_at=None, queue_seconds=None)
)


class OvertakenError(Exception):
    """Another slot has just pinned a job or stored the rest of it, which this one must see."""


def write(db: Database, change: Callable[[Connection], _ResultT]) -> _ResultT:
    """Make a change in a transaction, and begin again whenever it is overtaken."""
    while True:
        with suppress(OvertakenError), db.write() as connection:
            return change(connection)


def settle(connection: Connection, lane_id: int, job_ids: Collection[int], ended: int) -> None:
    """Settle these open jobs, and count the lane's segments that just `ended`. Call it last.

    If a segment has failed, the batch's lock must be held alone.
    """
    found = _read_due_states(connection, job_ids)
    over = [job for job in found if job.due not in OPEN]
    cancelled = _end_jobs(connection, over)
    moved = _move_open_jobs(connection, [job.id for job in found if job.due in OPEN])
    more = Counter(job.due for job in (*over, *moved))
    more.subtract(job.state for job in (*over, *moved))
    more.update(segments_left=-ended - cancelled, pace_segments=ended)
    if any(more.values()):
        batch_id, segments_left = states.add_to_lane(connection, lane_id, more)
        if not segments_left:
            endings.notice(connection, batch_id)


def _read_due_states(connection: Connection, job_ids: Collection[int]) -> Sequence[AnyRow]:
    return connection.execute(_DUE_STATES, {"ids": list(job_ids)}).all() if job_ids else ()


def _end_jobs(connection: Connection, over: Sequence[AnyRow]) -> int:
    """End jobs, and count the segments that this cancels. No other slot is changing them."""
    cancelled = 0
    if failed := [job.id for job in over if job.due == "failed"]:
        cancelled = states.cancel_segments(connection, failed)
        _count_failures(connection, len(failed))
    totals = rollup.roll_up(connection, [job.id for job in over])
    ends = {job.id: totals[job.id] | {"state": job.due, "finished_at": job.now} for job in over}
    update_rows(connection, jobs, ends)
    return cancelled


def _move_open_jobs(connection: Connection, job_ids: Sequence[int]) -> list[AnyRow]:
    """Move jobs between `running` and `queued`, and return those that moved.

    Slots that change a job at once do not see each other's segments, but the last to lock it does.
    """
    if not job_ids:
        return []
    connection.execute(LOCK_JOBS, {"ids": job_ids})
    moved = [job for job in _read_due_states(connection, job_ids) if job.due != job.state]
    if any(job.due not in OPEN for job in moved):
        raise OvertakenError  # Ending it writes to all of its segments, which is too late now.
    update_rows(connection, jobs, {job.id: {"state": job.due} for job in moved})
    if queued := [job.id for job in moved if job.due == "queued"]:
        # One that was handed back untried loses its pin, so that any worker can take it.
        connection.execute(_RESET_UNTRIED, {"ids": queued})
    return moved


def _count_failures(connection: Connection, jobs: int) -> None:
    upsert(connection, counters, [{"name": states.JOB_FAILURES, "value": 0}], update=())
    this = counters.update().where(counters.c.name == states.JOB_FAILURES)
    connection.execute(this.values(value=counters.c.value + jobs))
