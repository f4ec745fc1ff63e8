"""How loud audio is, by FFmpeg's EBU R 128 meter, and a written file as a player hears it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, TYPE_CHECKING, NamedTuple

from speechqueue.jobs.output.audio.formats import Encoding
from speechqueue.jobs.output.audio.levels.filters import AudioFilter, samples_of
from speechqueue.jobs.output.audio.pcm import in_short_blocks

if TYPE_CHECKING:
    from av.container import InputContainer

    from speechqueue.jobs.output.audio.pcm import Samples

LOOPED_SECONDS = 4
"""What audio that is too short for the meter is repeated to."""
_WINDOW_SECONDS = 0.4
_STEP_SECONDS = 0.1  # How often the meter reports.
_SILENT_LUFS = -70
_BLOCK_SAMPLES = 1 << 15


class Level(NamedTuple):
    lufs: float
    """Integrated loudness."""
    peak_db: float
    """The true peak."""
    rms_db: float

    @property
    def is_silent(self) -> bool:
        return self.lufs <= _SILENT_LUFS


def measure(blocks: Iterable[Samples], rate: int) -> Level:
    """Measure the audio. The meter keeps a histogram, so its memory does not grow."""
    import numpy as np

    meter = AudioFilter("ebur128", "metadata=1:peak=true", rate)
    readings = {"lavfi.r128.I": str(_SILENT_LUFS), "lavfi.r128.true_peak": "0"}
    samples, energy, peak = 0, 0.0, 0.0
    for block in in_short_blocks(blocks):
        samples += len(block)
        energy += float(np.square(block, dtype=np.float64).sum())
        peak = max(peak, float(abs(block).max()))
        for frame in meter.push(block):
            readings.update(frame.metadata)
    lufs = float(readings["lavfi.r128.I"])
    # A peak since the last report shows only in the next.
    for frame in meter.push(np.zeros(round(2 * _STEP_SECONDS * rate), np.float32)):
        readings.update(frame.metadata)
    peak = max(peak, float(readings["lavfi.r128.true_peak"]))
    return Level(lufs, power_db(peak**2), power_db(energy / max(samples, 1)))


def measure_file(file: IO[bytes], encoding: Encoding, seconds: float) -> Level:
    """Measure a written file, which holds that many seconds."""
    rate = encoding.playing_rate
    level = measure(decode(file, encoding), rate)
    if is_too_short(seconds, rate):
        import numpy as np

        once = np.concatenate(list(decode(file, encoding)))[: math.ceil(seconds * rate)]
        looped = measure([once] * math.ceil(LOOPED_SECONDS / seconds), rate)
        return level._replace(lufs=looped.lufs)
    return level


def is_too_short(seconds: float, rate: int) -> bool:
    """Whether the meter would read nothing. Where its step is rounded down, it needs one more."""
    return 0 < seconds < _WINDOW_SECONDS + _STEP_SECONDS * bool(rate % 10)


def decode(file: IO[bytes], encoding: Encoding) -> Iterator[Samples]:
    """Read a written file back, at its encoding's `playing_rate`."""
    import av

    blocks = av.AudioResampler("flt", frame_size=_BLOCK_SAMPLES)
    with open_written(file, encoding) as container:
        for frame in chain(container.decode(audio=0), [None]):
            yield from map(samples_of, blocks.resample(frame))


def open_written(file: IO[bytes], encoding: Encoding) -> InputContainer:
    import av

    file.seek(0)
    format = encoding.format
    told = {"sample_rate": str(encoding.rate)} if format.is_headerless else {}
    return av.open(f"/dev/fd/{file.fileno()}", "r", format.container, container_options=told)


def power_db(power: float) -> float:
    return 10 * math.log10(max(power, 1e-18))
