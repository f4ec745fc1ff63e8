"""Cutting an utterance that is too long for a whole vocoder, and joining the pieces' audio.

The frames are cut, and not the text, so the sentence keeps its intonation, and its frames are the
same for every plan. Each piece is decoded with some of its neighbours' frames, which are not heard.
"""

import math
from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from speechqueue.speech.decoding.steps import Array


class Gap(IntEnum):
    """What lies just before a frame. The higher, the better a place to cut."""

    NONE = 0
    WORD = 1
    CLAUSE = 2


class Piece(NamedTuple):
    decoded: slice
    heard: slice


def cut(gaps: Array, size: int, context: int) -> list[Piece]:
    """Cut frames with these `gaps` into pieces of at most `size`, with their context."""
    length, context = len(gaps), max(1, min(context, size // 8))
    if length <= size:
        return [Piece(slice(0, length), slice(0, length))]
    reach, edges = size - 2 * context, [0]
    # The norms would raise a scrap, which may be all silence, to the level of speech.
    scrap = reach // 3
    while (left := length - edges[-1]) > reach + context:
        places = edges[-1] + np.arange(scrap, min(reach, left - scrap) + 1)
        best = places[gaps[places] == gaps[places].max()]
        even = edges[-1] + left / math.ceil(left / reach)
        edges.append(int(best[np.abs(best - even).argmin()]))
    return [
        Piece(slice(max(0, start - context), min(length, stop + context)), slice(start, stop))
        for start, stop in pairwise([*edges, length])
    ]


def join(pieces: Sequence[Piece], audios: Sequence[Array], hop: int) -> Array:
    """Join the pieces' audio, fading from each to the next over the frame before their cut."""
    joined = np.empty(pieces[-1].heard.stop * hop, np.float32)
    fade = np.linspace(0, 1, hop, dtype=np.float32)
    for (decoded, heard), audio in zip(pieces, audios, strict=True):
        start, lead = heard.start * hop, (heard.start - decoded.start) * hop
        joined[start : heard.stop * hop] = audio[lead : (heard.stop - decoded.start) * hop]
        if start:
            before = joined[start - hop : start]
            before += fade * (audio[lead - hop : lead] - before)
    return joined
