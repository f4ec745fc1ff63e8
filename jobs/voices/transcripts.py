"""Checking that a transcript could be its recording's. A wrong one makes the model run away.

Only lengths are compared, and by paces far beyond any speaker's, so that a right one passes.
"""

import unicodedata
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from speechqueue.domain.errors import InputError
from speechqueue.domain.wording import count

_SLACK_SECONDS = 2
"""For a breath, a cough or a drawn-out word."""
_WINDOW_SECONDS = 0.1
_QUIET_BELOW = 10 ** (-20 / 20)  # Of the loudest window.


class _Duration(NamedTuple):
    """How long a character can take to say."""

    least_seconds: float
    most_seconds: float


_LETTER = _Duration(1 / 40, 0.2)
_CAPITAL = _Duration(1 / 40, 0.6)  # It may be spelled out.
_WORD_SIGN = _Duration(1 / 15, 1)  # A digit, an ideograph, a syllable, or a sign such as `$`.
_PUNCTUATION = _Duration(1 / 100, 0.2)


def check_transcript(transcript: str, samples: NDArray[np.float32], sample_rate: int) -> None:
    """Refuse a transcript that is too long for the recording, or too short for its speech."""
    characters = unicodedata.normalize("NFC", transcript).replace(" ", "")
    least_seconds, most_seconds = map(sum, zip(*map(_duration, characters), strict=True))
    seconds, speech_seconds = len(samples) / sample_rate, _speech_seconds(samples, sample_rate)
    if least_seconds > seconds:
        fault = f"long for a recording of {seconds:.1f} s"
    elif most_seconds + _SLACK_SECONDS < speech_seconds:
        fault = f"short for a recording with {speech_seconds:.1f} s of speech"
    else:
        return
    raise InputError(
        f"a transcript of {count(len(transcript), 'character')} is too {fault}; "
        "give exactly the words that are said, or leave it out"
    )


def _duration(character: str) -> _Duration:
    kind = unicodedata.category(character)
    if kind[0] in "NS" or character in "%&@#":
        return _WORD_SIGN
    if kind[0] not in "LM":
        return _PUNCTUATION
    if unicodedata.east_asian_width(character) in "WFH":
        return _WORD_SIGN
    return _CAPITAL if character.isupper() else _LETTER


def _speech_seconds(samples: NDArray[np.float32], sample_rate: int) -> float:
    """Measure the recording without its pauses."""
    size = round(_WINDOW_SECONDS * sample_rate)
    levels = samples[: len(samples) // size * size].reshape(-1, size).std(axis=1)
    return _WINDOW_SECONDS * int(np.count_nonzero(levels > _QUIET_BELOW * levels.max()))
