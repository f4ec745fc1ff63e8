"""Renewing the leases of a worker's slots, and taking back those of any slot that is lost."""

import logging
import time
from collections.abc import Collection

from speechqueue.domain.errors import DatabaseError
from speechqueue.jobs import processes
from speechqueue.storage import workers
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import claims
from speechqueue.storage.queue.claims import Lease
from speechqueue.workers.spec import WorkerSpec
from speechqueue.workers.supervisor.rescuer import Rescuer
from speechqueue.workers.supervisor.waker import Waker

log = logging.getLogger(__name__)


class LeaseKeeper:
    """Renews and revokes leases in the supervisor, as a slot's GIL could starve its own thread."""

    def __init__(self, spec: WorkerSpec, db: Database, waker: Waker, rescuer: Rescuer) -> None:
        self._spec, self._db, self._waker, self._rescuer = spec, db, waker, rescuer
        self._beat_at = self._cut_off_at = time.monotonic()
        # SQLite does not go away by itself, so a worker that has just started missed no outage.
        # It may have waited for the write lock beside others, who need a moment to renew.
        settling_seconds = 3 * spec.beat_seconds if db.is_local else spec.lease_seconds
        self._steady_at = self._beat_at + settling_seconds
        self.ended = False
        """Set it before killing the slots through no fault of theirs. No more are taken back."""

    @property
    def silent_seconds(self) -> float:
        return time.monotonic() - self._beat_at

    def renew(self) -> None:
        tokens = [token for report, _ in self._waker.reports() for token in report.tokens]
        claims.renew(self._db, tokens, self._spec.lease_seconds)

    def revoke_lost(self) -> None:
        """Take back the leases of slots that have died or fallen silent, on any worker."""
        spec, leases = self._spec, claims.list_leases(self._db)
        steady = self._is_steady()
        if time.monotonic() - self._cut_off_at > spec.lease_seconds / 4:
            self._cut_off_at = time.monotonic()
            workers.cut_off_frozen(self._db, spec.lease_seconds)
        for lease in leases:
            if (reason := self._why_lost(lease, steady)) and not self.ended:
                self._revoke(lease.token, reason)

    def hand_back(self, slots: Collection[str]) -> None:
        """Hand back whatever those slots, now ended, still held. It costs no attempt."""
        for lease in claims.list_leases(self._db):
            if lease.process in self._rescuer.killed:
                self._revoke(lease.token, self._why_killed(lease))
            elif lease.process in slots:
                claims.release(self._db, lease.token)

    def _is_steady(self) -> bool:
        """Whether this process has been in touch with the database for a whole lease.

        If the database was away, others could not renew either, so nobody is judged yet.
        """
        spec, now = self._spec, time.monotonic()
        if now - self._beat_at > max(spec.lease_seconds / 2, 2 * spec.beat_seconds):
            self._steady_at = now + spec.lease_seconds
        self._beat_at = now
        return now >= self._steady_at

    def _why_lost(self, lease: Lease, steady: bool) -> str | None:
        is_gone = processes.is_gone(lease.process)
        if lease.process in self._rescuer.killed:
            return self._why_killed(lease)
        if is_gone:
            return f"its slot on {lease.worker} crashed or was killed"
        return f"its worker, {lease.worker}, fell silent" if lease.expired and steady else None

    def _why_killed(self, lease: Lease) -> str:
        return f"its slot on {lease.worker} hung for {self._spec.stall_seconds:g} s and was killed"

    def _revoke(self, token: int, reason: str) -> None:
        try:
            claims.revoke(self._db, token, reason)
        except DatabaseError as error:
            log.info("lease %d stays until the next beat: %s", token, error)
        else:
            log.info("took back lease %d: %s", token, reason)
