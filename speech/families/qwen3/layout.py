"""The inputs, outputs and cache of the speech decoder's step graph, which are audio.cpp's."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from speechqueue.speech.decoding.steps import Array, Signature, Tensor
from speechqueue.speech.families.qwen3.checkpoint import Checkpoint
from speechqueue.speech.families.qwen3.config import SAMPLE_RATE, DecoderConfig
from speechqueue.speech.families.qwen3.rotary import rotary_angles
from speechqueue.speech.families.qwen3.source import CODEC_WEIGHTS

DILATIONS = (1, 3, 9)
"""Of the residual units that follow each upsampling."""


def cache_shapes(config: DecoderConfig) -> list[tuple[int, ...]]:
    """The pieces of the flat cache, in the order in which the graph meets them.

    They are each convolution's last inputs, and each attention layer's keys, then its values.
    Order and sizes are audio.cpp's, so one of its engines and one of ours can share a plan.
    """

    def tail(channels: int, steps: int) -> tuple[int, ...]:
        return 1, channels, 1, steps

    history = config.num_attention_heads, config.sliding_window - 1, config.head_dim
    shapes = [tail(config.codebook_dim, 2), *[history] * (2 * config.num_hidden_layers)]
    for _ in config.upsampling_ratios:
        shapes += [tail(config.latent_dim, 1), tail(config.latent_dim, 6)]
    shapes.append(tail(config.latent_dim, 6))
    channels = config.decoder_dim
    for _ in config.upsample_rates:
        shapes += [tail(channels, 2), *(tail(channels // 2, 6 * step) for step in DILATIONS)]
        channels //= 2
    return [*shapes, tail(channels, 6)]


@dataclass(frozen=True)
class Qwen3Layout:
    config: DecoderConfig
    decoder_digest: str

    sample_rate = SAMPLE_RATE
    delay_samples = 0
    context_frames = 25
    window_is_exact = False

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        return cls(checkpoint.codec_config.decoder_config, checkpoint.files[CODEC_WEIGHTS].digest)

    @property
    def samples_per_frame(self) -> int:
        return self.config.samples_per_frame

    def signature(self, size: int) -> Signature:
        cache = (sum(map(math.prod, cache_shapes(self.config))),)
        return Signature(
            (
                Tensor("audio_codes", (1, self.config.num_quantizers, size), "int64"),
                Tensor("freqs_in", (size, self.config.head_dim // 2)),
                Tensor("cache_valid", (1,)),
                Tensor("cache_in", cache),
            ),
            (Tensor("audio_values", (size * self.samples_per_frame,)), Tensor("cache_out", cache)),
        )

    def inputs(self, frames: Array, size: int, position: int, speaker: Array | None) -> list[Array]:
        config = self.config
        codes = np.zeros((1, config.num_quantizers, size), np.int64)
        codes[0, :, : len(frames)] = frames.T
        angles = rotary_angles(position, size, config.head_dim, config.rope_theta)
        return [codes, angles, np.array([min(position, config.sliding_window - 1)], np.float32)]
