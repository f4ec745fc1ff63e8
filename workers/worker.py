"""A worker's parent process: Celery in the main thread, the waker and the supervisor beside it."""

import gc
import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

import psutil
from billiard.process import current_process

from speechqueue.jobs import processes
from speechqueue.jobs.broker import make_app
from speechqueue.jobs.settings import Settings
from speechqueue.jobs.status import read_status
from speechqueue.jobs.waiting import OUTAGE_PATIENCE_SECONDS
from speechqueue.storage import lanes
from speechqueue.storage.errors import DatabaseError, DiskFullError, SchemaError
from speechqueue.storage.lanes import Lane
from speechqueue.workers import consumer, offers
from speechqueue.workers.config import WorkerConfig
from speechqueue.workers.keeper import Keeper
from speechqueue.workers.link import Link
from speechqueue.workers.post import take_post
from speechqueue.workers.slot import Slot
from speechqueue.workers.waker import Waker

log = logging.getLogger(__name__)

_LOOK_SECONDS = 1.0
_LOOK_SECONDS_UNWOKEN = 0.05  # With no broker, no other process can wake this one.


class Worker:
    """Serves the queue until it is stopped or, with `until_empty`, nothing is left for it."""

    def __init__(
        self,
        settings: Settings,
        config: WorkerConfig,
        *,
        batch: str | None = None,
        until_empty: bool = False,
    ) -> None:
        self._app = make_app(settings.broker_url)
        self._post = take_post(settings, config, batch)
        self._until_empty = until_empty
        self._link = Link()
        self._db = self._post.open_database()
        self._waker = Waker(self._app, self._post.id, self._post.slots, self._link)
        self._keeper = Keeper(self._post, self._db, self._waker)
        self._forking = threading.Lock()
        self._stop_by = float("inf")
        self._exit_code = 0
        self._seen: list[tuple[int, int]] = []
        self._nudged_at = -float("inf")

    def stop(self, within_seconds: float = float("inf")) -> None:
        """Let the slots finish their segments, for that long at most, and hand back the rest."""
        self._stop_by = min(self._stop_by, time.monotonic() + within_seconds)
        self._link.stop()
        self._waker.news.set()

    def run(self) -> NoReturn:
        """Take over this process, and end it: with 1 if `until_empty` leaves jobs waiting."""
        post = self._post
        # A second Ctrl-C does not wait. A second SIGTERM is only a repeat, as `timeout` sends.
        signal.signal(
            signal.SIGINT, lambda *_: self.stop(0) if self._link.stopping else self.stop()
        )
        signal.signal(signal.SIGTERM, lambda *_: self.stop())
        self._keeper.beat()
        log.info("worker %s has %d slots, on %s", post.name, post.slots, self._db)
        os.register_at_fork(before=self._before_fork, after_in_parent=self._forking.release)
        controller = consumer.make_controller(
            self._app, post, lambda: Slot(post, current_process().index, self._link)
        )
        gc.freeze()  # Celery collects before each fork, and that would walk every module.
        _start_thread(self._waker.run)
        _start_thread(self._supervise)
        controller.start()
        with self._forking:
            self._exit(1)

    def _before_fork(self) -> None:
        """Neither SQLite nor PostgreSQL survives a connection being inherited by a child."""
        self._forking.acquire()
        self._db.close()

    def _supervise(self) -> None:
        pause = self._post.beat_seconds if self._post.settings.broker_url else _LOOK_SECONDS_UNWOKEN
        trouble, due, parting = None, 0.0, False
        while True:
            with self._forking:
                try:
                    if time.monotonic() >= due:
                        self._keeper.keep()
                        due, trouble = time.monotonic() + self._post.beat_seconds * 0.9, None
                        self._look()
                    elif self._waker.idle_slots:
                        self._look()
                except DatabaseError as error:
                    if str(error) != trouble:
                        log.warning("%s", trouble := str(error))
                    if self._is_hopeless(error):
                        self._exit_code = 3
                        self.stop(0)
                if self._link.stopping and (not self._busy() or time.monotonic() >= self._stop_by):
                    self._exit(self._exit_code)
                if self._link.stopping and not parting:
                    log.info("stopping when the current segments are done")
                    parting = True
            self._waker.news.wait(_LOOK_SECONDS_UNWOKEN if self._link.stopping else pause)
            self._waker.news.clear()

    def _is_hopeless(self, error: DatabaseError) -> bool:
        """A service waits for its database for ever; a worker that someone waits for does not."""
        lasting = self._keeper.silent_seconds > OUTAGE_PATIENCE_SECONDS
        return isinstance(error, SchemaError) or (
            self._until_empty and (lasting or isinstance(error, DiskFullError))
        )

    def _busy(self) -> bool:
        return any(report.activity.must_progress for report, _ in self._waker.reports())

    def _look(self) -> None:
        """Have the free slots woken if there is work, or stop if there will be none."""
        open_lanes = lanes.front_lanes(self._db)
        if len(open_lanes) == lanes.FRONT_LANES and not self._served(open_lanes):
            open_lanes = lanes.open_lanes(self._db)
        served = self._served(open_lanes)
        if self._until_empty and not self._link.stopping and (not served or self._waker.exhausted):
            ours = [lane for lane in open_lanes if self._post.batch in (None, lane.batch)]
            self._exit_code = 1 if any(lane.queued for lane in ours) else 0
            self.stop()
        elif served and (
            served != self._seen or time.monotonic() - self._nudged_at > _LOOK_SECONDS * 0.9
        ):
            self._nudged_at = time.monotonic()
            self._link.send(None)
        self._seen = served

    def _served(self, open_lanes: Sequence[Lane]) -> list[tuple[int, int]]:
        """The id and size of each lane that it serves, so that added jobs show as a change."""
        config, batch = self._post.config, self._post.batch
        return [(n.id, n.segments) for n in open_lanes if offers.find_offer(config, n, batch)]

    def _exit(self, code: int) -> NoReturn:
        """End at once. All that counts is in the database, and Celery's own way out can take
        seconds, or for ever on a broker that has frozen. The caller's lock stops new forks."""
        logging.getLogger("celery").disabled = logging.getLogger("multiprocessing").disabled = True
        children = psutil.Process().children(recursive=True)
        slots = {name for child in children if (name := processes.name_of(child.pid))}
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        with suppress(DatabaseError):
            self._keeper.sign_off(slots)
            if code == 1 and self._until_empty and self._post.batch is None:
                self._say_why_jobs_wait()
        psutil.wait_procs(children, timeout=1)
        self._db.close()
        os._exit(code)

    def _say_why_jobs_wait(self) -> None:
        for batch in read_status(self._db).batches:
            for waiting in batch.waiting:
                log.warning(
                    "%d jobs of batch %s still wait: %s", waiting.jobs, batch.name, waiting.reason
                )


def _start_thread(target: Callable[[], object]) -> None:
    def run() -> None:
        try:
            target()
        except BaseException:
            # A worker without this thread would look alive and do nothing.
            log.exception("the worker cannot go on")
            os._exit(1)

    threading.Thread(target=run, daemon=True).start()
