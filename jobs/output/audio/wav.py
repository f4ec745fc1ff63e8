"""WAV headers. A job's length is known before its audio is read, so a WAV needs no seeking."""

import struct
from collections.abc import Iterator
from itertools import chain

from speechqueue.domain.clips import SAMPLE_BYTES, Track
from speechqueue.jobs.output.audio.pcm import track_pcm

_UNKNOWN = 0xFFFF_FFFF  # In a 32-bit size: "read to the end", or in RF64 "see the ds64 chunk".


def wav_header(samples: int | None, rate: int) -> bytes:
    """Build a RIFF header, or RF64 past 4 GB. `samples` is None for a stream still growing."""
    fmt = b"fmt " + struct.pack("<IHHIIHH", 16, 1, 1, rate, rate * SAMPLE_BYTES, SAMPLE_BYTES, 16)

    def header(kind: bytes, file_bytes: int, ds64: bytes, data_bytes: int) -> bytes:
        start = struct.pack("<4sI4s", kind, file_bytes, b"WAVE")
        return start + ds64 + fmt + struct.pack("<4sI", b"data", data_bytes)

    if samples is None:
        return header(b"RIFF", _UNKNOWN, b"", _UNKNOWN)
    data_bytes = samples * SAMPLE_BYTES
    if 36 + data_bytes < _UNKNOWN:
        return header(b"RIFF", 36 + data_bytes, b"", data_bytes)
    ds64 = b"ds64" + struct.pack("<IQQQI", 28, 72 + data_bytes, data_bytes, samples, 0)
    return header(b"RF64", _UNKNOWN, ds64, _UNKNOWN)


def wav_size(track: Track) -> int:
    """The bytes in the track's WAV at its own rate."""
    return len(wav_header(track.samples, track.sample_rate)) + track.samples * SAMPLE_BYTES


def wav_range(track: Track, start: int, stop: int) -> Iterator[bytes]:
    """The bytes from `start` up to `stop` of the track's WAV at its own rate."""
    position = 0
    for chunk in chain([wav_header(track.samples, track.sample_rate)], track_pcm(track)):
        if part := chunk[max(start - position, 0) : stop - position]:
            yield part
        position += len(chunk)
        if position >= stop:
            return
