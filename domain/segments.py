"""Segments: the sentences that are claimed, rendered, stored and reused."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, NamedTuple, Self
from unicodedata import east_asian_width

from speechqueue.domain.options import DEFAULTS, ReferenceFunction, Verify
from speechqueue.domain.voices import Recording

SHORT_SOUNDS = 16
"""Up to this length a carrier phrase is well worth its time; docs/benchmarks.md has the figures."""


class Mark(NamedTuple):
    """A named place in a text, whose time the subtitles give. It has no part in the sound."""

    name: str
    offset: int
    """How many of the written characters come before it."""
    pause_seconds: float = 0.0
    """For one within a pause: how long after the segment's audio, or if negative before it."""
    spoken_offset: int | None = None
    """The same place in what is spoken. None inside a reading, such as that of `$5 million`."""


class Choice(NamedTuple):
    """A person's choice among a segment's takes."""

    take: int
    """The first from this number on that passes the free checks is used."""
    accepted_key: str | None = None
    """The key of the clip that they accepted. With another model it is another sound."""


@dataclass(frozen=True, slots=True)
class SpeechOptions:
    """The request options that a worker reads, with the language, speaker and style resolved.

    The order of the fields is part of every stored `request_digest`.
    """

    seed: int = DEFAULTS["seed"]
    language: str | None = None
    speaker: str | None = None
    greedy: bool = False
    verify: Verify = DEFAULTS["verify"]
    reference: ReferenceFunction | None = None
    min_snr_db: float | None = None
    no_reuse: bool = False
    shared_frames: bool = False
    """The job belongs to a comparison, whose jobs all decode the same frames."""
    style_prompt: str | None = None
    """The voice's description and the job's instructions, as they were when it was submitted."""
    listen: bool = False
    max_takes: int = DEFAULTS["max_takes"]
    noise_scale: float | None = None
    """Piper's scale for the noise of its frames. None is the voice's own, as for the next."""
    noise_w: float | None = None
    """Piper's scale for the noise of its phonemes' durations."""

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """Build options from the known keys of `values`. A newer client may have stored more."""
        return cls(**{f.name: values[f.name] for f in fields(cls) if f.name in values})

    @property
    def settings(self) -> dict[str, Any]:
        """The options that are set, as a job's row stores them. The seed has its own column."""
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "seed"}
        if self.max_takes == DEFAULTS["max_takes"]:
            del values["max_takes"]
        return {k: value for k, value in values.items() if value is not None and value is not False}

    @property
    def noise(self) -> dict[str, float]:
        """Those of Piper's noise scales that were given."""
        scales = {"noise_scale": self.noise_scale, "noise_w": self.noise_w}
        return {name: float(scale) for name, scale in scales.items() if scale is not None}

    def explain_low_snr(self, snr_db: float | None) -> str | None:
        """Say why a clip of that SNR fails its segment, if it does."""
        if snr_db is None or self.min_snr_db is None or snr_db >= self.min_snr_db:
            return None
        return f"SNR {snr_db:.1f} dB is below the {self.min_snr_db:g} dB asked for"


@dataclass(frozen=True, slots=True)
class Segment:
    """A sentence of a job, or several for a voice that packs them."""

    text: str
    """The user's own words, for subtitles: single spaces, and no SSML tags."""
    spoken: str
    """What the voice is given. `[[...]]` holds phonemes; the user's own brackets never stay."""
    speed: float = 1.0
    pause_before_seconds: float = 0.0
    pause_after_seconds: float = 0.0
    """Not zero only where a job ends with a break."""
    marks: Sequence[Mark] = ()
    id: int = 0
    """Its row. A claim fills this in, and the next four from its job and its voice."""
    options: SpeechOptions = SpeechOptions()
    recording: Recording | None = None
    language: str | None = None
    """The one that it is spoken in, if that is known."""
    choice: Choice | None = None
    take: int = 1
    """The one to render."""
    frames: bytes | None = None
    """Frames from `Pipeline.make_frames`, to decode in place of running the acoustic model."""

    @property
    def noise_seed(self) -> str:
        """What its noise is drawn from, besides its text."""
        return f"{self.options.seed}" if self.take == 1 else f"{self.options.seed}/{self.take}"

    @property
    def is_short(self) -> bool:
        """Whether it is too short for a voice that learnt from sentences to say it alone."""
        return count_sounds(self.spoken) <= SHORT_SOUNDS

    def pauses(self, sample_rate: int) -> tuple[int, int]:
        """Count the samples of silence before its clip, and after it."""
        before, after = self.pause_before_seconds, self.pause_after_seconds
        return pause_samples(before, sample_rate), pause_samples(after, sample_rate)


def count_sounds(spoken: str) -> int:
    """Estimate a text's phonemes. A letter is one, and a digit, sign or ideograph a short word."""
    return sum(
        3
        if c.isdigit() or c in "$%&+=@£¥€" or (c.isalpha() and east_asian_width(c) == "W")
        else c.isalpha()
        for c in spoken
    )


def pause_samples(seconds: float, sample_rate: int) -> int:
    return round(seconds * sample_rate)


SOUND = ("spoken", "speed", "pause_before_seconds", "pause_after_seconds")
"""What a segment adds to its job's audio."""
sound_of = attrgetter(*SOUND)
