"""Finding the clicks of an engine that does not carry its cache from one step to the next.

A click is too short to pull a whole clip below its floor, and no deeper than a noisy engine's own
worst moments. So the worst moment is decoded again with no seam before it. Noise that the sound
itself causes comes back, and a seam's click does not.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from speechqueue.speech.decoding.functions import Stateful, decode
from speechqueue.speech.decoding.steps import Array, Step, StepLayout

AUDIBLE_DB = 35.0
"""A moment's error must be stronger than this to count."""
MARGIN_DB = 12.0
"""It must shrink by more than this without its seam."""
SHORT_STEP_MARGIN_DB = 20.0
"""The same where the delay takes over a third of a step, which leaves little audio to compare."""

_MOMENT_SAMPLES = 32


@dataclass(frozen=True)
class Moment:
    """The worst moment of some audio, and how the engine does there without a seam."""

    seconds: float
    snr_db: float
    gain_db: float = 0.0
    """How much higher the SNR is with no seam. It is not measured for an error that is faint."""
    margin_db: float = MARGIN_DB

    @property
    def fault(self) -> str | None:
        if self.gain_db <= self.margin_db:
            return None
        return (
            f"does not carry its cache from step to step: at {self.seconds:.2f} s it falls to "
            f"{self.snr_db:.1f} dB, and is {self.gain_db:.1f} dB better there with no seam"
        )


@dataclass(frozen=True)
class SeamCheck:
    layout: StepLayout
    step: Step
    reference: Step
    on_step: Callable[[], None] = lambda: None

    def worst_moment(
        self, frames: Array, speaker: Array | None, expected: Array, audio: Array
    ) -> Moment:
        """Find where `audio`, the step's decode of the frames, is furthest from `expected`."""
        sample, snr_db = _worst(expected, audio)
        seconds = sample / self.layout.sample_rate
        if snr_db >= AUDIBLE_DB:
            return Moment(seconds, snr_db)
        gain_db = self._seamless_snr_db(frames, speaker, sample) - snr_db
        is_short = self.step.size * self.layout.samples_per_frame < 3 * self.layout.delay_samples
        return Moment(seconds, snr_db, gain_db, SHORT_STEP_MARGIN_DB if is_short else MARGIN_DB)

    def _seamless_snr_db(self, frames: Array, speaker: Array | None, sample: int) -> float:
        """Decode the frames around `sample` afresh, and measure the worst moment there."""
        size, hop, delay = self.step.size, self.layout.samples_per_frame, self.layout.delay_samples
        stop = math.ceil((sample + hop + delay) / hop)

        def measure(start: int, heard: slice) -> float:
            part = frames[start : max(stop, start + size)]
            expected, audio = (
                decode(Stateful(self.layout, step), part, None, speaker, self.on_step)[heard]
                for step in (self.reference, self.step)
            )
            return _worst(expected, audio)[1]

        if size * hop - delay >= 2 * hop:  # The first step, which reads no cache, can voice it.
            return measure(max(0, stop - size), slice(size * hop - delay))
        # Steps this short voice nothing without a seam, so try it in every place.
        first = max(0, sample // hop - 1)
        return max(
            measure(start, slice((first - start) * hop, (sample // hop + 1 - start) * hop))
            for start in range(max(0, first - size + 1), first + 1)
        )


def _worst(expected: Array, audio: Array) -> tuple[int, float]:
    """Find the moment of lowest SNR. Its signal includes the mean power, so pauses are no worse."""
    starts = np.arange(0, len(expected), _MOMENT_SAMPLES)
    signal = np.add.reduceat(np.square(expected), starts)
    noise = np.add.reduceat(np.square(expected - audio), starts)
    tiny = np.finfo(np.float32).tiny
    snr_db = 10 * (np.log10(signal + signal.mean() + tiny) - np.log10(noise + tiny))
    return int(starts[snr_db.argmin()]), float(snr_db.min())
