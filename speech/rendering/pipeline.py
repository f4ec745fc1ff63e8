"""Segments to clips: the acoustic model's frames go to a decoder as they come.

Each NPU core decodes on a thread of its own, while this one makes more frames. A decoder on the
CPU takes turns with the acoustic model, so the two never use more than the slot's threads.
"""

from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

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
from speechqueue.speech.rendering.clock import WorkClock
from speechqueue.speech.rendering.decoder import Decoder, Decoding
from speechqueue.speech.rendering.frames_check import FramesCheck
from speechqueue.speech.rendering.free_checks import find_misreading
from speechqueue.speech.rendering.stored_frames import collect_frames, pack_frames, unpack_frames
from speechqueue.speech.rendering.trimming import fade_in, trim
from speechqueue.speech.route import OpenRoute

IndexedClip = tuple[int, Clip | SpeechError]


class Pipeline:
    """A loaded route. It serves until its loader unloads that route."""

    def __init__(
        self,
        route: OpenRoute,
        acoustic: Acoustic,
        decoders: Sequence[Decoder],
        on_progress: Callable[[], None],
        on_outcome: Callable[[], None],
    ) -> None:
        """Join an acoustic model to its decoders: one on the CPU, or one for each NPU core."""
        self.load_seconds = 0.0
        """What the `load` that returned it cost."""
        self.bundle_size = acoustic.bundle_size
        self._route, self._acoustic, self._decoders = route, acoustic, decoders
        self._on_progress, self._on_outcome = on_progress, on_outcome
        self._frames_check = FramesCheck()

    def render(
        self, segments: Iterable[Segment], until: Callable[[], bool] = lambda: False
    ) -> Generator[IndexedClip, None, None]:
        """Yield each segment's index, with its clip or its error, as soon as it ends.

        A segment is taken only when work on it can start. Once `until` is true, those that still
        lack frames are dropped.
        """
        numbered = enumerate(segments)
        render = _Render(self._route, self._decoders, self._frames_check, self._on_outcome)
        with closing(render):
            while not until() and (group := dict(islice(numbered, self.bundle_size))):
                with closing(self._passes(group)) as passes:
                    while not until() and render.run_pass(passes, group):
                        yield from render.finish(leaving=self.bundle_size)
            yield from render.finish(leaving=0)

    def make_frames(self, segment: Segment) -> bytes:
        """Run only the acoustic model. The result is for `Segment.frames`."""
        made = (event for events in self._passes({0: segment}) for _, event in events)
        start, frames, end = collect_frames(made)
        self._frames_check.run(segment, frames, end, segment.options.verify == "all")
        return pack_frames(start, frames, end, self._route.model_digest)

    def close(self) -> None:
        """Let go of the models, though a caller may still hold the pipeline."""
        del self._acoustic, self._decoders

    def _passes(self, segments: dict[int, Segment]) -> Generator[Events, None, None]:
        spoken = []
        for index, segment in segments.items():
            if segment.frames is None:
                spoken.append(index)
            else:
                stored = unpack_frames(segment.frames, self._route.model_digest)
                yield [(index, event) for event in stored]
        unfinished = set(spoken)
        try:
            for events in self._acoustic.generate([segments[index] for index in spoken]):
                self._on_progress()
                events = [(spoken[place], event) for place, event in events]
                unfinished -= {i for i, event in events if isinstance(event, End | SpeechError)}
                yield events
        except EngineRunError as error:
            yield [(index, error) for index in sorted(unfinished)]


@dataclass
class _InFlight:
    """A segment in flight. Times are on its `_Render`'s clock."""

    segment: Segment
    decoder: Decoder
    began_at: float
    acoustic_seconds: float = 0.0
    queued_seconds: float | None = None
    """How long its first frames waited for the decoder to be done with other segments."""
    shares: list[float] = field(default_factory=list)
    """The parts of its wall time. Two threads add them."""
    decoding: Decoding | None = None


