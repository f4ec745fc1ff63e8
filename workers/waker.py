"""The parent's thread that hears the slots and keeps one wake-up in flight for each free one."""

import logging
import time
from queue import SimpleQueue
from typing import NoReturn

from celery import Celery

from speechqueue.jobs.broker import BrokerError, wake
from speechqueue.jobs.processes import is_alive
from speechqueue.workers.ipc import Activity, Link, SlotReport

log = logging.getLogger(__name__)

_LOST_AFTER_SECONDS = 3


class Waker:
    def __init__(self, app: Celery, worker_id: str, slots: int, link: Link) -> None:
        self._app, self._worker_id, self._slots, self._link = app, worker_id, slots, link
        self._heard: dict[int, tuple[SlotReport, float]] = {}
        self._in_flight: list[float] = []
        """When each wake-up that no slot has taken yet was sent."""
        self._failed_at = -float("inf")
        self.broker_error: str | None = None
        self.may_end: SimpleQueue[None] = SimpleQueue()
        """Gets an item when the worker may be ready to end.

        Signal handlers put one too. An `Event` would deadlock if one handler interrupted another.
        """

    def reports(self) -> list[tuple[SlotReport, float]]:
        """The last report of each living slot, and the seconds since it came."""
        now = time.monotonic()
        return [(r, now - at) for r, at in self._heard.copy().values() if is_alive(r.process)]

    @property
    def idle_slots(self) -> int:
        """By their last word, which for one that died stands until it is replaced."""
        return self._slots - sum(report.activity.busy for report, _ in self._heard.copy().values())

    @property
    def exhausted(self) -> bool:
        """Whether no slot has anything left. One that died has a say until it is replaced."""
        heard = {report.activity for report, _ in self._heard.copy().values()}
        return heard == {Activity.EXHAUSTED}

    def run(self) -> NoReturn:
        while True:
            if report := self._link.receive():
                self._hear(report)
            if report is None or report.activity in (Activity.CLAIMED, Activity.WORKED):
                self._fill()

    def _hear(self, report: SlotReport) -> None:
        self._heard[report.index] = report, time.monotonic()
        if report.activity is Activity.WOKEN:
            # The newest is struck off, so that a lost one grows old however many follow it.
            del self._in_flight[-1:]
        if report.activity is Activity.EXHAUSTED or self._link.stopping:
            self.may_end.put(None)

    def _fill(self) -> None:
        now = time.monotonic()
        self._in_flight = [at for at in self._in_flight if now - at < _LOST_AFTER_SECONDS]
        free = self._slots - len(self._in_flight) - sum(r.activity.busy for r, _ in self.reports())
        # A broker that is down may take seconds to say so, and reports must not pile up meanwhile.
        if free <= 0 or self._link.stopping or now - self._failed_at < 0.5:
            return
        try:
            wake(self._app, [self._worker_id] * free)
        except BrokerError as error:
            if not self.broker_error:
                log.warning("%s; waiting for it", error)
            self.broker_error, self._failed_at = str(error), time.monotonic()
        else:
            self.broker_error = None
            self._in_flight += [now] * free
