"""Streams of mono 16-bit PCM: a track's clips joined, resampled and scaled."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from speechqueue.domain.clips import SAMPLE_BYTES, Clip, Track
from speechqueue.domain.segments import Segment

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Samples = NDArray[np.float32]

_BLOCK_SAMPLES = 1 << 16
_SHORT_SAMPLES = 1 << 13


def track_pcm(track: Track) -> Iterator[bytes]:
    """The track at its own rate, pauses included."""
    yield from joined(track.read())


def joined(clips: Iterable[tuple[Segment, Clip]]) -> Iterator[bytes]:
    for segment, clip in clips:
        before, after = segment.pauses(clip.sample_rate)
        yield from silence(before)
        yield clip.pcm
        yield from silence(after)


def silence(samples: int) -> Iterator[bytes]:
    for start in range(0, samples, _BLOCK_SAMPLES):
        yield bytes(min(_BLOCK_SAMPLES, samples - start) * SAMPLE_BYTES)


def samples_at(track: Track, rate: int) -> int:
    """The track's length once it is converted to `rate`."""
    return _converted_length(track.samples, track.sample_rate, rate)


def convert(chunks: Iterable[bytes], from_rate: int, rate: int, gain: float = 1) -> Iterator[bytes]:
    """Resample and scale. With nothing to change, the bytes pass through untouched."""
    if from_rate == rate and gain == 1:
        return iter(chunks)
    return quantize(block * gain for block in resample(chunks, from_rate, rate))


def quantize(blocks: Iterable[Samples]) -> Iterator[bytes]:
    for block in blocks:
        yield (block * 32768).round().clip(-32768, 32767).astype("<i2").tobytes()


def resample(chunks: Iterable[bytes], from_rate: int, rate: int) -> Iterator[Samples]:
    """Yield blocks at `rate`, with full scale at 1."""
    import numpy as np

    blocks = (np.divide(np.frombuffer(chunk, "<i2"), 32768, dtype=np.float32) for chunk in chunks)
    return change_rate(blocks, from_rate, rate)


def in_short_blocks(blocks: Iterable[Samples]) -> Iterator[Samples]:
    """Cut blocks up. A filter keeps several buffers of the longest that it has been given."""
    for block in blocks:
        for start in range(0, len(block), _SHORT_SAMPLES):
            yield block[start : start + _SHORT_SAMPLES]


def change_rate(blocks: Iterable[Samples], from_rate: int, rate: int) -> Iterator[Samples]:
    """Yield blocks at `rate`, of the total length that a header promised."""
    import numpy as np
    import soxr

    if from_rate == rate:
        yield from blocks
        return
    resampler = soxr.ResampleStream(from_rate, rate, 1)
    taken = given = 0
    for block in blocks:
        converted = resampler.resample_chunk(block)
        taken, given = taken + len(block), given + len(converted)
        yield converted
    tail = resampler.resample_chunk(np.zeros(0, np.float32), last=True)
    yield np.pad(tail, (0, 1))[: _converted_length(taken, from_rate, rate) - given]


def _converted_length(samples: int, from_rate: int, rate: int) -> int:
    return (2 * samples * rate + from_rate) // (2 * from_rate)
