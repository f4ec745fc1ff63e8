"""Speaking a short text at the end of a carrier phrase, of which no frame is kept.

A voice that learnt from sentences slurs a lone word, or babbles. The text encoder reads the
carrier, the flow has its end for context, and the decoder never sees it.
"""

import numpy as np

from speechqueue.speech.decoding.steps import Array

CARRIER = "ta mˈina lˈota sˈemi pˈanu. "
"""Syllables that nearly every language has, and that a voice of letters can read too."""

PAUSE_FRAMES = 10
"""Of the pause that ends the carrier. It is kept, in place of the silence that opens a phrase."""

_NOISE_SHARES = (0.25, 1, 0), (0.5, 1, 0.5)
"""Of the voice's scales for frames, length and durations: in the first take, and in later ones."""


def steady_scales(scales: Array, take: int) -> Array:
    """Lower the noise, since a lone word has no context to make up for a stray sound."""
    steady: Array = scales * np.array(_NOISE_SHARES[take > 1], np.float32)
    return steady
