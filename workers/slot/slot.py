"""A slot is one child process. Each wake-up has it choose a lane and render one bundle."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from speechqueue.domain.errors import DatabaseError
from speechqueue.domain.publications import Publication
from speechqueue.domain.reports.status import SlotStatus
from speechqueue.jobs.processes import this_process
from speechqueue.speech.errors import ModelError, RefusalError
from speechqueue.speech.rendering.loader import Loader
from speechqueue.speech.route import OpenRoute, open_route
from speechqueue.storage.queue import claims, failed_engines
from speechqueue.storage.queue.claims import LeaseHolder
from speechqueue.workers.engine_files import EngineFiles
from speechqueue.workers.ipc import Activity, SlotLink, SlotReport
from speechqueue.workers.published.checker import Checker
from speechqueue.workers.published.copies import Copies
from speechqueue.workers.scheduling import Candidate, Scheduler, UrgentWork, rank
from speechqueue.workers.slot.bundle import Bundle, fewest_segments
from speechqueue.workers.slot.choosing import Choice, Chooser
from speechqueue.workers.slot.leases import Leases
from speechqueue.workers.slot.listeners import Listeners
from speechqueue.workers.slot.obstacles import (
    ObstacleError,
    Obstacles,
    OtherPinError,
    OutOfServiceError,
)
from speechqueue.workers.spec import WorkerSpec

log = logging.getLogger(__name__)

BUNDLE_SECONDS = 2
"""A bundle is sized to last this long, which makes its wake-up and claim under 1% of its cost."""
MAX_BUNDLE_SEGMENTS = 256
_STOP_WAIT_SECONDS = 5
"""How long in all the database may keep a slot waiting once its worker is asked to stop."""


class _LastRun(NamedTuple):
    """What a loaded route last served."""

    candidate: Candidate
    choice: Choice

    @property
    def label(self) -> str:
        """How `status` names the route."""
        model, chosen = self.candidate.model, self.choice.chosen
        name = model.name if isinstance(model, Publication) else Path(model.source).name
        plan = f", plan {chosen.name}" if chosen.name else ""
        version = f" version {chosen.version}" if chosen.version else ""
        return f"{name} ({self.choice.plan.impl}{plan}{version})"


class Slot:
    segments_per_bundle = 1
    """It follows the pace of the last bundle."""

    def __init__(self, spec: WorkerSpec, index: int, link: SlotLink) -> None:
        self._spec, self._index, self._link = spec, index, link
        spec.keep_to_big_cores()
        self._db = db = spec.open_database()
        self._scheduler = Scheduler(db, spec.config, spec.name, spec.batch)
        holder = LeaseHolder(spec.name, spec.id, this_process(), spec.lease_seconds)
        self._leases = Leases(db, holder, link, self._report)
        self._obstacles = Obstacles(db, spec.id, index)
        self._failed_engines: set[EngineFiles] = set()
        min_free_bytes = spec.config.min_free_memory_mb * 2**20
        self._loader = Loader(index, spec.config.threads, min_free_bytes, self._note_progress)
        self._copies = Copies(db, spec.config.published_cache_mb)
        checker = Checker(db, spec, index, self._copies, self._loader)
        self._chooser = Chooser(self._copies, checker, self._report)
        self._last_runs: dict[OpenRoute, _LastRun] = {}
        self._activity = Activity.WAITING
        self._voices: set[str] = set()
        self._reported_at = self._stop_waited_seconds = 0.0
        db.on_wait = self._note_wait

    def wake(self) -> None:
        self._report(Activity.WOKEN)
        outcome = Activity.WAITING
        try:
            self._leases.release()  # Whatever an outage kept this slot from handing back.
            self._obstacles.clear_inherited()
            if not self._link.stopping:
                outcome = self._work()
        except DatabaseError as error:
            log.info("%s", error)
        finally:
            self._report(outcome)

    def _work(self) -> Activity:
        more_to_come = False
        for candidates in self._scheduler.search():
            ranked = rank(candidates, [run.candidate for run in self._loaded()])
            for candidate in ranked:
                if not self._obstacles.blocks(candidate.lane):
                    outcome = self._try(candidate, ranked)
                    if outcome is Activity.WORKED:
                        return outcome
                    more_to_come |= outcome is Activity.WAITING
        self._obstacles.keep_only(candidate.lane for candidate in candidates)
        if self._obstacles:
            # Stay busy, so that the next wake-up goes to a slot that may do better.
            time.sleep(0.05)
        return Activity.WAITING if more_to_come or self._obstacles.may_pass else Activity.EXHAUSTED

    def _try(self, candidate: Candidate, ranked: Sequence[Candidate]) -> Activity:
        """Render a bundle of the lane, or note what stands in the way."""
        lane = candidate.lane
        try:
            outcome = self._chooser.work(candidate, partial(self._render, candidate, ranked))
            if outcome is not Activity.EXHAUSTED:
                self._obstacles.clear(lane.id)
            return outcome
        except ObstacleError as error:
            self._obstacles.meet(lane, error.kind, str(error))
        except RefusalError as error:
            self._obstacles.meet(lane, "memory", str(error))
        except ModelError as error:
            self._obstacles.meet(lane, "model", str(error))
        except DatabaseError as error:  # A full disk may still take small writes.
            self._obstacles.meet(lane, "database", str(error))
        except Exception as error:  # One lane's trouble must not keep the slot from the rest.
            log.exception("batch %s raised an error", lane.batch)
            self._obstacles.meet(lane, "model", f"{type(error).__name__}: {error}")
        return Activity.EXHAUSTED

    def _render(
        self, candidate: Candidate, ranked: Sequence[Candidate], choice: Choice
    ) -> Activity:
        try:
            route = self._open_route(candidate, choice)
            if self._render_bundle(route, choice, candidate, ranked):
                return Activity.WORKED
        except OutOfServiceError as error:
            self._failed_engines.add(replace(error.files, is_published=bool(choice.publication)))
            raise
        if claims.has_work_ahead(self._db, candidate.lane.id, route.pin):
            return Activity.WAITING
        if claims.has_work_ahead(self._db, candidate.lane.id, None):
            raise OtherPinError
        return Activity.EXHAUSTED

    def _open_route(self, candidate: Candidate, choice: Choice) -> OpenRoute:
        if self._activity is not Activity.FETCHING:
            self._report(Activity.FETCHING)
        model, lane = choice.model, candidate.lane
        try:
            route = open_route(model, choice.plan, lane.mode, lane.frames_per_event)
        except OSError as error:
            raise ModelError(f"cannot open model {model.source}: {error}") from error
        else:
            self._voices.add(lane.voice)
        finally:
            self._report(Activity.WORKING)
        if lane.model_digest not in (None, route.model_digest):
            raise ObstacleError(
                "pin",
                f"in this batch, voice {lane.voice!r} is model {lane.model_digest:.12}, but this "
                f"worker has another model, {route.model_digest:.12}; run a worker with the "
                "batch's, or stop all that have it and submit again to render with this one",
            )
        if reason := failed_engines.out_of_service(self._db, self._spec.id).get(route.engine_key):
            self._loader.unload(route)
            raise OutOfServiceError(route, reason)
        self._last_runs[route] = _LastRun(candidate, choice)
        return route

    def _render_bundle(
        self, route: OpenRoute, choice: Choice, candidate: Candidate, ranked: Sequence[Candidate]
    ) -> bool:
        """Claim and render one bundle. False if the lane had nothing for this slot just now."""
        urgent_work = UrgentWork(self._scheduler, candidate.lane.priority, ranked)
        listeners = Listeners(self._db, self._spec.config, self._copies, self._report)
        bundle = Bundle(
            self._db, self._leases, self._loader, self._link, route, choice, urgent_work, listeners
        )
        # Near its end a lane is taken in smaller bundles, so that the slots finish together.
        share = 1 + candidate.lane.segments_left // (2 * self._spec.slots)
        wanted = max(self.segments_per_bundle, fewest_segments(route))
        limit = 1 if route.family.batched else min(wanted, share)
        started = time.monotonic()
        try:
            if not bundle.claim(candidate, limit):
                return False
            bundle.render(filter(candidate.can_share_bundle, ranked), 2 * BUNDLE_SECONDS)
        finally:
            self._leases.release()
        pace = bundle.ended / (time.monotonic() - started)
        fitting = min(pace * BUNDLE_SECONDS, 4 * self.segments_per_bundle, MAX_BUNDLE_SEGMENTS)
        self.segments_per_bundle = max(1, round(fitting))
        return True

    def _loaded(self) -> list[_LastRun]:
        return [self._last_runs[route] for route in self._loader.loaded()]

    def _note_progress(self) -> None:
        if time.monotonic() - self._reported_at > 0.5:
            self._report(
                Activity.FETCHING if self._activity is Activity.FETCHING else Activity.WORKING
            )

    def _note_wait(self, seconds: float) -> None:
        """Report a wait for the database as progress, unless it has held up a stop for too long."""
        if self._link.stopping:
            self._stop_waited_seconds += seconds
        if self._stop_waited_seconds > _STOP_WAIT_SECONDS:
            self._report(Activity.WAITING)
        else:
            self._note_progress()

    def _report(self, activity: Activity) -> None:
        loader, leases = self._loader, self._leases
        loaded = sorted({run.label for run in self._loaded()})
        status = SlotStatus(activity.busy, loaded, loader.estimated_bytes, loader.peak_rss_bytes)
        self._link.send(
            SlotReport(
                self._index,
                leases.holder.process,
                activity,
                tuple(leases.tokens),
                status,
                frozenset(self._voices),
                tuple(self._failed_engines),
                self._chooser.set_aside,
            )
        )
        self._activity, self._reported_at = activity, time.monotonic()
