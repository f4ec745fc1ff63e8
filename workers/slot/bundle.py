"""One bundle, from claim to commit: reuse what is stored, load the model, render the rest."""

import logging
import time
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from speechqueue.domain.errors import DatabaseError
from speechqueue.speech.errors import (
    EngineCheckError,
    EngineRunError,
    ModelError,
    RefusalError,
    SegmentError,
    SpeechError,
)
from speechqueue.speech.records import ReferenceClip, Rendering, Utterance
from speechqueue.speech.rendering.loader import Loader
from speechqueue.speech.rendering.pipeline import Pipeline
from speechqueue.speech.route import Route
from speechqueue.storage import voices
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import clips, failed_engines
from speechqueue.storage.queue.commits import Failed, Outcome, Rendered, Reused
from speechqueue.workers.ipc import Link
from speechqueue.workers.keys import engine_of, frames_key
from speechqueue.workers.scheduling import Candidate, UrgentWork
from speechqueue.workers.slot.leases import Leases
from speechqueue.workers.slot.obstacles import ObstacleError, OutOfServiceError
from speechqueue.workers.slot.segment import ClaimedSegment

log = logging.getLogger(__name__)

_UNSAVED_SECONDS = 0.1
"""Segments are committed as they end, but those quicker than this share a transaction."""


