"""Running a CTC model on a clip, a window at a time so that its memory has a bound."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import soxr

from speechqueue.domain.clips import Clip
from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.engines.sessions import Session
from speechqueue.speech.listening.config import RecogniserConfig

WINDOW_SECONDS = 12
_CONTEXT_SECONDS = 1
"""Heard on either side of a window, within its length, and then dropped."""
MARGIN_FRAMES = 5
"""The silence before and after a clip. Without it, sounds at the very edges are missed."""


class Recogniser:
    def __init__(
        self, session: Session, config: RecogniserConfig, on_progress: Callable[[], None]
    ) -> None:
        self._session, self._config, self._on_progress = session, config, on_progress

    def prepare(self, clip: Clip) -> Array:
        """Turn a clip into the model's input, margins included."""
        config, audio = self._config, np.frombuffer(clip.pcm, "<i2") / np.float32(32768)
        audio = soxr.resample(audio, clip.sample_rate, config.sample_rate)
        if config.normalises:
            audio = (audio - audio.mean()) / np.sqrt(audio.var() + 1e-7)
        return np.pad(audio, MARGIN_FRAMES * config.samples_per_frame)

    def run(self, audio: Array) -> Array:
        """Return the logits of each frame, as [frames, tokens]."""
        hop = self._config.samples_per_frame
        frames, rate = len(audio) // hop, self._config.sample_rate // hop
        window, context = WINDOW_SECONDS * rate, _CONTEXT_SECONDS * rate
        count = max(1, -(-(frames - 2 * context) // (window - 2 * context)))
        inner = [context + (frames - 2 * context) * n // count for n in range(1, count)]
        pieces = []
        for start, stop in pairwise([0, *inner, frames + 1]):
            lead = min(start, context)
            heard = audio[None, (start - lead) * hop : (stop + context) * hop]
            inputs = {"input_values": heard, "attention_mask": np.ones(heard.shape, np.int64)}
            pieces.append(self._session.run_named(inputs)[0][0, lead : lead + stop - start])
            self._on_progress()
        return np.concatenate(pieces)

    def close(self) -> None:
        self._session.close()
