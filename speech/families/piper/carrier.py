"""Speaking a short text at the end of a carrier phrase, of which no frame is kept.

A voice that learnt from sentences slurs a lone word, or babbles. The text encoder reads the
carrier, the flow has its end for context, and the decoder never sees it.
"""

import numpy as np

from speechqueue.speech.decoding.steps import Array

CARRIER = "ta mˈina lˈota sˈemi pˈanu. "
"""Syllables that nearly every language has, and that a voice of letters can read too."""

_PAUSE_IDS = 2
"""The carrier's full stop and its padding. Its space then opens the text."""
_PAUSE_FRAMES = 10
"""How much of the pause is kept, in place of the silence that opens a phrase."""
_FEWEST_FRAMES = 2
"""For each of the text's ids, so that no sound is too brief to be heard."""
_NOISE_SHARES = (0.25, 1, 0), (0.5, 1, 0.5)
"""Of the voice's scales for frames, length and durations: in the first take, and in later ones."""


def steady_scales(scales: Array, take: int) -> Array:
    """Lower the noise, since a lone word has no context to make up for a stray sound."""
    steady: Array = scales * np.array(_NOISE_SHARES[take > 1], np.float32)
    return steady


def cut_carrier(lengths: Array, carrier_ids: int) -> tuple[Array, Array]:
    """Return the frames of every id, and those that are kept, as though of the text's ids alone."""
    lengths, stop = lengths.copy(), carrier_ids - _PAUSE_IDS
    lengths[carrier_ids + 2 : -1] = lengths[carrier_ids + 2 : -1].clip(_FEWEST_FRAMES)
    lengths[stop] += 2 * _PAUSE_FRAMES  # So the cut falls in silence, however brief the pause was.
    kept = lengths[carrier_ids:].copy()
    kept[0] = _PAUSE_FRAMES
    return lengths, kept
