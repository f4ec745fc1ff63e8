"""What the parent does each second: renew its slots' leases, report, and take back lost leases."""

import logging
import threading
import time
from collections.abc import Collection
from dataclasses import asdict

from speechqueue.domain.errors import DatabaseError
from speechqueue.jobs import processes
from speechqueue.jobs.watching.status import SlotStatus, WorkerReport
from speechqueue.speech.memory.usage import pools
from speechqueue.storage import workers
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import claims
from speechqueue.storage.queue.claims import Lease
from speechqueue.workers.engine_files import EngineFiles, replaced_engines
from speechqueue.workers.host import read_sensors
from speechqueue.workers.spec import WorkerSpec
from speechqueue.workers.supervisor.rescuer import Rescuer
from speechqueue.workers.supervisor.waker import Waker
from speechqueue.workers.voices import served_models, served_voices

log = logging.getLogger(__name__)


class Heartbeat:
    """It runs in the parent, since a slot that holds the GIL would starve a thread of its own."""

    def __init__(self, spec: WorkerSpec, db: Database, waker: Waker, rescuer: Rescuer) -> None:
        self._spec, self._db, self._waker, self._rescuer = spec, db, waker, rescuer
        self._failed_engines: set[EngineFiles] = set()
        self._beat_at = self._cut_off_at = time.monotonic()
        # SQLite does not go away by itself, so a worker that has just started missed no outage.
        # It may have waited for the write lock beside others, who need a moment to renew.
        settling_seconds = 3 * spec.beat_seconds if db.is_local else spec.lease_seconds
        self._steady_at = self._beat_at + settling_seconds
        self._beating = threading.Lock()
        self._ended = False

    @property
    def silent_seconds(self) -> float:
        return time.monotonic() - self._beat_at

    def beat(self) -> None:
        with self._beating:
            if not self._ended:
                self._beat()

    def _beat(self) -> None:
        spec = self._spec
        workers.check_format(self._db)
        tokens = [token for report, _ in self._waker.reports() for token in report.tokens]
        claims.renew(self._db, tokens, spec.lease_seconds)
        self._report()
        leases = claims.list_leases(self._db)
        steady = self._is_steady()
        if time.monotonic() - self._cut_off_at > spec.lease_seconds / 4:
            self._cut_off_at = time.monotonic()
            workers.cut_off_frozen(self._db, spec.lease_seconds)
        for lease in leases:
            if (reason := self._why_lost(lease, steady)) and not self._ended:
                self._revoke(lease.token, reason)

    def _report(self) -> None:
        spec = self._spec
        slots = [slot for slot, _ in self._waker.reports()]
        heard = {slot.index: slot.status for slot in slots}
        tried = {voice for slot in slots for voice in slot.voices}
        self._failed_engines.update(*(slot.failed_engines for slot in slots))
        report = WorkerReport(
            slots=[heard.get(index, SlotStatus()) for index in range(spec.slots)],
            voices=served_voices(self._db, spec.config),
            models=served_models(self._db, spec.config, tried),
            batch=spec.batch,
            available_bytes=min(pool.available_bytes for pool in pools()),
            broker_error=self._waker.broker_error,
            **vars(read_sensors()),
        )
        workers.beat(
            self._db,
            spec.id,
            spec.name,
            processes.this_process(),
            asdict(report) | {"replaced_engines": replaced_engines(self._failed_engines)},
            spec.lease_seconds,
        )

    def end(self) -> None:
        """Take back no more leases: the slots are about to be killed through no fault of theirs."""
        self._ended = True

    def sign_off(self, slots: Collection[str]) -> None:
        """Hand back whatever those slots, now ended, still held. It costs no attempt."""
        for lease in claims.list_leases(self._db):
            if lease.process in self._rescuer.killed:
                self._revoke(lease.token, self._why_killed(lease))
            elif lease.process in slots:
                claims.release(self._db, lease.token)
        with self._beating:  # A beat that landed later would have the worker live again.
            workers.sign_off(self._db, self._spec.id)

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
