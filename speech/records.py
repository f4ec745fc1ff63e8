"""What goes into a render and what comes out. Importing this loads no inference runtime."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Mode = Literal["offline", "streaming"]
DecodeFunction = Literal["offline", "stateful", "window"]

MAX_SNR_DB = 150.0


@dataclass(frozen=True)
class Model:
    """A set of weights, as the user named it."""

    source: str
    """A hub name or a path."""
    weights: Literal["int8", "fp32"] | None = None
    """The precision of the acoustic model, where the family has a choice; None is its default."""


@dataclass(frozen=True)
class ReferenceClip:
    """The recording that a cloned voice imitates."""

    digest: str
    """Covers the audio and the transcript."""
    pcm: bytes
    """Mono, 16-bit, little-endian."""
    sample_rate: int
    transcript: str | None


@dataclass(frozen=True)
class Utterance:
    """One segment to render."""

    text: str
    """As it is to be spoken. `[[...]]` holds phonemes; plain text never has those brackets."""
    seed: int = 0
    speed: float = 1.0
    speaker: str | None = None
    language: str | None = None
    greedy: bool = False
    clone: ReferenceClip | None = None
    verify: Literal["all", "sample", "none"] = "sample"
    reference: Literal["offline", "window"] | None = None
    """The decode function that SNR is measured against; None is the render's own."""
    frames: bytes | None = None
    """Frames from `Pipeline.make_frames`, to decode in place of running the acoustic model."""


@dataclass(frozen=True)
class Fidelity:
    """How far a decode is from the reference decode of the same frames, before rounding."""

    reference: DecodeFunction
    signal_energy: float
    noise_energy: float
    max_sample_delta: int
    """In 16-bit steps."""

    @property
    def snr_db(self) -> float:
        if self.noise_energy == 0:
            return MAX_SNR_DB
        if self.signal_energy == 0:
            return -MAX_SNR_DB
        return min(MAX_SNR_DB, 10 * math.log10(self.signal_energy / self.noise_energy))


@dataclass(frozen=True)
class Rendering:
    """One segment's audio, and what it cost. No timing counts loading or the reference decode."""

    pcm: bytes
    """Mono, 16-bit, little-endian."""
    sample_rate: int
    seed: int
    """The seed that was used, which a runaway moves on from the one asked for."""
    acoustic_seconds: float
    decoder_seconds: float
    decoder_steps: int
    first_audio_seconds: float
    wall_seconds: float
    """This segment's share of the time, where several were rendered together."""
    fidelity: Fidelity | None = None
    """None where it was not measured."""
    warnings: tuple[str, ...] = ()
    word_spans: tuple[tuple[int, int], ...] | None = None
    """The first and past-the-last sample of each word of `text.split()`, if the family can tell."""
    runtime_versions: Mapping[str, str] = field(default_factory=dict)

    @property
    def engine_checked(self) -> bool:
        """The engine was compared with the reference on this segment, and passed its floor."""
        return self.fidelity is not None
