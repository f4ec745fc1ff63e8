"""A worker's supervisor: Celery in the main thread, and beside it the waker's threads, one that
uses the database, and one that uses neither server and so can always rescue a slot or stop."""

import gc
import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from typing import NoReturn

import psutil
from billiard.process import current_process

from speechqueue.domain.errors import DatabaseError, DiskFullError, SchemaError, SpeechQueueError
from speechqueue.domain.wording import count
from speechqueue.jobs import processes
from speechqueue.jobs.broker import make_app
from speechqueue.jobs.settings import Settings
from speechqueue.jobs.watching.status import read_status
from speechqueue.jobs.watching.waiting import OUTAGE_WAIT_SECONDS
from speechqueue.speech.errors import ModelError
from speechqueue.speech.memory.ledger import MemoryLedger
from speechqueue.storage import workers
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import lanes
from speechqueue.workers.config import WorkerConfig
from speechqueue.workers.ipc import SlotLink
from speechqueue.workers.scheduling import Scheduler
from speechqueue.workers.slot.slot import Slot
from speechqueue.workers.spec import register_worker
from speechqueue.workers.supervisor import consumer
from speechqueue.workers.supervisor.heartbeat import Heartbeat
from speechqueue.workers.supervisor.leases import LeaseKeeper
from speechqueue.workers.supervisor.rescuer import Rescuer
from speechqueue.workers.supervisor.sweeper import Sweeper
from speechqueue.workers.supervisor.waker import Waker

log = logging.getLogger(__name__)

_REWAKE_SECONDS = 0.9
"""How often idle slots try lanes again that had nothing for them."""
_POLL_SECONDS = 0.05
"""With no broker, no other process can wake this one."""
_STOPPING_POLL_SECONDS = 0.01
_SIGN_OFF_SECONDS = 5


