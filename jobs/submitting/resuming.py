"""Letting a command that was cut off go on with its batch, even one that was given no name."""

import hashlib
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from speechqueue.domain.errors import SpeechQueueError
from speechqueue.domain.jobs import Job
from speechqueue.jobs import processes
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import batches, lanes


def resume_key(new: Sequence[Job]) -> str:
    """Equal for the same jobs, submitted from the same host."""
    jobs = [(job.name, job.request_digest) for job in new]
    return hashlib.sha256(repr((socket.gethostname(), jobs)).encode()).hexdigest()


def adopt_abandoned(db: Database, key: str) -> str | None:
    """The batch that an earlier run of this command left, which no other run can now take."""
    return batches.adopt_abandoned(db, key, processes.this_process(), processes.is_alive)


@contextmanager
def as_waiter(db: Database, batch: str, key: str) -> Iterator[None]:
    """While this process attends to a batch nobody resumes it; nor later, if it saw it finish."""
    batches.set_waiter(db, batch, key, processes.this_process())
    try:
        yield
    finally:
        with suppress(SpeechQueueError):
            unfinished = any(lane.segments_left for lane in lanes.batch_lanes(db, batch))
            batches.set_waiter(db, batch, key if unfinished else None, None)
