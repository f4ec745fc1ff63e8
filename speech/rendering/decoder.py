"""A route's loaded decoder: it runs the decode function on its engines, and checks their audio."""

import logging
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from time import perf_counter

import numpy as np
from cachetools import LRUCache

from speechqueue.domain.clips import Fidelity
from speechqueue.domain.routes import DecodeFunction
from speechqueue.domain.segments import Segment
from speechqueue.speech.decoding.fidelity import FLOORS_DB, find_fault, is_sampled, measure
from speechqueue.speech.decoding.functions import Function, Stream, Window, decode, offline
from speechqueue.speech.decoding.seams import SeamCheck
from speechqueue.speech.decoding.steps import Array, Step, StepLayout, WholeLayout
from speechqueue.speech.errors import EngineCheckError, SegmentError
from speechqueue.speech.families.acoustic import Start
from speechqueue.speech.memory.parts import MIB
from speechqueue.speech.route import OpenRoute

log = logging.getLogger(__name__)

_FEWEST_SEAMS = 4
"""An engine is trusted once this many have passed, since one that falls in a pause shows little."""
_KEPT_PREFIXES = 4
_OVERLAP_BYTES = 32 * MIB
"""The longest segment's frames and audio, which are on the NPU while the next one's are made."""
_GROUP_NAMES = {"main": "group", "first": "first_group", "window": "window_group"}


def state_bytes(route: OpenRoute, decoders: int) -> int:
    """Price the caches outside the engines: one per kept prefix and segment, two for a check.

    A vocoder that cannot step has none, but its built-in decoder's tensors grow with the pieces.
    """
    layout, overlap_bytes = route.weights.layout, _OVERLAP_BYTES if route.on_npu else 0
    if isinstance(layout, WholeLayout):
        return layout.working_bytes_per_frame * (route.piece_frames or 0) + overlap_bytes
    caches = decoders * _KEPT_PREFIXES + route.family.max_bundle_size + 2
    return 4 * layout.signature(1).inputs[-1].size * caches + overlap_bytes


class Decoding:
    """One segment on its way through a decode function, with what that has cost.

    `feed` and `finish` may run on the decoder's thread, so they keep an error and do not raise it.
    """

    def __init__(
        self,
        function: Function,
        start: Start,
        primed: LRUCache[bytes, Stream],
        on_step: Callable[[], float],
    ) -> None:
        """Start a segment. `primed` keeps streams past a prefix, and `on_step` returns the time."""
        self.start = start
        self.decoder_seconds = 0.0
        self.decoder_steps = 0
        self.steps_used: set[Step] = set()
        self.first_audio_at = 0.0
        self.error: Exception | None = None
        self._function, self._primed, self._on_step = function, primed, on_step
        self._stream: Stream | None = None
        self._frames: list[Array] = []
        self._pieces: list[Array] = []

    def feed(self, frames: Array) -> None:
        self._frames.append(frames)
        self._advance(lambda stream: stream.add(frames))

    def finish(self) -> None:
        self._advance(Stream.end)
        self._stream = None
        if not self._pieces:
            self.error = self.error or SegmentError("the voice made no audio")

    def frames(self) -> Array:
        return self._frames[0] if len(self._frames) == 1 else np.concatenate(self._frames)

    def audio(self) -> Array:
        if len(self._pieces) > 1:
            self._pieces = [np.concatenate(self._pieces)]
        return self._pieces[0]

    def _advance(self, change: Callable[[Stream], Stream]) -> None:
        if self.error is None:
            try:
                self._stream = self._drain(change(self._stream or self._begin()))
            except Exception as error:
                self.error = error

    def _begin(self) -> Stream:
        prefix = self.start.prefix
        stream = self._function.start(prefix, self.start.speaker)
        if prefix is None:
            return stream
        key = prefix.tobytes()
        if key not in self._primed:
            self._primed[key] = self._drain(stream)
        return self._primed[key]

    def _drain(self, stream: Stream) -> Stream:
        while True:
            began = perf_counter()
            advance = self._function.advance(stream)
            if advance is None:
                return stream
            stream = advance.stream
            self.decoder_seconds += perf_counter() - began
            self.decoder_steps += 1
            self.steps_used.add(advance.step)
            now = self._on_step()
            if len(advance.audio):
                self.first_audio_at = self.first_audio_at if self._pieces else now
                self._pieces.append(advance.audio)


