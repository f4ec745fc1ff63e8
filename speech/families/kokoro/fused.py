"""Kokoro's decoder on the fused kernels. `graphs/fused.py` packs it from the export.

A norm needs the statistics of its whole input, so each layer runs over the whole utterance, and
takes those of its own output as it goes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.families.kokoro import frames as channels
from speechqueue.speech.families.kokoro.layout import FIRST_RATE, LAST_RATE, inverse_stft
from speechqueue.speech.kernels.layers import Convolution, Moments, Norm, leaky
from speechqueue.speech.kernels.rows import empty, join
from speechqueue.speech.kernels.runner import Runner

_BLOCK_SLOPE, _UPSAMPLING_SLOPE, _LAST_SLOPE = 0.2, 0.1, 0.01


class StyledNorm(NamedTuple):
    """An instance norm whose gains, and then shifts, are a linear function of the style."""

    weight: Array
    bias: Array

    def of(self, moments: Moments, style: Array) -> Norm:
        # `@` would start BLAS's own threads.
        gain, shift = (np.einsum("cs,s->c", self.weight, style) + self.bias).reshape(2, -1)
        return Norm.of(moments, 1 + gain, shift)


class ResidualBlock(NamedTuple):
    """One of the blocks that work at the rate of frames."""

    norms: tuple[StyledNorm, StyledNorm]
    convolutions: tuple[Convolution, Convolution]
    shortcut: Convolution
    doubling: Array | None
    """The three taps and the bias that double each channel's rate, if this block does so."""


class SnakeLayer(NamedTuple):
    norm: StyledNorm
    alpha: Array
    convolution: Convolution


SnakeBlock = Sequence[tuple[SnakeLayer, SnakeLayer]]


class GeneratorStage(NamedTuple):
    upsampling: Convolution
    source: Convolution
    source_block: SnakeBlock
    blocks: Sequence[SnakeBlock]
    """Their outputs are summed. The layer that follows has their number in its weights."""


@dataclass(frozen=True)
class FusedDecoder:
    curves: Array
    """The three taps and the bias that halve the rate of the pitch, and those for the energy."""
    text: Convolution
    blocks: Sequence[ResidualBlock]
    stages: tuple[GeneratorStage, GeneratorStage]
    post: Convolution

    def run(self, runner: Runner, frames: Array, style: Array) -> Array:
        return inverse_stft(_Pass(self, runner, style.reshape(-1)).spectra(frames))


@dataclass(frozen=True)
class _Pass:
    """One utterance's way through the decoder."""

    weights: FusedDecoder
    runner: Runner
    style: Array

    def spectra(self, frames: Array) -> Array:
        first, last = self.weights.stages
        source = channels.source_spectra(frames)
        x = self._upsample(first, self._decode_frames(frames), FIRST_RATE)[1:]
        # A strided convolution is a plain one over rows that each hold a stride's columns.
        padded = np.pad(source, [(LAST_RATE // 2, LAST_RATE // 2 - 1), (0, 0)])
        x = self._generate(first, x, padded.reshape(len(x) + 1, -1))
        x = self._upsample(last, x, LAST_RATE)
        x[0] = x[2]  # The export pads by reflection.
        x = self.runner.convolve(
            self.weights.post, self._generate(last, x, source), leaky(_LAST_SLOPE)
        )
        return x[:, : channels.SPECTRUM_CHANNELS]

    def _decode_frames(self, frames: Array) -> Array:
        curves = []
        for columns, (*taps, bias) in zip(
            (channels.PITCH, channels.ENERGY), self.weights.curves, strict=True
        ):
            halves = frames[:, columns]
            before = np.pad(halves[:-1, 1:], [(1, 0), (0, 0)])
            curves.append(
                taps[0] * before + taps[1] * halves[:, :1] + taps[2] * halves[:, 1:] + bias
            )
        text = frames[:, channels.TEXT]
        first, *others = self.weights.blocks
        x = self._residual_block(first, join(text, *curves))
        extras = [self.runner.convolve(self.weights.text, text), *curves]
        for block in others:
            x = self._residual_block(block, join(x, *extras))
        return x

    def _residual_block(self, block: ResidualBlock, x: Array) -> Array:
        runner, (first, second) = self.runner, block.convolutions
        moments = Moments(x.mean(axis=0, dtype=np.float64), x.var(axis=0, dtype=np.float64))
        norm, shortcut = block.norms[0].of(moments, self.style), runner.convolve(block.shortcut, x)
        if block.doubling is None:
            y, moments = runner.convolve_and_measure(first, x, norm.then_leaky(_BLOCK_SLOPE))
        else:
            y, moments = runner.convolve_and_measure(first, _double_rate(x, norm, block.doubling))
            shortcut = shortcut.repeat(2, axis=0)
        activation = block.norms[1].of(moments, self.style).then_leaky(_BLOCK_SLOPE)
        return runner.convolve(second, y, activation, [shortcut])

    def _upsample(self, stage: GeneratorStage, x: Array, rate: int) -> Array:
        """Upsample, and keep a spare row before the result."""
        rows = self.runner.convolve(stage.upsampling, x, leaky(_UPSAMPLING_SLOPE))
        return rows.reshape(len(rows) * rate, -1)[rate // 2 - 1 : rate // 2 + len(x) * rate]

    def _generate(self, stage: GeneratorStage, x: Array, source: Array) -> Array:
        """Add the source to `x` in place, and return the sum of the stage's blocks."""
        inner, chain, total = (empty(*x.shape) for _ in range(3))
        _, moments = self.runner.convolve_and_measure(stage.source, join(source), out=chain)
        moments = self._snake_block(stage.source_block, chain, moments, inner, chain, [x], x)
        for index, block in enumerate(stage.blocks):
            self._snake_block(block, x, moments, inner, chain, [total] if index else [], total)
        return total

    def _snake_block(
        self,
        block: SnakeBlock,
        x: Array,
        moments: Moments,
        inner: Array,
        chain: Array,
        added: Sequence[Array],
        out: Array,
    ) -> Moments:
        """Write the block's output plus `added` to `out`. It works in `inner` and `chain`."""
        for pair in block:
            is_last = pair is block[-1]
            _, moments = self._snake(pair[0], x, moments, [], inner)
            residuals = [x, *added] if is_last else [x]
            x, moments = self._snake(pair[1], inner, moments, residuals, out if is_last else chain)
        return moments

    def _snake(
        self, layer: SnakeLayer, x: Array, moments: Moments, added: Sequence[Array], out: Array
    ) -> tuple[Array, Moments]:
        activation = layer.norm.of(moments, self.style).then_snake(layer.alpha)
        return self.runner.convolve_and_measure(layer.convolution, x, activation, added, out)


def _double_rate(x: Array, norm: Norm, doubling: Array) -> Array:
    """Activate, and take each channel through a transposed convolution of its own."""
    mean, gain, shift = (each.astype(np.float32) for each in norm)
    y = (x[:, : len(mean)] - mean) * gain + shift
    y = np.maximum(y, _BLOCK_SLOPE * y)
    following, middle, own, bias = doubling
    doubled = np.stack([y * middle, y * own], axis=1) + bias
    doubled[:-1, 1] += y[1:] * following
    return join(doubled.reshape(2 * len(y), -1))
