"""Segments to clips: the acoustic model's frames go to the decoder as they come."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from time import perf_counter

from speechqueue.domain.clips import Clip, Cost
from speechqueue.domain.segments import Segment
from speechqueue.speech.decoding.fidelity import find_fault, to_pcm
from speechqueue.speech.engines.sessions import RUNTIME_VERSIONS
from speechqueue.speech.errors import (
    EngineRunError,
    ModelError,
    RefusalError,
    SegmentError,
    SpeechError,
)
from speechqueue.speech.families.acoustic import Acoustic, End, Events, Frames, Start
from speechqueue.speech.rendering.decoder import Decoder, Decoding
from speechqueue.speech.rendering.stored_frames import pack_frames, unpack_frames
from speechqueue.speech.route import OpenRoute

IndexedClip = tuple[int, Clip | SpeechError]


class Pipeline:
    """A loaded route. It serves until its loader unloads that route."""

    def __init__(
        self, route: OpenRoute, acoustic: Acoustic, decoder: Decoder, on_outcome: Callable[[], None]
    ) -> None:
        self.load_seconds = 0.0
        """What the `load` that returned it cost."""
        self.bundle_size = acoustic.bundle_size
        self._route, self._acoustic, self._decoder = route, acoustic, decoder
        self._on_outcome = on_outcome

    def render(
        self, segments: Sequence[Segment], until: Callable[[], bool] = lambda: False
    ) -> Generator[IndexedClip, None, None]:
        """Yield each segment's index, with its clip or its error, as soon as it ends.

        Once `until` is true, those that still lack frames are dropped.
        """
        with (
            closing(self._passes(segments)) as passes,
            closing(_Render(self._route, self._decoder, segments)) as render,
        ):
            for outcome in render.run(takewhile(lambda _: not until(), passes)):
                self._on_outcome()
                yield outcome

    def make_frames(self, segment: Segment) -> bytes:
        """Run only the acoustic model. The result is for `Segment.frames`."""
        made = (event for events in self._passes([segment]) for _, event in events)
        return pack_frames(made, self._route.model_digest)

    def close(self) -> None:
        """Let go of the models, though a caller may still hold the pipeline."""
        del self._acoustic, self._decoder

    def _passes(self, segments: Sequence[Segment]) -> Generator[Events, None, None]:
        spoken = []
        for index, segment in enumerate(segments):
            if segment.frames is None:
                spoken.append(index)
            else:
                stored = unpack_frames(segment.frames, self._route.model_digest)
                yield [(index, event) for event in stored]
        unfinished = set(spoken)
        try:
            for events in self._acoustic.generate([segments[index] for index in spoken]):
                self._decoder.on_progress()
                events = [(spoken[place], event) for place, event in events]
                unfinished -= {i for i, event in events if isinstance(event, End | SpeechError)}
                yield events
        except EngineRunError as error:
            yield [(index, error) for index in sorted(unfinished)]


@dataclass
class _InFlight:
    """A segment in flight. Times are on its `_Render`'s clock."""

    began_at: float
    acoustic_seconds: float = 0.0
    wall_seconds: float = 0.0
    decoding: Decoding | None = None


