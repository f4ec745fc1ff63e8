"""One bundle, from claim to commit: reuse what is stored, load the model, render the rest."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace

from speechqueue.domain.clips import Clip
from speechqueue.domain.errors import DatabaseError
from speechqueue.domain.lanes import Lane
from speechqueue.domain.segments import Segment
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
from speechqueue.storage.queue import clips, failed_engines
from speechqueue.storage.queue.claims import Claim
from speechqueue.storage.queue.commits import Failed, Outcome, Reused
from speechqueue.workers.ipc import SlotLink
from speechqueue.workers.scheduling import Candidate, UrgentWork
from speechqueue.workers.slot.leases import Leases
from speechqueue.workers.slot.obstacles import ObstacleError, OutOfServiceError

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
        urgent_work: UrgentWork,
    ) -> None:
        self._db, self._leases, self._loader, self._link = db, leases, loader, link
        self._route, self._urgent_work = route, urgent_work
        self._todo: dict[int, Segment] = {}
        """The segments that are still held and have no outcome yet."""
        self._claims: dict[int, Claim] = {}
        """Each segment's claim. Like `_todo` and `_unsaved`, it is keyed by segment id."""
        self._unsaved: dict[int, Outcome] = {}
        self._started: list[Segment] = []
        """Those that the pipeline has taken, in its order."""
        self._engine_failed = False
        self._load_seconds = 0.0
        self._is_retry = False
        """Whether the claim is a later attempt, whose segment is rendered alone."""
        self.ended = 0

    def claim(self, candidate: Candidate, limit: int) -> bool:
        """Take up to `limit` more segments. False if the lane has none for this slot."""
        lane, plan = candidate.lane, candidate.plan_name
        claim = self._leases.claim(lane, self._route, plan, limit, retries=not self._todo)
        if claim is None:
            return False
        self._is_retry = claim.attempt > 1
        for segment in claim.segments:
            self._todo[segment.id], self._claims[segment.id] = segment, claim
        for segment_id, clip_id in clips.find_reusable(self._db, claim).items():
            self._end(segment_id, Reused(clip_id))
        self._save()
        return True

    def render(self, companions: Iterable[Candidate], for_seconds: float) -> None:
        """Render until all is done, the time is up or more urgent work has come.

        The caller hands back what is left. A family that steps segments together first fills the
        bundle from the `companions`.
        """
        if not self._todo:
            return
        batch = self._lane(next(iter(self._todo.values()))).batch
        try:
            pipeline = self._load()
            if self._route.family.batched:
                self._fill(pipeline, companions)
                pipeline = self._load()  # The companions may want the reference decoder.
            self._run(pipeline, deadline=time.monotonic() + for_seconds)
        except (DatabaseError, ModelError, ObstacleError, RefusalError):
            raise
        except Exception as error:
            log.exception("a segment of batch %s raised an error", batch)
            running = [segment for segment in self._started if segment.id in self._todo]
            for segment in running or list(self._todo.values()):
                self._end(segment.id, Failed(f"{type(error).__name__}: {error}", transient=True))
            self._loader.unload(self._route)
        self._save()

    def _load(self) -> Pipeline:
        verify = any(segment.options.verify != "none" for segment in self._todo.values())
        pipeline = self._loader.load(self._route, verify)
        self._load_seconds += pipeline.load_seconds
        return pipeline

    def _fill(self, pipeline: Pipeline, companions: Iterable[Candidate]) -> None:
        for companion in () if self._is_retry else companions:
            while (room := pipeline.bundle_size - len(self._todo)) > 0:
                if not self.claim(companion, room):
                    break

    def _run(self, pipeline: Pipeline, deadline: float) -> None:
        segments = self._segments_to_start(pipeline, deadline)
        with closing(pipeline.render(segments, until=self._drops_segments_in_flight)) as results:
            for index, result in results:
                self._record(self._started[index], result)
                if self._link.stopping or not self._todo:
                    break
        if self._engine_failed:  # The next attempt gets a fresh context.
            self._loader.unload(self._route)

    def _segments_to_start(self, pipeline: Pipeline, deadline: float) -> Iterator[Segment]:
        """Yield each segment when the pipeline is ready for it, unless it was cancelled or lost."""
        for place, segment in enumerate(list(self._todo.values())):
            is_late = place >= fewest_segments(self._route) and time.monotonic() >= deadline
            is_first = place < pipeline.bundle_size
            if self._engine_failed or self._link.stopping:
                return
            if not is_first and (is_late or self._urgent_work.has_arrived()):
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
        self._end(segment.id, self._outcome(segment, result))
        self._save_if_due()

    def _with_shared_frames(self, pipeline: Pipeline, segment: Segment) -> Segment:
        """Give a comparison's segment the frames that were stored first, for all to decode."""
        if not segment.options.shared_frames:
            return segment
        db, lane, key = self._db, self._lane(segment), self._route.frames_key(segment)
        if (frames := clips.read_frames(db, lane.batch_id, key)) is None:
            clips.store_frames(db, lane.id, key, pipeline.make_frames(segment))
            frames = clips.read_frames(db, lane.batch_id, key)
        return replace(segment, frames=frames)

    def _outcome(self, segment: Segment, result: Clip | SpeechError) -> Outcome:
        if isinstance(result, SpeechError):
            log.info("a segment of batch %s failed: %s", self._lane(segment).batch, result)
            return Failed(str(result), transient=not isinstance(result, SegmentError))
        cost = replace(
            result.cost,
            load_seconds=self._load_seconds,
            estimated_bytes=self._loader.estimated_bytes,
            peak_rss_bytes=self._loader.peak_rss_bytes,
        )
        self._load_seconds = 0.0
        return replace(result, cost=cost)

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
        outcomes = self._unsaved.values()
        seconds = sum(
            o.cost.wall_seconds if isinstance(o, Clip) else _UNSAVED_SECONDS for o in outcomes
        )
        if seconds >= _UNSAVED_SECONDS:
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
