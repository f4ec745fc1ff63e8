"""The checks that every take gets: its length, longest phoneme and longest silence, by its text.

They catch babble, droning and dead air, and cost next to nothing. A take that fails is never used,
so each limit is well beyond what a good one reaches; docs/benchmarks.md has the margins.
"""

import re
from typing import NamedTuple

import numpy as np

from speechqueue.domain.clips import Clip
from speechqueue.domain.segments import Segment, count_sounds
from speechqueue.speech.families.acoustic import Phrasing

_BASE_SECONDS = 1.6
_SOUND_SECONDS = 0.16
_PAUSE_SECONDS = 1.0
_PHONEME_SECONDS = 1.2
_SILENCE_SECONDS = 3.0
_FASTEST_SOUND_SECONDS = 0.02
"""Three times the pace of speech. Only a voice that chooses when to stop can fall short of it."""
_FEWEST_SOUNDS_TIMED = 20

_PAUSE = re.compile(r"[.,;:!?…—–()。，、；：！？।]+(?=[\W_]*[^\W_])")
_BLOCK_SECONDS = 0.02
_SILENCE_DB = -40.0
"""Below the loudest block."""


class Measure(NamedTuple):
    what: str
    seconds: float
    most_seconds: float


def find_misreading(segment: Segment, clip: Clip, phrasing: Phrasing | None) -> str | None:
    """Say which check a take fails, if any. Without its `phrasing`, the letters stand for that."""
    for what, seconds, most in measure_take(segment, clip, phrasing):
        if seconds > most:
            return f"{what} lasts {seconds:.1f} s, where the text allows {most:.1f} s"
    if (
        phrasing
        or clip.word_spans
        or (sounds := count_sounds(segment.spoken)) < _FEWEST_SOUNDS_TIMED
    ):
        return None
    seconds, least = (
        clip.samples / clip.sample_rate,
        sounds * _FASTEST_SOUND_SECONDS / segment.speed,
    )
    if seconds < least:
        return f"the speech ends after {seconds:.1f} s, where the text needs {least:.1f} s or more"
    return None


def measure_take(segment: Segment, clip: Clip, phrasing: Phrasing | None) -> list[Measure]:
    sounds, longest_seconds, length_scale = phrasing or Phrasing(count_sounds(segment.spoken))
    stretch = max(1.0, length_scale) / min(segment.speed, 1.0)
    pauses = len(_PAUSE.findall(segment.spoken))
    most_seconds = _BASE_SECONDS + (sounds * _SOUND_SECONDS + pauses * _PAUSE_SECONDS)
    return [
        Measure("the speech", clip.samples / clip.sample_rate, most_seconds * stretch),
        Measure("one phoneme", longest_seconds, _PHONEME_SECONDS * stretch),
        Measure("a silence", _longest_silence(clip), _SILENCE_SECONDS * stretch),
    ]


def _longest_silence(clip: Clip) -> float:
    block = max(1, round(_BLOCK_SECONDS * clip.sample_rate))
    samples = np.frombuffer(clip.pcm, "<i2", clip.samples // block * block).reshape(-1, block)
    swings = samples.max(axis=1).astype(np.int32) - samples.min(axis=1)
    loud = np.flatnonzero(swings > swings.max(initial=0) * 10 ** (_SILENCE_DB / 20))
    gaps = np.diff(loud, prepend=-1, append=len(swings)) - 1
    return float(gaps.max() * block / clip.sample_rate)