class _Render:
    """The state of one call of `render`.

    Its clock stops while the caller or the reference decoder works. Each moment on that clock is
    shared equally among the segments in flight, so their wall times add up to the whole.
    """

    def __init__(self, route: OpenRoute, decoder: Decoder, segments: Sequence[Segment]) -> None:
        self._route, self._decoder, self._segments = route, decoder, segments
        self._thread = ThreadPoolExecutor(1, "decoder") if route.family.batched else None
        self._in_flight: dict[int, _InFlight] = {}
        self._ending: deque[tuple[int, End | SpeechError, Future[None]]] = deque()
        self._origin = perf_counter()
        self._stopped_at: float | None = None
        self._shared_until = 0.0

    def run(self, passes: Iterator[Events]) -> Iterator[IndexedClip]:
        began_at = self._now()
        for events in passes:
            self._dispatch(events, began_at)
            while self._ending and self._ending[0][2].done():
                yield from self._finish_next()
            began_at = self._now()
        while self._ending:
            yield from self._finish_next()

    def close(self) -> None:
        if self._thread:
            self._thread.shutdown(cancel_futures=True)

    def _dispatch(self, events: Events, began_at: float) -> None:
        indices, seconds = {index for index, _ in events}, self._now() - began_at
        for index in indices:
            flight = self._in_flight.setdefault(index, _InFlight(began_at))
            flight.acoustic_seconds += seconds / len(indices)
        for index, event in events:
            flight = self._in_flight[index]
            match event, flight.decoding:
                case Start() as start, _:
                    flight.decoding = self._decoder.begin(start, self._now)
                case Frames(frames), Decoding() as decoding:
                    self._submit(partial(decoding.feed, frames))
                case End() as end, Decoding() as decoding:
                    self._ending.append((index, end, self._submit(decoding.finish)))
                case SpeechError() as error, _:
                    self._ending.append((index, error, self._submit(lambda: None)))
        self._share_time()

    def _submit(self, work: Callable[[], None]) -> Future[None]:
        if self._thread:
            return self._thread.submit(work)
        work()
        done = Future[None]()
        done.set_result(None)
        return done

    def _finish_next(self) -> Iterator[IndexedClip]:
        """Wait for the next segment that has all its frames, and yield its clip or its error."""
        index, end, decoded = self._ending.popleft()
        decoded.result()
        try:
            outcome = self._make_clip(index, end) if isinstance(end, End) else end
        except (ModelError, RefusalError):  # The reference could not be loaded.
            raise
        except SpeechError as error:
            outcome = error
        del self._in_flight[index]
        with self._clock_stopped():
            yield index, outcome

    def _make_clip(self, index: int, end: End) -> Clip:
        flight, segment = self._in_flight[index], self._segments[index]
        decoding, layout = flight.decoding, self._route.weights.layout
        assert decoding is not None
        if decoding.error:
            raise decoding.error
        fault, fidelity = find_fault(decoding.audio()), None
        if self._decoder.needs_check(decoding, segment, is_sound=fault is None):
            # Let the thread finish first: what it did on a stopped clock would go uncounted.
            self._submit(lambda: None).result()
            with self._clock_stopped():
                fidelity = self._decoder.check(decoding, segment.options.reference)
        if fault:
            raise SegmentError(f"the decoder made {fault}")
        pcm, hop = to_pcm(decoding.audio()), layout.samples_per_frame
        self._decoder.log_cost(decoding)
        self._share_time()
        cost = Cost(
            acoustic_seconds=flight.acoustic_seconds if segment.frames is None else 0.0,
            decoder_seconds=decoding.decoder_seconds,
            decoder_steps=decoding.decoder_steps,
            first_audio_seconds=decoding.first_audio_at - flight.began_at,
            wall_seconds=flight.wall_seconds,
        )
        return Clip(
            pcm,
            layout.sample_rate,
            end.word_frames and tuple((a * hop, b * hop) for a, b in end.word_frames),
            seed=decoding.start.seed,
            warnings=end.warnings,
            runtime_versions=self._runtime_versions(),
            cost=cost,
            fidelity=fidelity,
        )

    def _runtime_versions(self) -> dict[str, str]:
        versions = dict(RUNTIME_VERSIONS)
        for engine in self._route.engines.values():
            versions |= engine.runtime_versions
        return versions

    def _share_time(self) -> None:
        now = self._now()
        for flight in self._in_flight.values():
            flight.wall_seconds += (now - self._shared_until) / len(self._in_flight)
        self._shared_until = now

    def _now(self) -> float:
        stopped_at = self._stopped_at
        return perf_counter() - self._origin if stopped_at is None else stopped_at

    @contextmanager
    def _clock_stopped(self) -> Iterator[None]:
        self._stopped_at = stopped_at = self._now()
        try:
            yield
        finally:
            self._origin = perf_counter() - stopped_at
            self._stopped_at = None
