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
    """Digest the jobs and the host's name, so that the same command finds its batch again."""
    jobs = [(job.name, job.request_digest) for job in new]
    return hashlib.sha256(repr((socket.gethostname(), jobs)).encode()).hexdigest()


def adopt_abandoned(db: Database, key: str) -> str | None:
    """Take over the batch that an earlier run of this command left, and return its name."""
    return batches.adopt_abandoned(db, key, processes.this_process(), processes.is_alive)


@contextmanager
def as_waiter(db: Database, batch: str, key: str) -> Iterator[None]:
    """Keep other runs from resuming the batch during the block, and afterwards if it finished."""
    batches.set_waiter(db, batch, key, processes.this_process())
    try:
        yield
    finally:
        with suppress(SpeechQueueError):
            unfinished = any(lane.segments_left for lane in lanes.batch_lanes(db, batch))
            batches.set_waiter(db, batch, key if unfinished else None, None)
