"""From the model's durations to frames: at a speed, for each word, and for the gaps between."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from speechqueue.speech.decoding.pieces import Gap
from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.families.kokoro.phonemes import PAUSES, Phonemes

_LEAD_FRAMES = 2
"""A sound starts this long before its token's frames."""
_LAST_SOUND_FRAMES = 3
"""A word's last token also holds any pause after it. This much of it is the sound."""


def count_frames(durations: Array, speed: float) -> Array:
    """Round each token's duration to frames, so that their sum follows the speed exactly.

    The export divides each by the speed, and rounds it to one frame or more, which misses the speed
    by far. The first and last tokens are silence that is trimmed, so they keep their length.
    """
    frames: Array = np.maximum(1, np.rint(durations)).astype(np.int64)
    spoken = frames[1:-1]
    due = max(1, round(spoken.sum() / speed))
    # Each token keeps a frame for as long as all can, and the longer ones make up for that.
    least, shares = min(1, due / len(spoken)), spoken.astype(np.float64)
    is_short = np.zeros(len(spoken), bool)
    while not is_short.all():
        shares[~is_short] *= (due - least * is_short.sum()) / shares[~is_short].sum()
        if not (too_short := ~is_short & (shares < least)).any():
            break
        is_short |= too_short
        shares[is_short] = least
    spoken[:] = np.diff(np.floor(np.cumsum(shares) + 0.5), prepend=0)
    return frames


def time_words(phonemes: Phonemes, frames: Array, speed: float) -> tuple[tuple[int, int], ...]:
    """Find each word's first and past-the-last frame, given the frames of every token."""
    starts = np.maximum(0, np.cumsum(frames) - _LEAD_FRAMES).tolist()  # of each symbol
    last_sound = max(1, round(_LAST_SOUND_FRAMES / speed))
    words, end = [], starts[phonemes.word_spans[0][0]]
    for first, stop in phonemes.word_spans:
        start = starts[first] if stop > first else end
        end = min(starts[stop], starts[stop - 1] + last_sound) if stop > first else end
        words.append((start, end))
    return tuple(words)


def find_gaps(phonemes: Phonemes, words: Sequence[tuple[int, int]], energy: Array) -> Array:
    """Mark the quietest frame between each two words as a `Gap`."""
    gaps = np.full(len(energy), Gap.NONE)
    spans = zip(pairwise(phonemes.word_spans), pairwise(words), strict=True)
    for ((_, stop), (first, _)), ((_, end), (start, _)) in spans:
        pauses = any(symbol in PAUSES for symbol in phonemes.symbols[stop:first])
        quietest = end + energy[end : start + 1].argmin()
        gaps[quietest] = max(gaps[quietest], Gap.CLAUSE if pauses else Gap.WORD)
    return gaps
