"""Speaking a short text at the end of a carrier phrase, of which no frame is kept.

A voice that learnt from sentences slurs a lone word, or babbles. Only the text encoder sees the
carrier, so it costs the flow and the decoder nothing.
"""

from collections.abc import Sequence

import numpy as np

from speechqueue.speech.decoding.steps import Array

CARRIER = "ta mˈina lˈota sˈemi pˈanu. "
"""Syllables that nearly every language has, and that a voice of letters can read too."""

_NOISE_SHARE = 0.5
_PAUSE_FRAMES = 4, 8
"""The fewest and most that are kept of the pause before the text, where its first sound starts."""


def steady_scales(scales: Array, take: int) -> Array:
    """Lower the noise, since a lone word has no context to make up for a stray sound.

    The first take has the likeliest durations, and only later ones vary them.
    """
    steady: Array = scales * np.array([_NOISE_SHARE, 1, _NOISE_SHARE * (take > 1)], np.float32)
    return steady


def drop_carrier(outputs: Sequence[Array], carrier_ids: int) -> list[Array]:
    """Cut the encoder's means, scales and lengths down to what they would be for the text alone.

    The pause that ends the carrier stands in for the ids that open a phrase.
    """
    mean, log_scale, lengths = (output[..., carrier_ids:] for output in outputs[:3])
    lengths[..., 0] = lengths[..., 0].clip(*_PAUSE_FRAMES)
    return [mean, log_scale, lengths, *outputs[3:]]
