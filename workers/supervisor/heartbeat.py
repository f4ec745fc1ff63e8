"""A worker's report of itself, which it writes to the database at each beat."""

import threading
from dataclasses import asdict

from speechqueue.domain.reports.status import SlotStatus, WorkerReport
from speechqueue.jobs import processes
from speechqueue.speech.memory.usage import pools
from speechqueue.storage import workers
from speechqueue.storage.db.database import Database
from speechqueue.workers.engine_files import EngineFiles, replaced_engines
from speechqueue.workers.host import read_sensors
from speechqueue.workers.spec import WorkerSpec
from speechqueue.workers.supervisor.waker import Waker
from speechqueue.workers.voices import served_models, served_voices


class Heartbeat:
    def __init__(self, spec: WorkerSpec, db: Database, waker: Waker) -> None:
        self._spec, self._db, self._waker = spec, db, waker
        self._failed_engines: set[EngineFiles] = set()
        self._beating = threading.Lock()
        self._signed_off = False

    def beat(self) -> None:
        with self._beating:
            if not self._signed_off:
                self._report()

    def sign_off(self) -> None:
        with self._beating:  # A beat that landed later would have the worker live again.
            self._signed_off = True
            workers.sign_off(self._db, self._spec.id)

    def _report(self) -> None:
        spec = self._spec
        slots = [slot for slot, _ in self._waker.reports()]
        statuses = {slot.index: slot.status for slot in slots}
        tried = {voice for slot in slots for voice in slot.voices}
        self._failed_engines.update(*(slot.failed_engines for slot in slots))
        report = WorkerReport(
            slots=[statuses.get(index, SlotStatus()) for index in range(spec.slots)],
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
