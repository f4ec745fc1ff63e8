"""One bundle, from claim to commit: reuse what is stored, and render and listen to the rest."""

import logging
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace

from speechqueue.domain.clips import Clip
from speechqueue.domain.errors import DatabaseError
from speechqueue.domain.lanes import Lane
from speechqueue.domain.publications import Publication
from speechqueue.domain.routes import ChosenPlan
from speechqueue.domain.segments import Segment
from speechqueue.domain.takes import Need, Take, Takes, Verdict
from speechqueue.speech.errors import (
    EngineCheckError,
    EngineRunError,
    ModelError,
    RefusalError,
    SegmentError,
    SpeechError,
)
from speechqueue.speech.rendering.loader import Loader
from speechqueue.speech.rendering.pipeline import Pipeline
from speechqueue.speech.route import OpenRoute
from speechqueue.storage.db.database import Database
from speechqueue.storage.publishing import publications
from speechqueue.storage.queue import clips, failed_engines
from speechqueue.storage.queue.claims import Claim
from speechqueue.storage.queue.clips import StoredClip
from speechqueue.storage.queue.commits import Failed, Outcome
from speechqueue.workers.ipc import SlotLink
from speechqueue.workers.published.copies import NotYetError
from speechqueue.workers.scheduling import Candidate, UrgentWork
from speechqueue.workers.slot.choosing import Choice
from speechqueue.workers.slot.leases import Leases
from speechqueue.workers.slot.listeners import Listeners
from speechqueue.workers.slot.obstacles import ObstacleError, OutOfServiceError
from speechqueue.workers.slot.taking import Taking, usable_takes

log = logging.getLogger(__name__)

_UNSAVED_SECONDS = 0.1
"""Segments are committed as they end, but those quicker than this share a transaction."""
_FEWEST_ON_NPU = 10
"""The CPU works alone on a bundle's first segment and the NPU on its last, so many lie between."""


def fewest_segments(route: OpenRoute) -> int:
    """The fewest segments that are worth a bundle, however long they take."""
    return _FEWEST_ON_NPU if route.on_npu else 1


