"""Judging audio: whether it is sound at all, and how near it is to the reference."""

import hashlib

import numpy as np

from speechqueue.domain.clips import Fidelity
from speechqueue.domain.routes import DecodeFunction
from speechqueue.domain.segments import Segment
from speechqueue.speech.decoding.steps import Array

FLOORS_DB = {"fp32": 80.0, "fp16": 18.0, "int8": 18.0}
"""An engine below its floor is broken. On boards, healthy fp16 engines score 22 dB or more, and
broken ones 13 dB or less."""

SAMPLE_ONE_IN = 64

_FULL_SCALE = 32767
_SILENT_SWING = 0.001
_SATURATED_SHARE = 0.1
_BLOCK_SAMPLES = 1 << 16


def find_fault(audio: Array) -> str | None:
    """What makes this audio unfit to keep, if anything."""
    swing = float(audio.max()) - float(audio.min())
    if not np.isfinite(swing):
        return "NaN or infinite samples"
    if swing < _SILENT_SWING:
        return "silence"
    clipped = np.count_nonzero(audio > 0.999) + np.count_nonzero(audio < -0.999)
    return "saturated audio" if clipped > _SATURATED_SHARE * len(audio) else None


def measure(expected: Array, audio: Array, reference: DecodeFunction) -> Fidelity:
    """Compare two decodes of equal length. A sample that is not a number counts as far off."""
    signal = noise = delta = 0.0
    for start in range(0, len(expected), _BLOCK_SAMPLES):
        block = slice(start, start + _BLOCK_SAMPLES)
        wanted = expected[block].astype(np.float64)
        error = np.nan_to_num(wanted - audio[block], nan=2, posinf=2, neginf=2)
        signal += np.square(wanted).sum()
        noise += np.square(error).sum()
        delta = max(delta, np.abs(error).max())
    return Fidelity(reference, float(signal), float(noise), round(delta * _FULL_SCALE))


def is_sampled(segment: Segment) -> bool:
    """Whether the segment is in the sample to verify, which is the same on every worker and run."""
    digest = hashlib.sha256(f"verify {segment.options.seed} {segment.spoken}".encode())
    return int(digest.hexdigest(), 16) % SAMPLE_ONE_IN == 0


def to_pcm(audio: Array) -> bytes:
    scaled = audio * _FULL_SCALE
    np.clip(scaled, -_FULL_SCALE, _FULL_SCALE, out=scaled)
    return bytes(np.rint(scaled, out=scaled).astype("<i2").data)
