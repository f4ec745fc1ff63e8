"""The test that `convert` and `doctor` put a step to: the same frames, against a whole decode."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter

from speechqueue.speech.decoding.fidelity import FLOORS_DB, measure
from speechqueue.speech.decoding.functions import decode, offline
from speechqueue.speech.decoding.seams import SeamCheck
from speechqueue.speech.decoding.steps import Step, WholeLayout
from speechqueue.speech.engines import Precision
from speechqueue.speech.families.weights import Weights
from speechqueue.speech.memory.parts import LoadOptions

_FEWEST_FRAMES = 80
"""Enough to fill Qwen3's attention window, so that the oldest keys leave the cache."""


@dataclass(frozen=True)
class StepScore:
    snr_db: float
    rtf: float
    fault: str | None
    """What makes the step unfit, as the rest of a sentence about it."""


class StepCheck:
    """Judges steps over two full groups and a short one, so that cache and padding count.

    A vocoder that cannot step is given one utterance, a little short of its length.
    """

    def __init__(
        self,
        weights: Weights,
        size: int,
        threads: int = 1,
        on_step: Callable[[], None] = lambda: None,
    ) -> None:
        """Decode the reference's audio. `on_step` is called only while a step is scored."""
        self._layout, self._on_step = weights.layout, on_step
        self._reference = (weights.reference() or weights.decoder()).load(LoadOptions(threads))
        is_whole = isinstance(self._layout, WholeLayout)
        self.frame_count = size - 3 if is_whole else max(_FEWEST_FRAMES, 2 * size) + 3
        self._frames, self._speaker = weights.sample_frames(self.frame_count)
        self._expected = decode(
            offline(self._layout, self._reference), self._frames, speaker=self._speaker
        )

    def score(self, step: Step, precision: Precision) -> StepScore:
        """Judge a step's SNR and its seams. Several threads may do so at once."""
        began = perf_counter()
        audio = decode(
            offline(self._layout, step), self._frames, None, self._speaker, self._on_step
        )
        rtf = (perf_counter() - began) * self._layout.sample_rate / len(audio)
        snr_db, floor_db = measure(self._expected, audio, "offline").snr_db, FLOORS_DB[precision]
        if snr_db < floor_db:
            fault = f"reaches {snr_db:.1f} dB against a whole decode of this voice"
            return StepScore(snr_db, rtf, f"{fault}, below the floor of {floor_db:g} dB")
        if isinstance(self._layout, WholeLayout):
            return StepScore(snr_db, rtf, None)
        seams = SeamCheck(self._layout, step, self._reference, self._on_step)
        moment = seams.worst_moment(self._frames, self._speaker, self._expected, audio)
        return StepScore(snr_db, rtf, moment.fault)
