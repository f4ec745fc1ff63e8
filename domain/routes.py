"""Routes: what a segment is rendered with, and the digests that tell two renders apart."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from speechqueue.domain.segments import Segment

DecodeFunction = Literal["offline", "stateful", "window"]


@dataclass(frozen=True)
class ChosenPlan:
    """The plan that a worker renders a lane with: the one that it names, or the worker's choice."""

    name: str | None = None
    """None for the built-in decoder."""
    version: int | None = None
    """For a published plan. The next two are then from its check on this worker."""
    check_rtf: float | None = None
    check_snr_db: float | None = None


@dataclass(frozen=True)
class Route:
    """A model, a plan and a mode, resolved to what determines the sound."""

    model_digest: str
    decode_function: DecodeFunction
    precision: str
    """The decoder's, such as `fp16`; then the acoustic model's if not fp32, as in `fp16+int8`."""
    impl: str
    engine_digests: tuple[str, ...]
    """Of the engines that its function runs, in the order that it runs them."""
    frames_per_event: int
    method: int = field(default=0, kw_only=True)
    """The version of the family's way of making frames. A job may hold clips of several."""
    has_carrier: bool = field(default=False, kw_only=True)
    """Short segments are spoken within a carrier phrase."""
    piece_frames: int | None = field(default=None, kw_only=True)
    """For a vocoder that cannot step, the length past which a segment is decoded in pieces."""

    @cached_property
    def pin(self) -> str:
        """A digest that all of a job's segments must share, so that no file mixes two sounds."""
        return _digest(self.model_digest, self.decode_function, self.precision)

    @cached_property
    def engine_key(self) -> str:
        """A digest of the model and its engines, which a failed check takes out of service."""
        return _digest(self.model_digest, self.impl, sorted(set(self.engine_digests)))

    def frames_key(self, segment: Segment) -> str:
        """Digest all that the acoustic model's output depends on, but for the take."""
        options, recording = segment.options, segment.recording
        # Old clips under a bare speed other than 1 must not match: their length is wrong.
        speed = segment.speed if segment.speed == 1 else ("factor", segment.speed)
        voice = options.speaker, options.language, options.greedy, recording and recording.digest
        carried = self.has_carrier and segment.is_short and "carrier"
        # With none of these, the key is the one that stored clips have.
        later = filter(None, (options.style_prompt, self.method, carried, options.noise))
        return _digest(self.model_digest, segment.spoken, options.seed, speed, *voice, *later)

    def clip_key(self, segment: Segment, *, plan_named: bool) -> str:
        """Digest all that the sound of a segment's takes depends on. Stored clips have this key."""
        window = self.frames_per_event if self.decode_function == "window" else None
        engine = self.engine_key if plan_named else None
        return _digest(self.frames_key(segment), self.pin, window or self.piece_frames, engine)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
