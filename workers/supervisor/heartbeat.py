"""A worker's report of itself, which it writes to the database at each beat."""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import asdict

from speechqueue.domain.publications import OfferedPlan, plan_names
from speechqueue.domain.reports.status import SlotStatus, WorkerReport
from speechqueue.jobs import processes
from speechqueue.speech.memory.usage import pools
from speechqueue.storage import workers
from speechqueue.storage.db.database import Database
from speechqueue.workers import host
from speechqueue.workers.engine_files import EngineFiles, replaced_engines
from speechqueue.workers.offers import Offer, published_offers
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
        offers, chip = published_offers(self._db, spec.config), host.read_soc()
        set_aside = {id: reason for slot in slots for id, reason in slot.set_aside.items()}
        report = WorkerReport(
            slots=[statuses.get(index, SlotStatus()) for index in range(spec.slots)],
            voices=served_voices(self._db, spec.config),
            models=served_models(self._db, spec.config, {*tried, *offers}),
            published={name: plan_names(offer.plans_for(chip)) for name, offer in offers.items()},
            chip=chip,
            batch=spec.batch,
            available_bytes=min(pool.available_bytes for pool in pools()),
            broker_error=self._waker.broker_error,
            **vars(host.read_sensors()),
        )
        workers.beat(
            self._db,
            spec.id,
            spec.name,
            processes.this_process(),
            asdict(report)
            | {
                "replaced_engines": replaced_engines(self._failed_engines),
                "offered_plans": _offered_plans(offers.values(), chip, set_aside),
            },
            spec.lease_seconds,
        )


def _offered_plans(
    offers: Iterable[Offer], chip: str | None, set_aside: Mapping[int, str]
) -> list[OfferedPlan]:
    """List the published plans of the worker's voices. `status` joins them with their checks."""
    found = {}
    for offer in sorted(offers, key=lambda offer: offer.default_plan is None):
        for each in offer.published_plans:
            why_skipped = each.explain_other_chip(chip) or set_aside.get(each.id)
            found[each.id] = OfferedPlan(each.id, offer.default_plan is None, why_skipped)
    return list(found.values())