class _Render:
    """The state of one call of `render`.

    The caller's work and the reference decoder's are not on its clock, so the segments' wall times
    add up to the time in which any of them was worked on.
    """

    def __init__(
        self,
        route: OpenRoute,
        decoders: Sequence[Decoder],
        frames_check: FramesCheck,
        on_outcome: Callable[[], None],
    ) -> None:
        self._route, self._decoders, self._on_outcome = route, decoders, on_outcome
        self._frames_check = frames_check
        self._threads = {d: ThreadPoolExecutor(1, "decoder") for d in decoders if route.on_npu}
        self._clock = WorkClock()
        self._in_flight: dict[int, _InFlight] = {}
        self._ending: deque[tuple[int, End | SpeechError, Future[None]]] = deque()

    def run_pass(self, passes: Iterator[Events], segments: dict[int, Segment]) -> bool:
        """Run the acoustic model's next pass, if there is one, and hand on its frames."""
        with self._clock.working() as span:
            events = next(passes, None)
        if events is None:
            return False
        indices = dict.fromkeys(index for index, _ in events)
        for index in indices:
            if index not in self._in_flight:
                self._in_flight[index] = _InFlight(segments[index], self._idlest(), span.began_at)
            self._in_flight[index].acoustic_seconds += span.seconds / len(indices)
            self._in_flight[index].shares.append(span.shared_seconds / len(indices))
        for index, event in events:
            flight = self._in_flight[index]
            match event, flight.decoding:
                case Start() as start, _:
                    flight.decoding = flight.decoder.begin(start, self._clock.now)
                case Frames(frames), Decoding() as decoding:
                    self._submit(flight, partial(decoding.feed, frames))
                case End() as end, Decoding() as decoding:
                    self._ending.append((index, end, self._submit(flight, decoding.finish)))
                case SpeechError() as error, _:
                    self._ending.append((index, error, self._submit(flight, lambda: None)))
        return True

    def finish(self, leaving: int) -> Iterator[IndexedClip]:
        """Yield the decoded segments' outcomes, waiting until only that many are left."""
        while self._ending and (len(self._ending) > leaving or self._ending[0][2].done()):
            index, end, decoded = self._ending.popleft()
            decoded.result()
            outcome = self._outcome(self._in_flight.pop(index), end)
            self._on_outcome()
            yield index, outcome

    def close(self) -> None:
        for thread in self._threads.values():
            thread.shutdown(cancel_futures=True)

    def _idlest(self) -> Decoder:
        loads = Counter(flight.decoder for flight in self._in_flight.values())
        return min(self._decoders, key=loads.__getitem__)

    def _submit(self, flight: _InFlight, work: Callable[[], None]) -> Future[None]:
        submitted_at = self._clock.now()

        def timed() -> None:
            with self._clock.working() as span:
                work()
            flight.shares.append(span.shared_seconds)
            if flight.queued_seconds is None:
                flight.queued_seconds = span.began_at - submitted_at

        if self._threads:
            return self._threads[flight.decoder].submit(timed)
        timed()
        done = Future[None]()
        done.set_result(None)
        return done

    def _outcome(self, flight: _InFlight, end: End | SpeechError) -> Clip | SpeechError:
        try:
            return self._make_clip(flight, end) if isinstance(end, End) else end
        except (ModelError, RefusalError):  # The reference could not be loaded.
            raise
        except SpeechError as error:
            return error

    def _make_clip(self, flight: _InFlight, end: End) -> Clip:
        segment, decoder, decoding = flight.segment, flight.decoder, flight.decoding
        assert decoding is not None and flight.queued_seconds is not None
        if decoding.error:
            raise decoding.error
        layout = self._route.weights.layout
        hop, audio = layout.samples_per_frame, decoding.audio()
        word_spans = end.word_frames and tuple((a * hop, b * hop) for a, b in end.word_frames)
        with self._clock.working() as span:
            fault = find_fault(audio)
            if self._route.family.trims and not fault:
                audio, word_spans = trim(audio, word_spans, layout.sample_rate)
            elif self._route.has_carrier and segment.is_short:
                audio = fade_in(audio, layout.sample_rate)
            clip = Clip(b"" if fault else to_pcm(audio), layout.sample_rate, word_spans)
            misreading = end.fault or find_misreading(segment, clip, end.phrasing)
        is_sound = not fault and misreading == end.fault  # Or else the engine may be to blame.
        is_checked = decoder.needs_check(decoding, segment, is_sound)
        if end.reference_frames:
            self._frames_check.run(segment, decoding.frames(), end, is_checked)
        fidelity = decoder.check(decoding, segment.options.reference) if is_checked else None
        if fault:
            raise SegmentError(f"the decoder made {fault}")
        decoder.log_cost(decoding)
        cost = Cost(
            acoustic_seconds=flight.acoustic_seconds if segment.frames is None else 0.0,
            decoder_seconds=decoding.decoder_seconds,
            decoder_steps=decoding.decoder_steps,
            first_audio_seconds=decoding.first_audio_at - flight.began_at - flight.queued_seconds,
            wall_seconds=sum(flight.shares) + span.shared_seconds,
        )
        return replace(
            clip,
            seed=decoding.start.seed,
            fault=misreading,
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
