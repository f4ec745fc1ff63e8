"""Utterances to renderings: the acoustic model's frames go to the decoder as they come."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from time import perf_counter

from speechqueue.speech.decoding.fidelity import find_fault, to_pcm
from speechqueue.speech.engines.sessions import RUNTIME_VERSIONS
from speechqueue.speech.errors import (
    EngineRunError,
    ModelError,
    RefusalError,
    SegmentError,
    SpeechError,
)
from speechqueue.speech.families.acoustic import Acoustic, End, Frames, Start, Tick
from speechqueue.speech.records import Rendering, Utterance
from speechqueue.speech.rendering.decoder import Decoder, Decoding
from speechqueue.speech.rendering.stored_frames import pack_frames, unpack_frames
from speechqueue.speech.route import Route

Outcome = tuple[int, Rendering | SpeechError]


class Pipeline:
    """A loaded route. It serves until its loader unloads that route."""

    def __init__(
        self, route: Route, acoustic: Acoustic, decoder: Decoder, on_outcome: Callable[[], None]
    ) -> None:
        self.load_seconds = 0.0
        """What the `load` that returned it cost."""
        self.bundle_size = acoustic.bundle_size
        self._route, self._acoustic, self._decoder = route, acoustic, decoder
        self._on_outcome = on_outcome

    def render(
        self, utterances: Sequence[Utterance], until: Callable[[], bool] = lambda: False
    ) -> Generator[Outcome, None, None]:
        """Yield each utterance's index, with its rendering or its error, as soon as it ends.

        Once `until` is true, those that still lack frames are dropped.
        """
        with (
            closing(self._ticks(utterances)) as ticks,
            closing(_Render(self._route, self._decoder, utterances)) as render,
        ):
            for outcome in render.run(takewhile(lambda _: not until(), ticks)):
                self._on_outcome()
                yield outcome

    def make_frames(self, utterance: Utterance) -> bytes:
        """Run only the acoustic model. The result is for `Utterance.frames`."""
        events = (event for tick in self._ticks([utterance]) for _, event in tick)
        return pack_frames(events, self._route.model_digest)

    def close(self) -> None:
        """Let go of the models, though a caller may still hold the pipeline."""
        del self._acoustic, self._decoder

    def _ticks(self, utterances: Sequence[Utterance]) -> Generator[Tick, None, None]:
        spoken = []
        for index, utterance in enumerate(utterances):
            if utterance.frames is None:
                spoken.append(index)
            else:
                events = unpack_frames(utterance.frames, self._route.model_digest)
                yield [(index, event) for event in events]
        unfinished = set(spoken)
        try:
            for tick in self._acoustic.generate([utterances[index] for index in spoken]):
                self._decoder.on_progress()
                tick = [(spoken[place], event) for place, event in tick]
                unfinished -= {i for i, event in tick if isinstance(event, End | SpeechError)}
                yield tick
        except EngineRunError as error:
            yield [(index, error) for index in sorted(unfinished)]


@dataclass
class _Segment:
    """An utterance in flight. Times are on its `_Render`'s clock."""

    began_at: float
    acoustic_seconds: float = 0.0
    wall_seconds: float = 0.0
    decoding: Decoding | None = None


class _Render:
    """One call of `render`.

    Its clock stops while the caller or the reference decoder works. Each moment on that clock is
    shared equally among the segments in flight, so their wall times add up to the whole.
    """

    def __init__(self, route: Route, decoder: Decoder, utterances: Sequence[Utterance]) -> None:
        self._route, self._decoder, self._utterances = route, decoder, utterances
        self._thread = ThreadPoolExecutor(1, "decoder") if route.batched else None
        self._in_flight: dict[int, _Segment] = {}
        self._ending: deque[tuple[int, End | SpeechError, Future[None]]] = deque()
        self._origin = perf_counter()
        self._stopped_at: float | None = None
        self._shared_until = 0.0

    def run(self, ticks: Iterator[Tick]) -> Iterator[Outcome]:
        began_at = self._now()
        for tick in ticks:
            self._take_in(tick, began_at)
            while self._ending and self._ending[0][2].done():
                yield from self._hand_over()
            began_at = self._now()
        while self._ending:
            yield from self._hand_over()

    def close(self) -> None:
        if self._thread:
            self._thread.shutdown(cancel_futures=True)

    def _take_in(self, tick: Tick, began_at: float) -> None:
        indices, seconds = {index for index, _ in tick}, self._now() - began_at
        for index in indices:
            segment = self._in_flight.setdefault(index, _Segment(began_at))
            segment.acoustic_seconds += seconds / len(indices)
        for index, event in tick:
            segment = self._in_flight[index]
            match event, segment.decoding:
                case Start() as start, _:
                    segment.decoding = self._decoder.begin(start, self._now)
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

    def _hand_over(self) -> Iterator[Outcome]:
        """Wait for the next segment that has all its frames, and hand it over."""
        index, end, decoded = self._ending.popleft()
        decoded.result()
        try:
            outcome = self._rendering(index, end) if isinstance(end, End) else end
        except (ModelError, RefusalError):  # The reference could not be loaded.
            raise
        except SpeechError as error:
            outcome = error
        del self._in_flight[index]
        with self._clock_stopped():
            yield index, outcome

    def _rendering(self, index: int, end: End) -> Rendering:
        segment, utterance = self._in_flight[index], self._utterances[index]
        decoding, layout = segment.decoding, self._route.weights.layout
        assert decoding is not None
        if decoding.error:
            raise decoding.error
        fault, fidelity = find_fault(decoding.audio()), None
        if self._decoder.needs_check(decoding, utterance, is_sound=fault is None):
            # Let the thread finish first: what it did on a stopped clock would go uncounted.
            self._submit(lambda: None).result()
            with self._clock_stopped():
                fidelity = self._decoder.check(decoding, utterance.reference)
        if fault:
            raise SegmentError(f"the decoder made {fault}")
        pcm, hop = to_pcm(decoding.audio()), layout.samples_per_frame
        self._decoder.log_cost(decoding)
        self._share_time()
        return Rendering(
            pcm=pcm,
            sample_rate=layout.sample_rate,
            seed=decoding.start.seed,
            acoustic_seconds=segment.acoustic_seconds if utterance.frames is None else 0.0,
            decoder_seconds=decoding.decoder_seconds,
            decoder_steps=decoding.decoder_steps,
            first_audio_seconds=decoding.first_audio_at - segment.began_at,
            wall_seconds=segment.wall_seconds,
            fidelity=fidelity,
            warnings=end.warnings,
            word_spans=end.word_frames and tuple((a * hop, b * hop) for a, b in end.word_frames),
            runtime_versions=self._runtime_versions(),
        )

    def _runtime_versions(self) -> dict[str, str]:
        versions = dict(RUNTIME_VERSIONS)
        for engine in self._route.engines.values():
            versions |= engine.runtime_versions
        return versions

    def _share_time(self) -> None:
        now = self._now()
        for segment in self._in_flight.values():
            segment.wall_seconds += (now - self._shared_until) / len(self._in_flight)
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