class Decoder:
    def __init__(
        self,
        route: OpenRoute,
        steps: Mapping[str, Step],
        reference: Callable[[], AbstractContextManager[Step | None]],
        on_progress: Callable[[], None],
    ) -> None:
        self._on_progress = on_progress
        self._route, self._steps, self._reference = route, steps, reference
        self._layout = layout = route.weights.layout
        self._stepping: StepLayout | None = None if isinstance(layout, WholeLayout) else layout
        self._function = route.make_function(steps)
        self._primed = LRUCache[bytes, Stream](_KEPT_PREFIXES)
        self._passed: set[Step] = set()
        self._seams_passed = 0
        self._has_cache = (
            bool(route.engines and self._stepping) and route.decode_function != "window"
        )

    def begin(self, start: Start, now: Callable[[], float]) -> Decoding:
        def on_step() -> float:
            self._on_progress()
            return now()

        return Decoding(self._function, start, self._primed, on_step)

    def needs_check(self, decoding: Decoding, segment: Segment, is_sound: bool) -> bool:
        """Whether to verify a segment. `sample` adds unsound audio, which an engine may cause."""
        if segment.options.verify != "sample":
            return segment.options.verify == "all"
        untried = not decoding.steps_used <= self._passed
        untried |= self._seams_passed < _FEWEST_SEAMS and self._count_seams(decoding) > 0
        return untried or not is_sound or is_sampled(segment)

    def check(self, decoding: Decoding, wanted: DecodeFunction | None) -> Fidelity | None:
        """Judge the engines against their own function, and measure against the `wanted` one."""
        own = self._route.decode_function
        with self._reference() as reference:
            if reference is None:
                return None
            expected = self._expect(decoding, reference, own)
            fidelity = measure(expected, decoding.audio(), wanted or own)
            fault = self._below_floor(fidelity) or self._click(decoding, reference, expected)
            self._record_check(decoding, fault)
            if wanted and self._is_window(wanted) != self._is_window(own):
                return measure(self._expect(decoding, reference, wanted), decoding.audio(), wanted)
        return fidelity

    def log_cost(self, decoding: Decoding) -> None:
        if not log.isEnabledFor(logging.INFO):
            return
        route = self._route
        figures = {_GROUP_NAMES.get(role, role): step.size for role, step in self._steps.items()}
        figures |= {
            "steps": decoding.decoder_steps,
            "compute_ms": round(1000 * decoding.decoder_seconds),
        }
        prefix = f"{route.family.name}.{route.family.decoder}.{route.impl}"
        log.info("%s", " ".join(f"{prefix}.{name}={value}" for name, value in figures.items()))

    def _is_window(self, name: DecodeFunction) -> bool:
        """Whether that function differs from a whole decode."""
        return (
            name == "window" and self._stepping is not None and not self._stepping.window_is_exact
        )

    def _expect(self, decoding: Decoding, reference: Step, name: DecodeFunction) -> Array:
        function = offline(self._layout, reference, self._route.piece_frames)
        if self._stepping and self._is_window(name):
            function = Window(self._stepping, reference, self._route.frames_per_event)
        start = decoding.start
        expected = decode(
            function, decoding.frames(), start.prefix, start.speaker, self._on_progress
        )
        if fault := find_fault(expected):
            raise SegmentError(f"the voice made {fault}")
        return expected

    def _count_seams(self, decoding: Decoding) -> int:
        return decoding.decoder_steps - 1 if self._has_cache else 0

    def _below_floor(self, fidelity: Fidelity) -> str | None:
        used = self._route.engines_used
        precision = min((e.precision for e in used), key=FLOORS_DB.__getitem__, default="fp32")
        if fidelity.snr_db >= FLOORS_DB[precision]:
            return None
        return (
            f"scored {fidelity.snr_db:.1f} dB against the {self._route.decode_function} reference, "
            f"below the {precision} floor of {FLOORS_DB[precision]:.0f} dB"
        )

    def _click(self, decoding: Decoding, reference: Step, expected: Array) -> str | None:
        if not (self._has_cache and self._stepping):
            return None
        seams = SeamCheck(self._stepping, self._steps["main"], reference, self._on_progress)
        speaker = decoding.start.speaker
        return seams.worst_moment(decoding.frames(), speaker, expected, decoding.audio()).fault

    def _record_check(self, decoding: Decoding, fault: str | None) -> None:
        """Trust the engines that a segment has used, or raise their fault and trust none."""
        if fault is None:
            self._passed |= decoding.steps_used
            self._seams_passed += self._count_seams(decoding)
            return
        self._passed, self._seams_passed = set(), 0
        paths = dict.fromkeys(str(engine.file.path) for engine in self._route.engines_used)
        raise EngineCheckError(f"{' + '.join(paths) or 'the built-in decoder'} {fault}")
