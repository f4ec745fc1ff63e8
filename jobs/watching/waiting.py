"""Waiting for a batch, through short outages, and knowing when to give up."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from speechqueue.domain.errors import DatabaseError, WaitTimeoutError
from speechqueue.domain.reports.status import BatchStatus, Cause, Status, Waiting

log = logging.getLogger(__name__)

OUTAGE_WAIT_SECONDS = 60

# How long each cause may hold jobs up. Jobs that wait for a busy fleet or a retry wait on.
BATCH_WAIT_SECONDS: Mapping[Cause, float] = {
    "obstacle": 5,
    "no_worker": 30,
    "broker": OUTAGE_WAIT_SECONDS,
}
LIVE_WAIT_SECONDS: Mapping[Cause, float] = {"obstacle": 3, "no_worker": 0, "broker": 3}

_MIN_POLL_SECONDS, _MAX_POLL_SECONDS = 0.1, 1.0

OnProgress = Callable[[BatchStatus], None]


class Watched(Protocol):
    outage_seconds: float
    """How long it may be out of reach before a wait gives up."""

    def status(self, batch: str | None, own_worker: str | None) -> Status:
        """Read the status, as `read_status` does."""

    def poll(self, batch: str) -> BatchStatus:
        """Read one batch's status, with no second try if that fails."""


class GiveUpTimer:
    """Says when to stop waiting for jobs that the fleet is not going to run."""

    def __init__(self, seconds: Mapping[Cause, float]) -> None:
        self._seconds = seconds
        self._last_progress_at = time.monotonic()

    def has_run_out(self, waiting: Sequence[Waiting]) -> bool:
        """Tell whether to give up. Call it at each poll, with no `waiting` if a job is running."""
        now = time.monotonic()
        if not waiting or any(wait.cause not in self._seconds for wait in waiting):
            self._last_progress_at = now
            return False
        return now - self._last_progress_at >= max(self._seconds[wait.cause] for wait in waiting)

    def has_run_out_for(self, batch: BatchStatus) -> bool:
        all_wait = sum(wait.jobs for wait in batch.waiting) == batch.queued + batch.running
        return self.has_run_out(batch.waiting if all_wait else ())


def wait_for(
    queue: Watched,
    batch: str,
    *,
    timeout: float | None = None,
    on_progress: OnProgress | None = None,
    give_up: Callable[[BatchStatus], bool] = lambda _: False,
    pause: Callable[[float], object] = time.sleep,
) -> BatchStatus:
    """Poll until the batch has finished or `give_up` says so, and return its last status."""
    started = time.monotonic()
    [status] = queue.status(batch, None).batches
    answered = time.monotonic()
    while True:
        if on_progress:
            on_progress(status)
        if status.finished or give_up(status):
            return status
        waited = time.monotonic() - started
        if timeout is not None and waited >= timeout:
            reasons = "".join(f"; {why}" for why in {wait.reason for wait in status.waiting})
            left = f"{status.queued + status.running} of {status.jobs} jobs"
            raise WaitTimeoutError(
                f"batch {batch!r} still has {left} to go after {timeout:g} s{reasons}"
            )
        seconds = _poll_seconds(waited, status.eta_seconds)
        pause(seconds if timeout is None else min(seconds, timeout - waited))
        try:
            status = queue.poll(batch)
            answered = time.monotonic()
        except DatabaseError as error:
            if time.monotonic() - answered > queue.outage_seconds:
                raise
            log.info("%s", error)


def _poll_seconds(waited_seconds: float, eta_seconds: float | None) -> float:
    """Choose the poll interval: short only near the start and end, as polls slow rendering."""
    seconds = waited_seconds / 4 if eta_seconds is None else min(waited_seconds, eta_seconds) / 4
    return min(max(seconds, _MIN_POLL_SECONDS), _MAX_POLL_SECONDS)