class Bundle:
    def __init__(
        self,
        db: Database,
        leases: Leases,
        loader: Loader,
        link: SlotLink,
        route: OpenRoute,
        choice: Choice,
        urgent_work: UrgentWork,
        listeners: Listeners,
    ) -> None:
        self._db, self._leases, self._loader, self._link = db, leases, loader, link
        self._route, self._urgent_work, self._listeners = route, urgent_work, listeners
        self._choice = choice
        self._todo: dict[int, Taking] = {}
        """The segments that are still held and have no outcome yet."""
        self._claims: dict[int, Claim] = {}
        """Each segment's claim. Like `_todo` and `_unsaved`, it is keyed by segment id."""
        self._unsaved: dict[int, Outcome] = {}
        self._started: list[Segment] = []
        """The takes that the pipeline has begun, in its order."""
        self._retakes: deque[Segment] = deque()
        """Those that it is to begin next."""
        self._engine_failed = False
        self._load_seconds = 0.0
        self._is_retry = False
        """Whether the claim is a later attempt, whose segment is rendered alone."""
        self.ended = 0

    def claim(self, candidate: Candidate, limit: int) -> bool:
        """Take up to `limit` more segments. False if the lane has none for this slot."""
        lane, published = candidate.lane, self._choice.publication
        plan = self._choice.chosen if published else ChosenPlan(candidate.plan_name)
        claim = self._leases.claim(lane, self._route, plan, limit, retries=not self._todo)
        if claim is None:
            return False
        # A withdrawal starts again the jobs that it finds begun. It may have missed this claim.
        used = (each for each in (candidate.model, published) if isinstance(each, Publication))
        if not all(publications.stands(self._db, each.id) for each in used):
            raise NotYetError
        self._is_retry = claim.attempt > 1
        stored = clips.find_takes(self._db, claim)
        for segment in claim.segments:
            self._claims[segment.id] = claim
            self._begin(segment, stored.get(segment.id, ()), candidate.listens)
        self._save()
        return True

    def render(self, companions: Iterable[Candidate], for_seconds: float) -> None:
        """Work until all is done, the time is up or more urgent work has come.

        The caller hands back what is left. A family that steps segments together first fills the
        bundle from the `companions`.
        """
        if not self._todo:
            return
        batch = self._claims[next(iter(self._todo))].lane.batch
        try:
            self._listen_to_stored(for_seconds)
            if self._first_takes():
                pipeline = self._load()
                if self._route.family.batched:
                    self._fill(pipeline, companions)
                    pipeline = self._load()  # The companions may want other parts.
                self._run(pipeline, deadline=time.monotonic() + for_seconds)
        except (DatabaseError, ModelError, NotYetError, ObstacleError, RefusalError):
            raise
        except Exception as error:
            log.exception("a segment of batch %s raised an error", batch)
            running = [segment.id for segment in self._started if segment.id in self._todo]
            for id in running or list(self._todo):
                self._end(id, Failed(f"{type(error).__name__}: {error}", transient=True))
            self._loader.unload(self._route)
        self._save()

    def _begin(self, segment: Segment, stored: Iterable[StoredClip], voice_listens: bool) -> None:
        """End a segment that its stored takes settle, and keep any other to work on."""
        try:
            listening = self._listeners.find(segment, voice_listens)
        except SegmentError as error:
            self._unsaved[segment.id] = Failed(str(error))
            return
        varies = not (segment.options.greedy and self._route.family.can_be_greedy)
        usable = usable_takes(self._db, segment, stored)
        takes = Takes(segment, usable, listening and listening.standard, varies)
        self._todo[segment.id] = Taking(takes, listening)
        if isinstance(verdict := takes.judge(), Verdict):
            self._end(segment.id, verdict)

    def _listen_to_stored(self, for_seconds: float) -> None:
        """Listen to the stored takes that need only that, for which no voice is loaded."""
        self._load_listeners()
        deadline = time.monotonic() + for_seconds
        for id in list(self._todo):
            if id in self._todo and self._need(id).work == "listen":
                self._advance(id)
                if self._link.stopping or time.monotonic() >= deadline:
                    return

    def _need(self, segment_id: int) -> Need:
        need = self._todo[segment_id].takes.judge()
        assert isinstance(need, Need)
        return need

    def _first_takes(self) -> list[Segment]:
        """List the take that each segment is to have rendered, if it has come to that."""
        needs = ((taking.segment, self._need(id)) for id, taking in self._todo.items())
        return [replace(each, take=need.number) for each, need in needs if need.work == "render"]

    def _load_listeners(self) -> None:
        used = {taking.listening.weights for taking in self._todo.values() if taking.listening}
        parts = [weights.part() for weights in used]
        self._load_seconds += self._loader.load_listeners(parts, self._route)

    def _load(self) -> Pipeline:
        self._load_listeners()
        verify = any(each.segment.options.verify != "none" for each in self._todo.values())
        pipeline = self._loader.load(self._route, verify)
        self._load_seconds += pipeline.load_seconds
        return pipeline

    def _fill(self, pipeline: Pipeline, companions: Iterable[Candidate]) -> None:
        for companion in () if self._is_retry else companions:
            while (room := pipeline.bundle_size - len(self._todo)) > 0:
                if not self.claim(companion, room):
                    break

    def _run(self, pipeline: Pipeline, deadline: float) -> None:
        """Render the first takes, and in further rounds the retakes that came up too late."""
        firsts = self._in_time(pipeline, deadline)
        while True:
            self._started, segments = [], self._segments_to_start(pipeline, firsts)
            with closing(pipeline.render(segments, self._drops_segments_in_flight)) as results:
                for index, result in results:
                    self._record(self._started[index], result)
                    if self._link.stopping or not self._todo:
                        break
            if not (self._retakes and self._started):
                break
        if self._engine_failed:  # The next attempt gets a fresh context.
            self._loader.unload(self._route)

    def _in_time(self, pipeline: Pipeline, deadline: float) -> Iterator[Segment]:
        """Yield the first takes, until the time is up or more urgent work has come."""
        for place, segment in enumerate(self._first_takes()):
            is_late = place >= fewest_segments(self._route) and time.monotonic() >= deadline
            if place >= pipeline.bundle_size and (is_late or self._urgent_work.has_arrived()):
                return
            yield segment

    def _segments_to_start(
        self, pipeline: Pipeline, firsts: Iterator[Segment]
    ) -> Iterator[Segment]:
        """Yield each take when the pipeline is ready for it, unless it was cancelled or lost.

        A retake goes first, and however late, since handing it back would lose the earlier takes.
        """
        while not (self._engine_failed or self._link.stopping):
            if not (segment := self._retakes.popleft() if self._retakes else next(firsts, None)):
                return
            if segment.id not in self._todo:
                continue
            try:
                ready = self._with_shared_frames(pipeline, segment)
            except (EngineCheckError, EngineRunError, SegmentError) as error:
                self._record(segment, error)
            else:
                self._started.append(ready)
                yield ready

    def _drops_segments_in_flight(self) -> bool:
        """Whether to drop batched segments for urgent work, which cannot wait for all to end."""
        return self._route.family.batched and self._urgent_work.has_arrived()

    def _record(self, segment: Segment, result: Clip | SpeechError) -> None:
        if isinstance(result, EngineCheckError):
            raise self._take_engine_out(result)
        self._engine_failed |= isinstance(result, EngineRunError)
        if isinstance(result, SpeechError):
            log.info("a segment of batch %s failed: %s", self._lane(segment).batch, result)
            self._end(segment.id, Failed(str(result), not isinstance(result, SegmentError)))
            self._save()
        elif taking := self._todo.get(segment.id):
            taking.takes.add(Take(segment.take, result, fault=result.fault))
            if need := self._advance(segment.id):
                self._retakes.append(replace(taking.segment, take=need.number))

    def _advance(self, segment_id: int) -> Need | None:
        """Bring a segment to its verdict, or return the take that must first be rendered."""
        if isinstance(step := self._todo[segment_id].advance(self._db, self._loader), Need):
            return step
        self._end(segment_id, replace(step, takes=list(map(self._with_slot_cost, step.takes))))
        self._save_if_due()
        return None

    def _with_shared_frames(self, pipeline: Pipeline, segment: Segment) -> Segment:
        """Give a comparison's segment the frames that were stored first, for all to decode."""
        if not segment.options.shared_frames:
            return segment
        db, lane, key = self._db, self._lane(segment), self._route.frames_key(segment)
        key += f"/{segment.take}" * (segment.take > 1)
        if (frames := clips.read_frames(db, lane.batch_id, key)) is None:
            clips.store_frames(db, lane.id, key, pipeline.make_frames(segment))
            frames = clips.read_frames(db, lane.batch_id, key)
        return replace(segment, frames=frames)

    def _with_slot_cost(self, take: Take) -> Take:
        """Add the slot's loading and memory to a rendered take, once it has been listened to."""
        if (clip := take.clip) is None:
            return take
        cost = replace(
            clip.cost,
            load_seconds=self._load_seconds,
            estimated_bytes=self._loader.estimated_bytes,
            peak_rss_bytes=self._loader.peak_rss_bytes,
        )
        self._load_seconds = 0.0
        return replace(take, clip=replace(clip, cost=cost))

    def _lane(self, segment: Segment) -> Lane:
        return self._claims[segment.id].lane

    def _take_engine_out(self, error: EngineCheckError) -> ObstacleError:
        self._save()  # A check that passed earlier vouches for what came before it.
        reason = f"out of service until it is replaced or the worker restarts: {error}"
        worker_id = self._leases.holder.worker_id
        reopened = failed_engines.take_out(self._db, worker_id, self._route.engine_key, reason)
        log.error("%s (%d jobs are queued again)", reason, reopened)
        return OutOfServiceError(self._route, reason)

    def _end(self, segment_id: int, outcome: Outcome) -> None:
        if self._todo.pop(segment_id, None):
            self._unsaved[segment_id] = outcome
            self.ended += 1

    def _save_if_due(self) -> None:
        verdicts = (each for each in self._unsaved.values() if isinstance(each, Verdict))
        if sum(verdict.work_seconds for verdict in verdicts) >= _UNSAVED_SECONDS:
            self._save()

    def _save(self) -> None:
        """Commit the outcomes, and learn which segments were cancelled or lost meanwhile."""
        unsaved, self._unsaved = self._unsaved, {}
        for claim in {self._claims[id].token: self._claims[id] for id in unsaved}.values():
            outcomes = {id: unsaved[id] for id in unsaved if self._claims[id] is claim}
            held = self._leases.commit(claim, outcomes)
            self._todo = {
                id: s for id, s in self._todo.items() if self._claims[id] is not claim or id in held
            }
