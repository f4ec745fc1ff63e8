"""The audio formats, and the options that choose among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from speechqueue.domain.limits import MAX_PAUSE_SECONDS
from speechqueue.jobs.output.audio import presets
from speechqueue.jobs.request import UserModel

_ANY_RATE = range(4_000, 384_001)
_MP3_RATES = (8_000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
_AAC_RATES = (7_350, *_MP3_RATES, 64_000, 88_200, 96_000)
_OPUS_RATES = (8_000, 12_000, 16_000, 24_000, 48_000)
_SHORT_PAGES = {"page_duration": "200000"}  # Microseconds. A stream is held back by two pages.
_DEFAULT_BITS_PER_SECOND = 64_000
_DEFAULT_BITS_PER_SAMPLE = 4  # At low rates, a codec cannot spend its usual bit rate.


def _mp3_kbps(rate: int) -> Sequence[int]:
    """LAME would take the nearest of these for any other, and say nothing."""
    if rate >= 32_000:
        return 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320
    return *range(8, 65, 8), *(range(80, 161, 16) if rate >= 16_000 else ())


def _aac_kbps(rate: int) -> Sequence[int]:
    return range(16, min(256, 6 * rate // 1000) + 1)  # A frame holds 6 bits a sample at most.


def _opus_kbps(_: int) -> Sequence[int]:
    return range(6, 257)


_KBPS_AT_RATE = {"libmp3lame": _mp3_kbps, "aac": _aac_kbps, "libopus": _opus_kbps}


@dataclass(frozen=True)
class Format:
    media_type: str
    rates: Sequence[int]
    default_rate: int | None = None
    """None is the voice's own rate, or the next above it that the format has."""
    container: str = ""
    """FFmpeg's name for it, as is `codec`."""
    codec: str = ""
    container_options: Mapping[str, str] = field(default_factory=dict)
    overshoot_db: float = 0.5
    """About how far the peaks rise after the limiter, which works that far below the target."""
    limited_codec_options: Mapping[str, str] = field(default_factory=dict)
    """For audio whose peaks are held down."""

    @property
    def has_bitrate(self) -> bool:
        return self.codec in _KBPS_AT_RATE

    @property
    def has_tags(self) -> bool:
        return self.container in ("flac", "mp3", "ogg", "mp4")

    @property
    def is_headerless(self) -> bool:
        return self.container in ("mulaw", "alaw", "s16le")

    def kbps_at(self, rate: int) -> Sequence[int]:
        return _KBPS_AT_RATE[self.codec](rate)

    def rate_for(self, voice_rate: int, kbps: int | None = None) -> int:
        rates = [r for r in self.rates if kbps in self.kbps_at(r)] if kbps else self.rates
        if voice_rate in rates and not self.default_rate:
            return voice_rate
        return self.default_rate or next((r for r in rates if r > voice_rate), rates[-1])


FORMATS = {
    "wav": Format("audio/wav", _ANY_RATE, None, "wav", "pcm_s16le"),
    "flac": Format("audio/flac", _ANY_RATE, None, "flac", "flac"),
    "mp3": Format("audio/mpeg", _MP3_RATES, None, "mp3", "libmp3lame", overshoot_db=1),
    "opus": Format("audio/ogg", _OPUS_RATES, 48_000, "ogg", "libopus", _SHORT_PAGES, 1),
    "ulaw": Format("audio/basic", (8_000,), 8_000, "mulaw", "pcm_mulaw"),
    "alaw": Format("audio/x-alaw-basic", (8_000,), 8_000, "alaw", "pcm_alaw"),
    "g722": Format("audio/g722", (16_000,), 16_000, "g722", "g722", overshoot_db=1),
    "sln16": Format("audio/x-sln16", (16_000,), 16_000, "s16le", "pcm_s16le"),
    # On loud speech, FFmpeg's default AAC coder now and then makes a spike of several decibels.
    "m4b": Format(
        "audio/mp4", _AAC_RATES, None, "mp4", "aac", {"brand": "M4B "}, 1, {"aac_coder": "fast"}
    ),
    # These two are only streamed, for OpenAI's speech route.
    "aac": Format("audio/aac", _AAC_RATES, None, "adts", "aac"),
    "pcm": Format("audio/pcm", (24_000,), 24_000),
}
MEDIA_TYPES = {name: format.media_type for name, format in FORMATS.items()}


