"""Kokoro's decoder, packed for the fused kernels."""

import math
from dataclasses import dataclass

import numpy as np

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.families.kokoro.frames import SPECTRUM_CHANNELS
from speechqueue.speech.families.kokoro.fused import (
    FusedDecoder,
    GeneratorStage,
    ResidualBlock,
    SnakeBlock,
    SnakeLayer,
    StyledNorm,
)
from speechqueue.speech.families.kokoro.graphs.export import DECODER, DILATIONS, Export
from speechqueue.speech.families.kokoro.layout import FIRST_RATE, LAST_RATE
from speechqueue.speech.kernels.layers import Convolution, upsampling_weights
from speechqueue.speech.kernels.targets import Target

_BLOCKS_PER_STAGE = 3


@dataclass(frozen=True)
class Packer:
    export: Export
    target: Target

    def decoder(self) -> FusedDecoder:
        curves = [np.append(*self._weights(f"{name}/Conv")) for name in ("F0_conv", "N_conv")]
        blocks = ["encode", *(f"decode.{index}" for index in range(4))]
        weight, bias = self._weights("generator/noise_convs.0/Conv")
        by_stride = weight.reshape(len(weight), SPECTRUM_CHANNELS, 2, LAST_RATE).transpose(
            0, 3, 1, 2
        )
        strided = Convolution.pack(self.target, by_stride.reshape(len(weight), -1, 2), bias, pad=0)
        mean = 1 / _BLOCKS_PER_STAGE
        return FusedDecoder(
            np.array(curves),
            self._convolution("asr_res/asr_res.0"),
            [self._residual_block(name, doubles=name == blocks[-1]) for name in blocks],
            (
                self._stage(0, FIRST_RATE, 1, strided),
                self._stage(1, LAST_RATE, mean, self._convolution("generator/noise_convs.1")),
            ),
            self._convolution("generator/conv_post", input_gain=mean),
        )

    def _residual_block(self, name: str, doubles: bool) -> ResidualBlock:
        doubling, gain = None, math.sqrt(0.5)
        if doubles:
            taps, bias = self._weights(f"{name}/pool/ConvTranspose")
            doubling = np.vstack([taps[:, 0].T, bias])
        [shortcut] = self._weights(f"{name}/conv1x1/Conv")
        weight, bias = (gain * each for each in self._weights(f"{name}/conv2/Conv"))
        return ResidualBlock(
            (self._norm(f"{name}/norm1"), self._norm(f"{name}/norm2")),
            (self._convolution(f"{name}/conv1"), Convolution.pack(self.target, weight, bias)),
            Convolution.pack(self.target, gain * shortcut, np.zeros(len(shortcut))),
            doubling,
        )

    def _stage(
        self, stage: int, rate: int, input_gain: float, source: Convolution
    ) -> GeneratorStage:
        weight, bias = self._weights(f"generator/ups.{stage}/ConvTranspose")
        weight, bias = upsampling_weights(input_gain * weight, bias, rate)
        blocks = range(_BLOCKS_PER_STAGE * stage, _BLOCKS_PER_STAGE * (stage + 1))
        return GeneratorStage(
            Convolution.pack(self.target, weight, bias, pad=1),
            source,
            self._snake_block(f"noise_res.{stage}"),
            [self._snake_block(f"resblocks.{index}") for index in blocks],
        )

    def _snake_block(self, name: str) -> SnakeBlock:
        def layer(half: int, index: int, dilation: int) -> SnakeLayer:
            return SnakeLayer(
                self._norm(f"generator/{name}/adain{half}.{index}"),
                self.export.alpha(name, half, index).reshape(-1),
                self._convolution(f"generator/{name}/convs{half}.{index}", dilation),
            )

        return [(layer(1, n, dilation), layer(2, n, 1)) for n, dilation in enumerate(DILATIONS)]

    def _norm(self, name: str) -> StyledNorm:
        return StyledNorm(*self._weights(f"{name}/fc/Gemm"))

    def _convolution(self, name: str, dilation: int = 1, input_gain: float = 1) -> Convolution:
        weight, bias = self._weights(f"{name}/Conv")
        return Convolution.pack(self.target, input_gain * weight, bias, dilation)

    def _weights(self, node: str) -> list[Array]:
        return self.export.weights(DECODER + node)
