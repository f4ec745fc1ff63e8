"""Making a clip of audio that opens and closes with silence of its own, and may pass full scale."""

import numpy as np

from speechqueue.speech.decoding.steps import Array

Spans = tuple[tuple[int, int], ...]

_BLOCK_SECONDS = 0.01
_SPEECH_DB, _SILENCE_DB = -35.0, -45.0
"""Below the loudest block. What lies between is kept only where speech swells or fades."""
_FADING_BLOCKS = 8
_MARGIN_BLOCKS = 2
"""Kept on either side of the sound, and faded, so that a clip has no step at its edges."""
_DETACHED_BLOCKS = 15
"""A sound that is this far outside the words, with silence between, is a breath or a click."""
_PEAK = 0.98


def trim(audio: Array, spans: Spans | None, sample_rate: int) -> tuple[Array, Spans | None]:
    """Cut the silence from both ends, and lower audio that would clip. The words' spans follow."""
    block = round(_BLOCK_SECONDS * sample_rate)
    powers = np.add.reduceat(np.square(audio), np.arange(0, len(audio), block))
    words = (spans[0][0] // block, spans[-1][1] // block) if spans else (0, len(powers))
    first, last = _find_sound(powers / powers.max(), *words)
    start = max(0, (first - _MARGIN_BLOCKS) * block)
    stop = min(len(audio), (last + 1 + _MARGIN_BLOCKS) * block)
    clip = audio[start:stop] * np.float32(min(1, _PEAK / np.abs(audio).max()))
    fade = np.linspace(0, 1, min(block, len(clip)), dtype=np.float32)
    clip[: len(fade)] *= fade
    clip[-len(fade) :] *= fade[::-1]

    def move(sample: int) -> int:
        return min(max(sample, start), stop) - start

    return clip, spans and tuple((move(onset), move(end)) for onset, end in spans)


def fade_in(audio: Array, sample_rate: int) -> Array:
    """Take the step out of the start of audio that was cut from a phrase."""
    rising = np.arange(len(audio), dtype=np.float32) / np.float32(_BLOCK_SECONDS * sample_rate)
    faded: Array = audio * np.minimum(rising, 1)
    return faded


def _find_sound(powers: Array, words_start: int, words_end: int) -> tuple[int, int]:
    """Find the first and last block to keep, given each one's share of the loudest's power."""
    loud = np.flatnonzero(powers >= 10 ** (_SPEECH_DB / 10))
    runs = np.split(loud, np.flatnonzero(np.diff(loud) > _DETACHED_BLOCKS) + 1)
    low, high = words_start - _DETACHED_BLOCKS, words_end + _DETACHED_BLOCKS
    speech = [run for run in runs if run[-1] >= low and run[0] <= high] or runs
    low, high = speech[0][0] - _FADING_BLOCKS, speech[-1][-1] + _FADING_BLOCKS
    audible = np.flatnonzero(powers >= 10 ** (_SILENCE_DB / 10))
    kept = audible[(audible >= low) & (audible <= high)]
    return int(kept[0]), int(kept[-1])