@dataclass(frozen=True)
class Encoding:
    """A format, with all that its encoder is told."""

    format: Format
    rate: int
    kbps: int | None = None
    is_limited: bool = False

    @property
    def bits_per_second(self) -> int | None:
        if self.kbps or not self.format.has_bitrate:
            return self.kbps and self.kbps * 1000
        return min(_DEFAULT_BITS_PER_SECOND, self.rate * _DEFAULT_BITS_PER_SAMPLE)

    @property
    def playing_rate(self) -> int:
        """Opus always decodes at its default rate."""
        return self.format.default_rate or self.rate


class ExportOptions(UserModel):
    """How stored audio becomes files of one format. Each field is also a flag."""

    format: Literal["wav", "flac", "mp3", "opus", "ulaw", "alaw", "g722", "sln16", "m4b"] = "wav"
    """Also the files' extension."""
    preset: Literal["acx"] | None = None
    """Write to ACX's technical rules for audiobooks, and measure the result against them."""
    sample_rate: int | None = None
    """In hertz; without it, the voice's own, where the format allows."""
    bitrate: int | None = None
    """In kbit/s, for `mp3`, `opus` and `m4b`."""
    loudness: float | None = Field(None, ge=-60, le=-5)
    """Each job's integrated loudness, in LUFS."""
    peak: float | None = Field(None, ge=-20, le=0)
    """The highest true peak, in dB. With `loudness` it defaults to -1."""
    head_silence: float = Field(0, ge=0, le=MAX_PAUSE_SECONDS)
    """Seconds of silence at each file's start."""
    tail_silence: float = Field(0, ge=0, le=MAX_PAUSE_SECONDS)
    """Seconds of silence at each file's end."""
    room_tone: float | None = Field(None, ge=-90, le=-50)
    """The RMS level, in dB, of a faint noise under the whole file."""
    subtitles: Literal["srt", "vtt", "json"] | None = None
    """Put subtitles of this format beside each file."""
    chapter_pause: float = Field(0, ge=0, le=MAX_PAUSE_SECONDS)
    """Seconds of silence between an audiobook's chapters."""

    @property
    def is_joined(self) -> bool:
        """Whether a batch becomes one file."""
        return self.format == "m4b"

    def rate_for(self, voice_rate: int) -> int:
        return self.sample_rate or FORMATS[self.format].rate_for(voice_rate, self.bitrate)

    def encoding_for(self, voice_rate: int) -> Encoding:
        return Encoding(FORMATS[self.format], self.rate_for(voice_rate), self.bitrate)

    @model_validator(mode="before")
    @classmethod
    def _fill_from_preset(cls, given: Any) -> Any:
        return presets.ACX | given if normalize_name(given.get("preset")) == "acx" else given

    @field_validator("format", "preset", "subtitles", mode="before")
    @classmethod
    def _normalize_name(cls, name: object) -> object:
        return normalize_name(name)

    @field_validator("bitrate", mode="before")
    @classmethod
    def _drop_unit(cls, kbps: object) -> object:
        return kbps.lower().removesuffix("k") if isinstance(kbps, str) else kbps

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.preset:
            presets.refuse_contradictions(vars(self))
        rates = FORMATS[self.format].rates
        if self.sample_rate is not None and self.sample_rate not in rates:
            raise ValueError(
                f"{self.format} cannot have a sample rate of {self.sample_rate} Hz; "
                f"use {_listed(rates)}"
            )
        if self.bitrate is not None:
            self._check_bitrate()
        if self.chapter_pause and not self.is_joined:
            raise ValueError(
                f"{self.format} has no chapters; drop chapter_pause, or use m4b or --join"
            )
        return self

    def _check_bitrate(self) -> None:
        if not (format := FORMATS[self.format]).has_bitrate:
            raise ValueError(f"{self.format} takes no bitrate; drop it, or use mp3, opus or m4b")
        rates = [self.sample_rate] if self.sample_rate else format.rates
        if self.bitrate not in (allowed := {k for rate in rates for k in format.kbps_at(rate)}):
            at_rate = f" at {self.sample_rate} Hz" * bool(self.sample_rate)
            raise ValueError(
                f"{self.format} cannot have a bitrate of {self.bitrate} kbit/s{at_rate}; "
                f"use {_listed(sorted(allowed))}"
            )


def normalize_name(name: object) -> object:
    return name.lower().removeprefix(".") if isinstance(name, str) else name


def _listed(ascending: Sequence[int]) -> str:
    if len(ascending) == ascending[-1] - ascending[0] + 1 > 1:
        return f"{ascending[0]} to {ascending[-1]}"
    return ", ".join(map(str, ascending))
