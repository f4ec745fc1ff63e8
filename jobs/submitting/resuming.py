"""Letting a command that was cut off go on with its batch, even one that was given no name."""

import hashlib
from collections.abc import Sequence

from speechqueue.domain.jobs import Job
from speechqueue.domain.submissions import Waiter
from speechqueue.jobs.processes import host_of
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import waiters


def resume_key(new: Sequence[Job], waiter: Waiter) -> str:
    """Digest the jobs and the host's name, so that the same command finds its batch again."""
    jobs = [(job.name, job.request_digest) for job in new]
    return hashlib.sha256(repr((waiter.host_name, jobs)).encode()).hexdigest()


def adopt_abandoned(db: Database, key: str, waiter: Waiter) -> str | None:
    """Take over the batch that an earlier run of this command left, and return its name."""

    def is_alive(earlier: str) -> bool:
        """A process from before the host's last boot has another host in its name."""
        return host_of(earlier) == host_of(waiter.process) and earlier not in waiter.gone

    return waiters.adopt_abandoned(db, key, waiter.process, is_alive)