class Worker:
    """Serves the queue until it is stopped or, with `until_empty`, nothing is left for it.

    It is `attended` if a command has started it. One that nobody waits for is a service.
    """

    def __init__(
        self,
        settings: Settings,
        config: WorkerConfig,
        *,
        batch: str | None = None,
        until_empty: bool = False,
        attended: bool = False,
    ) -> None:
        # Until it runs it holds nothing, so there is nothing to finish.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: os._exit(0))
        _check_ledger()
        self._app = make_app(settings.broker_url)
        if not (until_empty or attended):
            _wait_for_server(settings.database_url)
        self._spec = register_worker(settings, config, batch)
        self._until_empty = until_empty
        self._link = SlotLink()
        self._db = self._spec.open_database()
        self._scheduler = Scheduler(self._db, config, self._spec.name, batch)
        self._waker = Waker(self._app, self._spec.id, self._spec.slots, self._link)
        self._rescuer = Rescuer(self._spec, self._waker)
        self._heartbeat = Heartbeat(self._spec, self._db, self._waker)
        self._leases = LeaseKeeper(self._spec, self._db, self._waker, self._rescuer)
        self._sweeper = Sweeper(self._spec.open_database())
        self._using_database = threading.Lock()
        """Held while the database is in use, so that Celery forks no slot meanwhile."""
        self._forking = threading.Lock()
        """Held for a fork, and for good once the process is ending."""
        self._stop_requests: SimpleQueue[None] = SimpleQueue()
        """Signal handlers put these. An `Event` would deadlock if one interrupted another."""
        self._stop_by = float("inf")
        self._exit_code = 0
        self._sizes: dict[int, int] = {}
        self._woken_at = -float("inf")

    def stop(self, within_seconds: float = float("inf")) -> None:
        """Let the slots finish their segments, for that long at most, and hand back the rest."""
        self._stop_by = min(self._stop_by, time.monotonic() + within_seconds)
        self._link.stop()
        self._stop_requests.put(None)

    def run(self) -> NoReturn:
        """Take over this process, and end it: with 1 if `until_empty` leaves jobs waiting."""
        spec = self._spec
        # A second Ctrl-C does not wait. A second SIGTERM is only a repeat, as `timeout` sends.
        signal.signal(
            signal.SIGINT, lambda *_: self.stop(0) if self._link.stopping else self.stop()
        )
        signal.signal(signal.SIGTERM, lambda *_: self.stop())
        log.info("worker %s has %d slots, on %s", spec.name, spec.slots, self._db)
        os.register_at_fork(before=self._before_fork, after_in_parent=self._after_fork)
        controller = consumer.make_controller(
            self._app, spec, lambda: Slot(spec, current_process().index, self._link)
        )
        gc.freeze()  # Celery collects before each fork, and that would walk every module.
        for target in (
            self._waker.listen,
            self._waker.publish,
            self._watch_database,
            self._supervise,
        ):
            _start_thread(target)
        controller.start()
        self._exit(1)

    def _before_fork(self) -> None:
        """Close the database, since no SQLite or PostgreSQL connection survives a fork."""
        self._sweeper.suspend()
        self._using_database.acquire()
        self._forking.acquire()
        self._db.close()

    def _after_fork(self) -> None:
        self._forking.release()
        self._using_database.release()
        self._sweeper.resume()

    def _supervise(self) -> None:
        """Kill the slots that hang, and end the process when it is time."""
        said_stopping = False
        while True:
            self._rescuer.kill_hung_slots()
            pause = self._spec.beat_seconds
            if self._link.stopping:
                if not self._busy() or time.monotonic() >= self._stop_by:
                    self._exit(self._exit_code)
                if not said_stopping:
                    log.info("stopping when the current segments are done")
                pause, said_stopping = _STOPPING_POLL_SECONDS, True
            with suppress(Empty):
                self._stop_requests.get(timeout=pause)

    def _watch_database(self) -> None:
        """Beat and look for work, which is all that needs the database."""
        pause = self._spec.beat_seconds if self._spec.settings.broker_url else _POLL_SECONDS
        last_error, due = None, 0.0
        while True:
            with self._using_database:
                try:
                    if time.monotonic() >= due:
                        self._beat()
                        due, last_error = time.monotonic() + self._spec.beat_seconds * 0.9, None
                        self._look_for_work()
                    elif self._waker.idle_slots:
                        self._look_for_work()
                except DatabaseError as error:
                    if str(error) != last_error:
                        log.warning("%s", last_error := str(error))
                    if self._is_fatal(error):
                        self._exit_code = 3
                        self.stop(0)
            if self._waker.may_be_exhausted.wait(pause):
                self._waker.may_be_exhausted.clear()

    def _beat(self) -> None:
        if not self._leases.ended:
            workers.check_format(self._db)
            self._leases.renew()
            self._heartbeat.beat()
            self._leases.revoke_lost()
            self._sweeper.look(self._db)

    def _is_fatal(self, error: DatabaseError) -> bool:
        """Whether the error ends the worker. Only one with `until_empty` gives up on an outage."""
        lasting = self._leases.silent_seconds > OUTAGE_WAIT_SECONDS
        return isinstance(error, SchemaError) or (
            self._until_empty and (lasting or isinstance(error, DiskFullError))
        )

    def _busy(self) -> bool:
        """Whether a slot may yet finish a segment."""
        return any(
            report.activity.must_progress and not _is_suspended(report.process)
            for report, _ in self._waker.reports()
        )

    def _look_for_work(self) -> None:
        """Have the free slots woken if there is work, or stop if there will be none."""
        candidates = next(filter(None, self._scheduler.search()), [])
        sizes = {each.lane.id: each.lane.segments for each in candidates}  # Added jobs change it.
        may_stop = self._until_empty and not (self._link.stopping or self._sweeper.is_sweeping)
        if may_stop and (not sizes or self._waker.exhausted):
            ours = (n for n in lanes.open_lanes(self._db) if self._spec.batch in (None, n.batch))
            self._exit_code = 1 if any(lane.queued for lane in ours) else 0
            self.stop()
        elif sizes and (
            sizes != self._sizes or time.monotonic() - self._woken_at > _REWAKE_SECONDS
        ):
            self._woken_at = time.monotonic()
            self._link.send(None)
        self._sizes = sizes

    def _exit(self, code: int) -> NoReturn:
        """Kill the slots, sign off and end the process. All that counts is in the database."""
        # Celery's own way out can take seconds, or for ever on a broker that has frozen.
        self._forking.acquire()
        self._leases.ended = True
        logging.getLogger("celery").disabled = logging.getLogger("multiprocessing").disabled = True
        children = psutil.Process().children(recursive=True)
        slots = {name for child in children if (name := processes.name_of(child.pid))}
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        signing_off = _start_thread(lambda: self._sign_off(slots, code))
        signing_off.join(_SIGN_OFF_SECONDS)
        if signing_off.is_alive():
            log.warning("stopping without signing off, since %s keeps it waiting", self._db)
        psutil.wait_procs(children, timeout=1)
        os._exit(code)

    def _sign_off(self, slots: set[str], code: int) -> None:
        with suppress(DatabaseError):
            self._leases.hand_back(slots)
            self._heartbeat.sign_off()
            if code == 1 and self._until_empty and self._spec.batch is None:
                self._log_waiting_jobs()
        self._db.close()

    def _log_waiting_jobs(self) -> None:
        for batch in read_status(self._db, own_worker=processes.this_process()).batches:
            for waiting in batch.waiting:
                jobs = count(waiting.jobs, "job")
                log.warning("batch %s still has %s waiting: %s", batch.name, jobs, waiting.reason)


def _check_ledger() -> None:
    """Refuse to start if no slot could, since a slot that cannot start cannot say why."""
    try:
        MemoryLedger()
    except ModelError as error:
        raise SpeechQueueError(str(error)) from None


def _wait_for_server(database_url: str) -> None:
    """Wait until PostgreSQL answers. After a power cut, a board may be up before it is."""
    with closing(Database(database_url)) as db:
        last_error = None
        while True:
            try:
                db.now()
                return
            except DatabaseError as error:
                if db.is_local or isinstance(error, SchemaError):
                    raise
                if str(error) != last_error:
                    log.warning("%s; waiting for it", last_error := str(error))
            time.sleep(1)


def _is_suspended(process: str) -> bool:
    try:
        return bool(psutil.Process(processes.pid_of(process)).status() == psutil.STATUS_STOPPED)
    except psutil.NoSuchProcess:
        return False


def _start_thread(target: Callable[[], object]) -> threading.Thread:
    def run() -> None:
        try:
            target()
        except BaseException:
            # A worker without this thread would look alive and do nothing.
            log.exception("the worker cannot go on")
            os._exit(1)

    (thread := threading.Thread(target=run, daemon=True)).start()
    return thread
