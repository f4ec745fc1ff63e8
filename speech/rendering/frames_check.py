"""Checking an acoustic model that we rewrote, by making a segment's frames with the untouched one.

Frames are judged apart from audio. A decoder magnifies their rounding, which would blur its SNR.
"""

import numpy as np

from speechqueue.domain.segments import Segment
from speechqueue.speech.decoding.fidelity import measure
from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.errors import EngineCheckError, SegmentError
from speechqueue.speech.families.acoustic import End

FLOOR_DB = 90.0


class FramesCheck:
    """Checks every segment until one has passed, and then those that the caller asks for."""

    def __init__(self) -> None:
        self._trusted = False

    def run(self, segment: Segment, frames: Array, end: End, asked: bool) -> None:
        is_due = asked or (segment.options.verify != "none" and not self._trusted)
        if not (is_due and end.reference_frames):
            return
        expected = end.reference_frames()
        if not np.isfinite(expected).all():
            raise SegmentError("the voice made NaN or infinite samples")
        snr_db = measure(expected, frames, "offline").snr_db
        self._trusted = snr_db >= FLOOR_DB
        if not self._trusted:
            raise EngineCheckError(
                f"the built-in acoustic model scored {snr_db:.1f} dB against the voice's own "
                f"graph, below the floor of {FLOOR_DB:.0f} dB"
            )
