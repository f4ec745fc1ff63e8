"""The supervisor's threads that hear the slots and keep a wake-up in flight for each free one."""

import logging
import threading
import time
from typing import NoReturn

from celery import Celery

from speechqueue.jobs.broker import BrokerError, wake
from speechqueue.jobs.processes import is_alive
from speechqueue.workers.ipc import Activity, SlotLink, SlotReport

log = logging.getLogger(__name__)

_LOST_AFTER_SECONDS = 3
_RETRY_SECONDS = 0.5


class Waker:
    def __init__(self, app: Celery, worker_id: str, slots: int, link: SlotLink) -> None:
        self._app, self._worker_id, self._slots, self._link = app, worker_id, slots, link
        self._latest: dict[int, tuple[SlotReport, float]] = {}
        self._in_flight: list[float] = []
        """When each wake-up that no slot has taken yet was sent."""
        self._counting = threading.Lock()
        """Held to change the two above, so that a woken slot always counts in one of them."""
        self._may_fill = threading.Event()
        self.broker_error: str | None = None
        self.may_be_exhausted = threading.Event()

    def reports(self) -> list[tuple[SlotReport, float]]:
        """The last report of each living slot, and the seconds since it came."""
        now = time.monotonic()
        return [(r, now - at) for r, at in self._latest.copy().values() if is_alive(r.process)]

    @property
    def idle_slots(self) -> int:
        """How many slots last reported idle. A dead one's report stands until it is replaced."""
        return self._slots - sum(report.activity.busy for report, _ in self._latest.copy().values())

    @property
    def exhausted(self) -> bool:
        """Whether no slot has anything left. A dead one's report stands until it is replaced."""
        activities = {report.activity for report, _ in self._latest.copy().values()}
        return activities == {Activity.EXHAUSTED}

    def listen(self) -> NoReturn:
        """Receive the slots' reports. It never waits for the broker, or they would seem hung."""
        while True:
            if report := self._link.receive():
                self._record_report(report)
            if report is None or report.activity in (Activity.CLAIMED, Activity.WORKED):
                self._may_fill.set()

    def publish(self) -> NoReturn:
        while True:
            self._may_fill.wait()
            self._may_fill.clear()
            try:
                self._fill()
            except BrokerError as error:
                if not self.broker_error:
                    log.warning("%s; waiting for it", error)
                self.broker_error = str(error)
                time.sleep(_RETRY_SECONDS)

    def _record_report(self, report: SlotReport) -> None:
        with self._counting:
            self._latest[report.index] = report, time.monotonic()
            if report.activity is Activity.WOKEN:
                # The newest is struck off, so that a lost one grows old however many follow it.
                del self._in_flight[-1:]
        if report.activity is Activity.EXHAUSTED:
            self.may_be_exhausted.set()

    def _fill(self) -> None:
        now = time.monotonic()
        with self._counting:
            self._in_flight = [at for at in self._in_flight if now - at < _LOST_AFTER_SECONDS]
            busy = sum(report.activity.busy for report, _ in self.reports())
            free = self._slots - len(self._in_flight) - busy
            if free <= 0 or self._link.stopping:
                return
            self._in_flight += [now] * free
        try:
            wake(self._app, [self._worker_id] * free)
        except BrokerError:
            with self._counting:
                del self._in_flight[-free:]
            raise
        self.broker_error = None
