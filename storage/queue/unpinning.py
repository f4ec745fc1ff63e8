"""Starting again the unfinished jobs that may be pinned to engines which no worker has any more."""

from collections.abc import Iterable

from sqlalchemy import select

from speechqueue.domain.lanes import Lane
from speechqueue.domain.states import OPEN
from speechqueue.storage.db.database import Database
from speechqueue.storage.db.schema import jobs
from speechqueue.storage.queue import states


def unpin_open_jobs(db: Database, lanes: Iterable[Lane]) -> None:
    """Queue the lanes' begun jobs afresh, which also fences off the slots that are on them."""
    for lane in lanes:
        with db.write() as connection:
            if states.lock_lane(connection, lane.id):
                theirs = jobs.c.batch_id == lane.batch_id, jobs.c.lane_id == lane.id
                begun = select(jobs.c.id).where(*theirs, jobs.c.state.in_(OPEN))
                states.reopen(
                    connection, connection.scalars(begun.where(jobs.c.pin.is_not(None))).all()
                )
