"""Clips, which are segments' audio, and the tracks that a job's clips make together."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from speechqueue.domain.routes import DecodeFunction
from speechqueue.domain.segments import Segment
from speechqueue.domain.states import State

SAMPLE_BYTES = 2
MAX_SNR_DB = 150.0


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
        ratio = max(self.signal_energy / self.noise_energy, 10 ** (-MAX_SNR_DB / 10))
        return min(MAX_SNR_DB, 10 * math.log10(ratio))


@dataclass(frozen=True)
class Cost:
    """A clip's time and memory. Only `load_seconds` counts loading, and none the reference."""

    acoustic_seconds: float = 0.0
    decoder_seconds: float = 0.0
    decoder_steps: int = 0
    first_audio_seconds: float = 0.0
    wall_seconds: float = 0.0
    """This clip's share of the time, where several were rendered together."""
    load_seconds: float = 0.0
    estimated_bytes: int = 0
    peak_rss_bytes: int = 0


SUMMED_COSTS = (
    "load_seconds",
    "acoustic_seconds",
    "decoder_seconds",
    "decoder_steps",
    "wall_seconds",
)
"""The fields of `Cost` that add up, over a segment's takes and over a job's segments."""


@dataclass(frozen=True)
class Clip:
    """A segment's audio. One that is read back for export has only the first four fields."""

    pcm: bytes
    """Mono, 16-bit, little-endian."""
    sample_rate: int
    word_spans: Sequence[Sequence[int]] | None = None
    """The first and past-the-last sample of each word of `spoken.split()`, if they are known."""
    id: int | None = None
    """Its row, once it is stored. An id is never given out twice."""
    seed: int = 0
    fault: str | None = None
    """The free check that it failed, for which it is never used."""
    warnings: Sequence[str] = ()
    runtime_versions: Mapping[str, str] = field(default_factory=dict)
    cost: Cost = Cost()
    fidelity: Fidelity | None = None
    """None unless the engine was compared with the reference here, and passed its floor."""

    @property
    def samples(self) -> int:
        return len(self.pcm) // SAMPLE_BYTES

    @property
    def snr_db(self) -> float | None:
        return self.fidelity.snr_db if self.fidelity else None


@dataclass(frozen=True)
class Track:
    """A done job's clips in order, with the pauses between them."""

    id: str
    title: str | None
    sample_rate: int
    samples: int
    """The length of all its clips and pauses."""
    digest: str
    """Changes whenever they do."""
    read: Callable[[], Iterator[tuple[Segment, Clip]]]
    """Each call starts a fresh pass, which holds only a few clips in memory."""
    language: str | None = None
    packs_sentences: bool = False
    """A segment may hold several."""


@dataclass(frozen=True)
class StoredTrack:
    """A `Track` before it is opened: where its audio is, in place of a way to read that."""

    job_key: int
    segments: int
    id: str
    title: str | None
    sample_rate: int
    samples: int
    digest: str
    language: str | None
    packs_sentences: bool


@dataclass(frozen=True)
class JobProgress:
    """The state of a job that may still be rendering."""

    job_key: int
    state: State
    error: str | None
    segments: int
    title: str | None = None
