"""Making a clip of audio that opens and closes with silence of its own, and may pass full scale."""

import numpy as np

from speechqueue.speech.decoding.steps import Array

Spans = tuple[tuple[int, int], ...]

_BLOCK_SECONDS = 0.01
_SILENCE_DB = -45.0
"""Below the loudest block."""
_MARGIN_BLOCKS = 2
"""Kept on either side of the sound, and faded, so that a clip has no step at its edges."""
_DETACHED_BLOCKS = 15
"""A sound that is this far outside the words, with silence between, is a breath or a click."""
_PEAK = 0.98


def trim(audio: Array, spans: Spans | None, sample_rate: int) -> tuple[Array, Spans | None]:
    """Cut the silence from both ends, and lower audio that would clip. The words' spans follow."""
    block = round(_BLOCK_SECONDS * sample_rate)
    powers = np.add.reduceat(np.square(audio), np.arange(0, len(audio), block))
    sounding = np.flatnonzero(powers >= powers.max() * 10 ** (_SILENCE_DB / 10))
    if spans:
        runs = np.split(sounding, np.flatnonzero(np.diff(sounding) > _DETACHED_BLOCKS) + 1)
        low, high = (
            spans[0][0] // block - _DETACHED_BLOCKS,
            spans[-1][1] // block + _DETACHED_BLOCKS,
        )
        sounding = np.concatenate(
            [run for run in runs if run[-1] >= low and run[0] <= high] or runs
        )
    start = max(0, int(sounding[0] - _MARGIN_BLOCKS) * block)
    stop = min(len(audio), int(sounding[-1] + 1 + _MARGIN_BLOCKS) * block)
    clip = audio[start:stop] * np.float32(min(1, _PEAK / np.abs(audio).max()))
    fade = np.linspace(0, 1, min(block, len(clip)), dtype=np.float32)
    clip[: len(fade)] *= fade
    clip[-len(fade) :] *= fade[::-1]

    def move(sample: int) -> int:
        return min(max(sample, start), stop) - start

    return clip, spans and tuple((move(first), move(last)) for first, last in spans)
