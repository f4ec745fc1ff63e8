"""Brief dips in level, where a codec has pushed a limited peak back over its limit.

A codec's noise adds a decibel or two to a few peaks in an hour. A ceiling that was low enough for
those would squash all the others for nothing.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from speechqueue.jobs.output.audio.levels.filters import AudioFilter
from speechqueue.jobs.output.audio.pcm import quantize, resample

if TYPE_CHECKING:
    from speechqueue.jobs.output.audio.pcm import Samples

Dips = Mapping[int, float]
"""The decibels to take off, by the number of the step."""

_STEPS_PER_SECOND = 100
_TRUE_PEAK_RATE = 192_000  # As in FFmpeg's meter.
_NEAR_DB = 0.1  # A peak this close to the limit may pass it in the next encoding.
_MARGIN_DB = 0.5


def deepen(dips: Dips, heard: Iterable[Samples], rate: int, peak_db: float) -> Dips:
    """Add a dip at each true peak of `heard` that passes `peak_db`."""
    import numpy as np

    overs: dict[int, float] = {}
    position, threshold = 0, 10 ** ((peak_db - _NEAR_DB) / 20)
    for block in AudioFilter("aresample", str(_TRUE_PEAK_RATE), rate).run(heard):
        for index in np.flatnonzero(abs(block) > threshold).tolist():
            step = round((position + index) * _STEPS_PER_SECOND / _TRUE_PEAK_RATE)
            depth_db = 20 * float(np.log10(abs(block[index]))) - peak_db + _MARGIN_DB
            for near in (step - 1, step, step + 1):
                overs[near] = max(overs.get(near, 0), depth_db)
        position += len(block)
    return {step: dips.get(step, 0) + overs.get(step, 0) for step in {*dips, *overs}}


def apply_dips(chunks: Iterable[bytes], rate: int, dips: Dips) -> Iterable[bytes]:
    """Turn the level down at each dip, gliding from one step to the next."""
    if not dips:
        return chunks
    import numpy as np

    def dipped() -> Iterator[Samples]:
        position = 0
        for block in filter(len, resample(chunks, rate, rate)):
            times = np.arange(position, position + len(block)) * (_STEPS_PER_SECOND / rate)
            steps = range(int(times[0]), int(times[-1]) + 2)
            factors = [10 ** (-dips.get(step, 0) / 20) for step in steps]
            position += len(block)
            yield block * np.interp(times, steps, factors).astype(np.float32)

    return quantize(dipped())
