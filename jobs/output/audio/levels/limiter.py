"""A true-peak limiter: FFmpeg's look-ahead limiter, run between the samples too."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from speechqueue.jobs.output.audio.levels.filters import AudioFilter
from speechqueue.jobs.output.audio.pcm import change_rate, in_short_blocks

if TYPE_CHECKING:
    from speechqueue.jobs.output.audio.pcm import Samples

_ATTACK_MS, _RELEASE_MS = 5, 30
_OVERSAMPLING = 4  # As in ITU-R BS.1770.
_FINE_RATE = 176_400  # Speech has no peaks between samples that are this close.


def limit(
    blocks: Iterable[Samples], rate: int, ceiling: float, speed: float = 1
) -> Iterator[Samples]:
    """Turn the level down around each peak that passes `ceiling`. No sample moves in time.

    At a higher `speed` it lets go sooner, which keeps more loudness and sounds rougher.
    """
    times = f"attack={_ATTACK_MS / speed}:release={_RELEASE_MS / speed}"
    # `level` would scale the result back up, and without `latency` it would be late by the attack.
    settings = f"limit=1:{times}:level=false:latency=true"
    fine_rate = rate * min(_OVERSAMPLING, math.ceil(_FINE_RATE / rate))
    fine = change_rate((block / ceiling for block in in_short_blocks(blocks)), rate, fine_rate)
    limited = AudioFilter("alimiter", settings, fine_rate).run(fine)
    return (block * ceiling for block in change_rate(limited, fine_rate, rate))
