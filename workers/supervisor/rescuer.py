"""Kills the slots that have hung. It uses no database, whose lock a hung slot may hold."""

import logging
import os
import signal
import time
from contextlib import suppress

from speechqueue.jobs import processes
from speechqueue.workers.spec import WorkerSpec
from speechqueue.workers.supervisor.waker import Waker

log = logging.getLogger(__name__)


class Rescuer:
    """Kills slots that fall silent. One that only waits for the database keeps reporting."""

    def __init__(self, spec: WorkerSpec, waker: Waker) -> None:
        self._spec, self._waker = spec, waker
        self._looked_at = self._awake_since = time.monotonic()
        self.killed: set[str] = set()
        """Their processes, each listed before it dies."""

    def kill_hung_slots(self) -> None:
        """Kill each slot that has been silent for `stall_seconds`. Call this at every beat."""
        spec, now = self._spec, time.monotonic()
        if now - self._looked_at > spec.beat_seconds + spec.stall_seconds / 4:
            self._awake_since = now  # This process was frozen, so it has not heard its slots.
        self._looked_at = now
        for report, quiet_seconds in self._waker.reports():
            hung = min(quiet_seconds, now - self._awake_since) > spec.stall_seconds
            if hung and report.activity.must_progress and report.process not in self.killed:
                self.killed.add(report.process)
                # The NPU wrapper swallows exceptions from signals, so nothing gentler stops it.
                with suppress(ProcessLookupError):
                    os.kill(processes.pid_of(report.process), signal.SIGKILL)
                log.warning(
                    "slot %d hung for %g s and was killed", report.index, spec.stall_seconds
                )
