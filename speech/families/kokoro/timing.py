"""From the model's durations to frames: at a speed, for each word, and for the gaps between."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from speechqueue.speech.decoding.pieces import Gap
from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.families.acoustic import Phrasing
from speechqueue.speech.families.kokoro.frames import SAMPLE_RATE, SAMPLES_PER_FRAME
from speechqueue.speech.families.kokoro.phonemes import PAUSES, Phonemes
from speechqueue.speech.families.words import is_sound

_LEAD_FRAMES = 2
"""A sound starts this long before its token's frames."""
_LAST_SOUND_FRAMES = 4
"""A word's last token also holds any pause after it. This much of it is the sound."""
_PACE_CHANGES = 0.03, 0.07
_GOLDEN_RATIO = 0.618034


def take_pace(take: int) -> float:
    """How fast a take is beside the first: slower and faster in turn, and no two alike."""
    if take == 1:
        return 1.0
    least, most = _PACE_CHANGES
    change = least + (most - least) * ((take - 2) // 2 * _GOLDEN_RATIO % 1)
    return 1 + change if take % 2 else 1 - change


def count_frames(phonemes: Phonemes, durations: Array, speed: float) -> Array:
    """Round each token's duration to frames, so that the speech follows the speed exactly.

    The export divides each by the speed, and rounds it to one frame or more, which misses the speed
    by far. That will do only from the last sound on, where the rest is silence that is trimmed.
    """
    frames: Array = np.maximum(1, np.rint(durations)).astype(np.int64)
    last_sound = phonemes.word_spans[-1][1]
    frames[1:last_sound] = share_frames(frames[1:last_sound], speed)
    frames[last_sound:] = np.maximum(1, np.rint(frames[last_sound:] / speed))
    return frames


def share_frames(spoken: Array, speed: float) -> Array:
    """Scale some tokens' frames, with a sum that is within half a frame of what is due."""
    due = round(spoken.sum() / speed)
    if due <= len(spoken):
        shares = np.ones(len(spoken)) * due / max(1, len(spoken))
    else:
        # Each token keeps a frame, and the longer ones make up for that.
        shares, is_short = spoken / speed, np.zeros(len(spoken), bool)
        while True:
            shares[~is_short] *= (due - is_short.sum()) / shares[~is_short].sum()
            if shares.min() >= 1:
                break
            is_short |= shares < 1
            shares[is_short] = 1
    frames: Array = np.diff(np.floor(np.cumsum(shares) + 0.5), prepend=0)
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


def measure_phrasing(phonemes: Phonemes, frames: Array) -> Phrasing:
    """Count the sounds, and time the longest. A word's last is left out, as it holds the pause."""
    sounds = [place for place, symbol in enumerate(phonemes.symbols) if is_sound(symbol)]
    lasts = {stop - 1 for _, stop in phonemes.word_spans}
    longest = max((frames[place + 1] for place in sounds if place not in lasts), default=0)
    return Phrasing(len(sounds), float(longest * SAMPLES_PER_FRAME / SAMPLE_RATE))


def find_gaps(phonemes: Phonemes, words: Sequence[tuple[int, int]], energy: Array) -> Array:
    """Mark the quietest frame between each two words as a `Gap`."""
    gaps = np.full(len(energy), Gap.NONE)
    spans = zip(pairwise(phonemes.word_spans), pairwise(words), strict=True)
    for ((_, stop), (first, _)), ((_, end), (start, _)) in spans:
        pauses = any(symbol in PAUSES for symbol in phonemes.symbols[stop:first])
        quietest = end + energy[end : start + 1].argmin()
        gaps[quietest] = max(gaps[quietest], Gap.CLAUSE if pauses else Gap.WORD)
    return gaps
