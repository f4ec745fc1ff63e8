"""The test that `convert` and `doctor` put a step to: the same frames, against a whole decode."""

from contextlib import closing

from speechqueue.speech.decoding.fidelity import measure
from speechqueue.speech.decoding.functions import Stateful, decode
from speechqueue.speech.decoding.steps import Step
from speechqueue.speech.families.weights import Weights
from speechqueue.speech.memory.parts import LoadOptions

_FEWEST_FRAMES = 80
"""Enough to fill Qwen3's attention window, so that the oldest keys leave the cache."""


class StepCheck:
    """Measures a step's SNR over two full groups and a short one, so cache and padding count."""

    def __init__(self, weights: Weights, size: int) -> None:
        self._layout = weights.layout
        self.frame_count = max(_FEWEST_FRAMES, 2 * size) + 3
        self._frames, self._speaker = weights.sample_frames(self.frame_count)
        with closing((weights.reference() or weights.decoder()).load(LoadOptions())) as reference:
            function = Stateful(self._layout, reference)
            self._expected = decode(function, self._frames, speaker=self._speaker)

    def snr_db(self, step: Step) -> float:
        audio = decode(Stateful(self._layout, step), self._frames, speaker=self._speaker)
        return measure(self._expected, audio, "offline").snr_db
