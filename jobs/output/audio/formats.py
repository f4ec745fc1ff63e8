"""The audio formats, and the options that choose among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from speechqueue.domain.limits import MAX_PAUSE_SECONDS
from speechqueue.jobs.request import UserModel

_ANY_RATE = range(4_000, 384_001)
_MP3_RATES = (8_000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
_AAC_RATES = (7_350, *_MP3_RATES, 64_000, 88_200, 96_000)
_OPUS_RATES = (8_000, 12_000, 16_000, 24_000, 48_000)
_SHORT_PAGES = {"page_duration": "200000"}  # Microseconds. A stream is held back by two pages.


@dataclass(frozen=True)
class Format:
    media_type: str
    rates: Sequence[int]
    default_rate: int | None = None
    """None is the voice's own rate, or the next above it that the format has."""
    container: str = ""
    """FFmpeg's name for it, as is `codec`. Plain PCM needs neither."""
    codec: str = ""
    bits_per_second: int | None = None
    """Only a lossy codec has it."""
    container_options: Mapping[str, str] = field(default_factory=dict)

    def rate_for(self, voice_rate: int) -> int:
        if voice_rate in self.rates and not self.default_rate:
            return voice_rate
        return self.default_rate or next((r for r in self.rates if r > voice_rate), self.rates[-1])


FORMATS = {
    "wav": Format("audio/wav", _ANY_RATE),
    "flac": Format("audio/flac", _ANY_RATE, None, "flac", "flac"),
    "mp3": Format("audio/mpeg", _MP3_RATES, None, "mp3", "libmp3lame", 64_000),
    "opus": Format("audio/ogg", _OPUS_RATES, 48_000, "ogg", "libopus", 64_000, _SHORT_PAGES),
    "ulaw": Format("audio/basic", (8_000,), 8_000, "mulaw", "pcm_mulaw"),
    "alaw": Format("audio/x-alaw-basic", (8_000,), 8_000, "alaw", "pcm_alaw"),
    "m4b": Format("audio/mp4", _AAC_RATES, None, "mp4", "aac", 64_000, {"brand": "M4B "}),
    # These two are only streamed, for OpenAI's speech route.
    "aac": Format("audio/aac", _AAC_RATES, None, "adts", "aac", 64_000),
    "pcm": Format("audio/pcm", (24_000,), 24_000),
}
MEDIA_TYPES = {name: format.media_type for name, format in FORMATS.items()}


class ExportOptions(UserModel):
    """How stored audio becomes files. Each field is also a flag."""

    format: Literal["wav", "flac", "mp3", "opus", "ulaw", "alaw", "m4b"] = "wav"
    """Also the files' extension."""
    sample_rate: int | None = None
    """In hertz; without it, the voice's own, where the format allows."""
    loudness: float | None = Field(None, ge=-60, le=-5)
    """Each job's integrated loudness, in LUFS."""
    subtitles: Literal["srt", "vtt", "json"] | None = None
    """Put subtitles of this format beside each file."""
    chapter_pause: float = Field(0, ge=0, le=MAX_PAUSE_SECONDS)
    """Seconds of silence between an audiobook's chapters."""

    @field_validator("format", "subtitles", mode="before")
    @classmethod
    def _normalize_name(cls, name: object) -> object:
        return name.lower().removeprefix(".") if isinstance(name, str) else name

    @model_validator(mode="after")
    def _check_format_support(self) -> Self:
        rates = FORMATS[self.format].rates
        if self.sample_rate is not None and self.sample_rate not in rates:
            spanned = f"{rates[0]} to {rates[-1]}"
            allowed = spanned if isinstance(rates, range) else ", ".join(map(str, rates))
            raise ValueError(
                f"{self.format} cannot have a sample rate of {self.sample_rate} Hz; use {allowed}"
            )
        if self.chapter_pause and self.format != "m4b":
            raise ValueError(f"{self.format} has no chapters; drop chapter_pause, or use m4b")
        return self

    def rate_for(self, voice_rate: int) -> int:
        return self.sample_rate or FORMATS[self.format].rate_for(voice_rate)
