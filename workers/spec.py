"""Who a worker is and what it is there for. The supervisor and its slots hold the same spec."""

import os
import secrets
from contextlib import closing
from dataclasses import dataclass

from speechqueue.jobs import processes
from speechqueue.jobs.settings import Settings
from speechqueue.speech.engines.rknn import count_cores
from speechqueue.speech.families import FAMILIES
from speechqueue.storage import voices, workers
from speechqueue.storage.db.database import Database
from speechqueue.workers import host
from speechqueue.workers.config import FEWEST_STALL_SECONDS, WorkerConfig
from speechqueue.workers.offers import find_offers, published_offers
from speechqueue.workers.scheduling import Scheduler
from speechqueue.workers.voices import register_voices


@dataclass(frozen=True)
class WorkerSpec:
    id: str
    """New at each start. It names the worker's Celery queue."""
    name: str
    slots: int
    settings: Settings
    config: WorkerConfig
    batch: str | None
    """The only batch that it works on, if it belongs to a command."""

    @property
    def lease_seconds(self) -> float:
        return self.settings.lease_seconds

    @property
    def beat_seconds(self) -> float:
        return min(1, self.lease_seconds / 4)

    @property
    def stall_seconds(self) -> float:
        return self.config.stall_seconds or max(FEWEST_STALL_SECONDS, 2 * self.lease_seconds)

    def keep_to_big_cores(self) -> None:
        """Keep this process on the big cores, unless the slots that were asked for outnumber them.

        Threads that share a piece of work all wait for the one that is on a small core.
        """
        if self.slots <= len(big_cores := host.find_big_cores()):
            os.sched_setaffinity(0, big_cores)

    def open_database(self) -> Database:
        # A worker that freezes with a batch locked must lose the lock before others lose a lease.
        idle_seconds = min(10, max(1, self.lease_seconds / 2))
        url = self.settings.database_url
        return Database(url, idle_seconds=idle_seconds, application=workers.APPLICATION)


def register_worker(settings: Settings, config: WorkerConfig, batch: str | None) -> WorkerSpec:
    """Enter this process in the database as a worker, with its voices."""

    def pick_name(taken: set[str]) -> str:
        return config.name or host.first_free_name(taken)

    id, process = secrets.token_hex(8), processes.this_process()
    with closing(Database(settings.database_url)) as db:
        register_voices(db, config)
        name = workers.register(
            db, id, pick_name, process, processes.is_gone, settings.lease_seconds, batch
        )
        slots = config.slots or _default_slots(db, config, name, batch)
    return WorkerSpec(id, name, slots, settings, config, batch)


def _default_slots(db: Database, config: WorkerConfig, name: str, batch: str | None) -> int:
    """Choose one slot a big core, at most one an NPU core, or just one if a family batches."""
    scheduler = Scheduler(db, config, name, batch)
    *_, waiting = scheduler.search()
    families = {candidate.lane.family for candidate in waiting}
    uses_npu = any(candidate.uses_npu for candidate in waiting)
    if batch is None:  # Work that is yet to come counts too.
        offers = find_offers(db, config, config.voices) | published_offers(db, config)
        families |= {voice.family for voice in voices.read_some(db, offers).values()}
        uses_npu |= any(offer.uses_npu(scheduler.chip) for offer in offers.values())
    if any(FAMILIES[family].batched for family in families):
        return 1
    cores = len(host.find_big_cores())
    return min(cores, count_cores(scheduler.chip)) if scheduler.chip and uses_npu else cores