class Bundle:
    def __init__(
        self,
        db: Database,
        leases: Leases,
        loader: Loader,
        link: Link,
        route: Route,
        urgent_work: UrgentWork,
    ) -> None:
        self._db, self._leases, self._loader, self._link = db, leases, loader, link
        self._route, self._urgent_work = route, urgent_work
        self._todo: dict[int, ClaimedSegment] = {}
        """The segments that are still held and have no outcome yet."""
        self._unsaved: dict[ClaimedSegment, Outcome] = {}
        self._load_seconds = 0.0
        self._is_retry = False
        """A segment on a later attempt goes alone."""
        self.ended = 0

    def claim(self, candidate: Candidate, limit: int) -> bool:
        """Take up to `limit` more segments. False if the lane has none for this slot."""
        lane = candidate.lane
        claim = self._leases.claim(lane.id, self._route, limit, retries=not self._todo)
        if claim is None:
            return False
        self._is_retry = claim.segments[0].attempt > 1
        clone = _read_clone(self._db, lane.clone_digest) if lane.clone_digest else None
        claimed = [ClaimedSegment(s, claim, candidate, self._route, clone) for s in claim.segments]
        self._todo |= {segment.id: segment for segment in claimed}
        self._reuse(claimed)
        return True

    def render(self, companions: Iterable[Candidate], for_seconds: float) -> None:
        """Render until all is done, the time is up or more urgent work has come.

        The caller hands back what is left. A family that steps segments together first fills the
        bundle from the `companions`.
        """
        if not self._todo:
            return
        running = list(self._todo.values())
        try:
            pipeline = self._load()
            if self._route.batched:
                self._fill(pipeline, companions)
                pipeline = self._load()  # The companions may want the reference decoder.
            deadline = time.monotonic() + for_seconds
            while self._todo and time.monotonic() < deadline and not self._link.stopping:
                running = list(islice(self._todo.values(), pipeline.bundle_size))
                if not self._run(pipeline, running) or self._urgent_work.has_arrived():
                    break
        except (DatabaseError, ModelError, ObstacleError, RefusalError):
            raise
        except Exception as error:
            log.exception("a segment of batch %s raised an error", running[0].lane.batch)
            for segment in running:
                self._end(segment, Failed(f"{type(error).__name__}: {error}", transient=True))
            self._loader.unload(self._route)
        self._save()

    def _reuse(self, segments: Sequence[ClaimedSegment]) -> None:
        if segments := [segment for segment in segments if segment.may_reuse]:
            stored = clips.find(self._db, {segment.key for segment in segments})
            for segment in segments:
                if clip := next(filter(segment.accepts, stored[segment.key]), None):
                    self._end(segment, Reused(clip.id))
            self._save()

    def _load(self) -> Pipeline:
        verify = any(segment.utterance.verify != "none" for segment in self._todo.values())
        pipeline = self._loader.load(self._route, verify)
        self._load_seconds += pipeline.load_seconds
        return pipeline

    def _fill(self, pipeline: Pipeline, companions: Iterable[Candidate]) -> None:
        for companion in () if self._is_retry else companions:
            while (room := pipeline.bundle_size - len(self._todo)) > 0:
                if not self.claim(companion, room):
                    break

    def _run(self, pipeline: Pipeline, group: Sequence[ClaimedSegment]) -> bool:
        """Render a group of segments together. False if the engine had to be unloaded."""
        broken = False
        with closing(self._results(pipeline, group)) as results:
            for segment, result in results:
                if isinstance(result, EngineCheckError):
                    raise self._take_engine_out(result)
                broken |= isinstance(result, EngineRunError)
                self._end(segment, self._outcome(segment, result))
                self._save_if_due()
                if self._link.stopping or not any(s.id in self._todo for s in group):
                    break
        if broken:  # The next attempt gets a fresh context.
            self._loader.unload(self._route)
        return not broken

    def _drops_segments_in_flight(self) -> bool:
        """Segments that step together end together, so urgent work cannot wait for them."""
        return self._route.batched and self._urgent_work.has_arrived()

    def _results(
        self, pipeline: Pipeline, group: Sequence[ClaimedSegment]
    ) -> Generator[tuple[ClaimedSegment, Rendering | SpeechError], None, None]:
        ready = []
        for segment in group:
            try:
                ready.append((segment, self._utterance(pipeline, segment)))
            except (EngineRunError, SegmentError) as error:
                yield segment, error
        utterances = [utterance for _, utterance in ready]
        for index, result in pipeline.render(utterances, until=self._drops_segments_in_flight):
            yield ready[index][0], result

    def _utterance(self, pipeline: Pipeline, segment: ClaimedSegment) -> Utterance:
        """What to render. The jobs of a comparison all decode the frames that were stored first."""
        if not segment.shares_frames:
            return segment.utterance
        db, key = self._db, frames_key(self._route, segment.utterance)
        if (frames := clips.read_frames(db, segment.lane.batch_id, key)) is None:
            clips.store_frames(db, segment.lane.id, key, pipeline.make_frames(segment.utterance))
            frames = clips.read_frames(db, segment.lane.batch_id, key)
        return replace(segment.utterance, frames=frames)

    def _outcome(self, segment: ClaimedSegment, result: Rendering | SpeechError) -> Outcome:
        if isinstance(result, SpeechError):
            log.info("a segment of batch %s failed: %s", segment.lane.batch, result)
            return Failed(str(result), transient=not isinstance(result, SegmentError))
        load_seconds, self._load_seconds = self._load_seconds, 0.0
        return segment.outcome(
            result,
            load_seconds=load_seconds,
            estimated_bytes=self._loader.estimated_bytes,
            peak_rss_bytes=self._loader.peak_rss_bytes,
        )

    def _take_engine_out(self, error: EngineCheckError) -> ObstacleError:
        self._save()  # A check that passed earlier vouches for what came before it.
        reason = f"out of service until it is replaced or the worker restarts: {error}"
        worker_id = self._leases.holder.worker_id
        reopened = failed_engines.take_out(self._db, worker_id, engine_of(self._route), reason)
        log.error("%s (%d jobs are queued again)", reason, reopened)
        return OutOfServiceError(self._route, reason)

    def _end(self, segment: ClaimedSegment, outcome: Outcome) -> None:
        if self._todo.pop(segment.id, None):
            self._unsaved[segment] = outcome
            self.ended += 1

    def _save_if_due(self) -> None:
        outcomes = self._unsaved.values()
        seconds = sum(
            o.cost.wall_seconds if isinstance(o, Rendered) else _UNSAVED_SECONDS for o in outcomes
        )
        if seconds >= _UNSAVED_SECONDS:
            self._save()

    def _save(self) -> None:
        """Commit the outcomes, and learn which segments were cancelled or lost meanwhile."""
        unsaved, self._unsaved = self._unsaved, {}
        for token, first in {segment.claim.token: segment for segment in unsaved}.items():
            outcomes = {s.id: outcome for s, outcome in unsaved.items() if s.claim.token == token}
            held = self._leases.commit(first.claim, first.plan, outcomes)
            self._todo = {
                id: s for id, s in self._todo.items() if s.claim.token != token or id in held
            }


@lru_cache(maxsize=16)
def _read_clone(db: Database, digest: str) -> ReferenceClip:
    return ReferenceClip(**vars(voices.read_reference(db, digest)))
