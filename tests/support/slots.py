"""A worker with one slot and no Celery, which a test wakes by hand."""

import secrets
from types import SimpleNamespace

from speechqueue.jobs import processes
from speechqueue.jobs.settings import Settings
from speechqueue.storage import workers
from speechqueue.workers.config import load_config
from speechqueue.workers.ipc import Activity
from speechqueue.workers.slot.slot import Slot
from speechqueue.workers.spec import WorkerSpec
from speechqueue.workers.supervisor.heartbeat import Heartbeat
from speechqueue.workers.voices import register_voices, served_voices


class _Link:
    """Stands in for the parent's end of the link."""

    stopping = False

    def send(self, report):
        self.last = report


class HandWorker:
    def __init__(self, config_path=None, name="hand", id=None, **flags):
        """With the `id` of an earlier one, it is a new slot of that worker."""
        config = load_config(config_path, **flags)
        spec = WorkerSpec(id or secrets.token_hex(4), name, 1, Settings.load(), config, None)
        self._id, self._db, self._link = spec.id, spec.open_database(), _Link()
        register_voices(self._db, config)
        report = {"slots": [{}], "voices": served_voices(self._db, config)}
        workers.beat(self._db, spec.id, name, processes.this_process(), report, 600)
        self._slot = Slot(spec, 0, self._link)
        waker = SimpleNamespace(reports=lambda: [(self._link.last, 0)], broker_error=None)
        self.beat = Heartbeat(spec, self._db, waker).beat

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """Give back the slot's memory and its reservation, as a real one does when it ends."""
        loader = self._slot._loader
        for route in loader.loaded():
            loader.unload(route)
        for listener in list(loader._listeners.values()):
            loader._unload_listener(listener)
        self._db.close()

    def sign_off(self):
        workers.sign_off(self._db, self._id)

    def wake(self):
        """Render one bundle. False if there was none."""
        self._slot.wake()
        return self._link.last.activity is Activity.WORKED

    def drain(self):
        while self.wake():
            pass
