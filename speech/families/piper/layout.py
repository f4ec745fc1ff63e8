"""How Piper's frames go into a step graph."""

import math
from dataclasses import dataclass

import numpy as np

from speechqueue.speech.decoding.steps import Array, Signature, Tensor


@dataclass(frozen=True)
class PiperLayout:
    """Piper's `StepLayout`, in which a frame is one column of the latent after the flow."""

    sample_rate: int
    decoder_digest: str
    samples_per_frame: int
    latent_channels: int = 0
    speaker_channels: int = 0
    delay_samples: int = 0
    cache_size: int = 0
    window_is_exact: bool = True

    @property
    def context_frames(self) -> int:
        return max(25, math.ceil(2 * self.delay_samples / self.samples_per_frame))

    def signature(self, size: int) -> Signature:
        # No input has four dimensions, because the board's runtime would take it as NHWC.
        speaker = Tensor("speaker", (1, self.speaker_channels, 1))
        inputs = (
            Tensor("latent", (1, self.latent_channels, size)),
            Tensor("mask", (1, 1, size)),
            *([speaker] if self.speaker_channels else []),
            Tensor("cache_in", (self.cache_size,)),
        )
        audio = Tensor("audio_values", (size * self.samples_per_frame,))
        return Signature(inputs, (audio, Tensor("cache_out", (self.cache_size,))))

    def inputs(self, frames: Array, size: int, position: int, speaker: Array | None) -> list[Array]:
        latent = np.zeros((1, self.latent_channels, size), np.float32)
        latent[0, :, : len(frames)] = frames.T
        mask = np.zeros((1, 1, size), np.float32)
        mask[..., : len(frames)] = 1
        return [latent, mask] if speaker is None else [latent, mask, speaker]
