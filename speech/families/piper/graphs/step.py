"""Piper's stateful step graph, which computes each frame once and equals a whole decode.

A centred convolution needs columns that have not come yet, so here each one runs late: it joins
the tail that it kept from the last step to its input, and its output lags by half its width.
Where two branches meet, the earlier one waits in a delay line. A whole decode pads every
convolution with zeros, so each input is multiplied by the mask of real frames, delayed to match.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import onnx

from speechqueue.speech.decoding.steps import DECODER_DIGEST_KEY
from speechqueue.speech.engines.graph_writer import GraphWriter
from speechqueue.speech.families.piper.graphs.layers import (
    LATENT,
    SPEAKER,
    Add,
    Conv,
    Layer,
    Leaky,
    Scale,
    Tanh,
    Upsample,
)
from speechqueue.speech.families.piper.graphs.source import OPSET
from speechqueue.speech.families.piper.layout import PiperLayout

_TAIL_MULTIPLE = 8
"""The RKNN compiler leaves the reshaping of a tail of any other length to the CPU, and the
joining of the tails too, unless each holds a multiple of 8 x 8 values."""


@dataclass(frozen=True)
class _StepTensor:
    """A tensor of [1, channels, 1, B x rate]."""

    name: str
    channels: int
    rate: int = 1
    """Columns a frame; 0 for what depends on the speaker alone."""
    delay: int = 0
    """In its own columns."""


def measure_step(layers: Sequence[Layer], latent_channels: int, speaker_channels: int) -> list[int]:
    """The delay in samples and the cache's size, neither of which depends on B."""
    graph = _StepGraph(layers, 1, latent_channels, speaker_channels)
    return [graph.audio.delay, graph.cache_size]


def step_graph(layers: Sequence[Layer], layout: PiperLayout, size: int) -> onnx.ModelProto:
    graph = _StepGraph(layers, size, layout.latent_channels, layout.speaker_channels)
    signature = layout.signature(size)
    for tensor in signature.inputs:
        graph.writer.input(tensor.name, tensor.shape)
    for tensor in signature.outputs:
        graph.writer.output(tensor.name, tensor.name, tensor.shape)
    return graph.writer.model({DECODER_DIGEST_KEY: layout.decoder_digest})


class _StepGraph:
    def __init__(
        self, layers: Sequence[Layer], size: int, latent_channels: int, speaker_channels: int
    ) -> None:
        self.writer = GraphWriter(OPSET)
        self.size = size
        self.cache_size = 0
        self._tails: list[str] = []
        self._histories: dict[tuple[_StepTensor, int], str] = {}
        self._masked: dict[_StepTensor, _StepTensor] = {}
        self._signals = {LATENT: self._input("latent", latent_channels, rate=1)}
        if speaker_channels:
            self._signals[SPEAKER] = self._input("speaker", speaker_channels, rate=0)
        self._frame_mask = self._input("mask", 1, rate=1)
        for layer in layers:
            self._signals[layer.output] = self.audio = self._write(layer)
        self.writer.op("Reshape", self.audio.name, [size * self.audio.rate], output="audio_values")
        self.writer.op("Concat", *self._tails, axis=0, output="cache_out")

    def _input(self, name: str, channels: int, rate: int) -> _StepTensor:
        shape = [1, channels, 1, self.size * rate or 1]
        return _StepTensor(self.writer.op("Reshape", name, shape), channels, rate)

    def _write(self, layer: Layer) -> _StepTensor:
        signal, op = self._signals[layer.input], self.writer.op
        match layer:
            case Conv():
                return self._conv(signal, layer)
            case Upsample():
                return self._upsample(signal, layer)
            case Add():
                return self._add(signal, self._signals[layer.other])
            case Leaky():
                return replace(signal, name=op("LeakyRelu", signal.name, alpha=layer.slope))
            case Scale():
                factor = np.array(layer.factor, np.float32)
                return replace(signal, name=op("Mul", signal.name, factor))
            case Tanh():
                return replace(signal, name=op("Tanh", signal.name))

    def _conv(self, signal: _StepTensor, layer: Conv) -> _StepTensor:
        joined = self._past(self._mask(signal), 2 * layer.reach) if layer.reach else signal.name
        output = self.writer.conv(joined, layer.weight, layer.bias, layer.dilation, pad=0)
        return _StepTensor(output, len(layer.bias), signal.rate, signal.delay + layer.reach)

    def _upsample(self, signal: _StepTensor, layer: Upsample) -> _StepTensor:
        taps, rate = layer.weight.shape[2], signal.rate * layer.rate
        overlap = (taps - 1) // layer.rate
        full = self.writer.op(
            "ConvTranspose",
            self._past(self._mask(signal), overlap),
            layer.weight[:, :, None, :],
            layer.bias,
            kernel_shape=[1, taps],
            strides=[1, layer.rate],
        )
        start = overlap * layer.rate
        output = self.writer.slice(full, 3, start, start + self.size * rate)
        return _StepTensor(output, len(layer.bias), rate, signal.delay * layer.rate + layer.pad)

    def _add(self, one: _StepTensor, other: _StepTensor) -> _StepTensor:
        early, late = sorted((one, other), key=lambda signal: (signal.rate, signal.delay))
        waited = self._delayed(early, late.delay - early.delay) if early.rate else early.name
        return replace(late, name=self.writer.op("Add", late.name, waited))

    def _mask(self, signal: _StepTensor) -> _StepTensor:
        """The signal, with zeros before the first frame and after the last."""
        if signal not in self._masked:
            op, ones = self.writer.op, np.ones((signal.channels, 1, 1, 1), np.float32)
            # A Mul that broadcasts over more than 8,192 columns overflows the NPU's registers.
            mask = op("Conv", self._mask_at(signal.rate, signal.delay), ones, kernel_shape=[1, 1])
            self._masked[signal] = replace(signal, name=op("Mul", signal.name, mask))
        return self._masked[signal]

    def _mask_at(self, rate: int, delay: int) -> str:
        """Stretch the frame mask to `rate` columns a frame, and delay it by `delay` columns.

        A convolution picks each column's frame, as channels, and those are interleaved. `Resize`
        fails on boards, and a `ConvTranspose` with so long a stride is left to the CPU.
        """
        if rate == 1:
            return self._delayed(self._frame_mask, delay)
        frames = -(-delay // rate)
        picks = np.eye(frames + 1, dtype=np.float32)[frames + (np.arange(rate) - delay) // rate]
        history, op = self._past(self._frame_mask, frames), self.writer.op
        columns = op("Conv", history, picks[:, None, None, :], kernel_shape=[1, frames + 1])
        return op(
            "Reshape", op("Transpose", columns, perm=[0, 2, 3, 1]), [1, 1, 1, self.size * rate]
        )

    def _delayed(self, signal: _StepTensor, columns: int) -> str:
        if not columns:
            return signal.name
        return self.writer.slice(self._past(signal, columns), 3, 0, self.size * signal.rate)

    def _past(self, signal: _StepTensor, columns: int) -> str:
        """Prepend that many of the signal's earlier columns, which the cache keeps."""
        if not columns:
            return signal.name
        multiple = _TAIL_MULTIPLE * (8 // math.gcd(signal.channels, 8))
        kept = -(-columns // multiple) * multiple
        if (signal, kept) not in self._histories:
            self._histories[signal, kept] = self._join_tail(signal, kept)
        joined = self._histories[signal, kept]
        if kept == columns:
            return joined
        return self.writer.slice(joined, 3, kept - columns, kept + self.size * signal.rate)

    def _join_tail(self, signal: _StepTensor, kept: int) -> str:
        writer, count, width = self.writer, signal.channels * kept, self.size * signal.rate
        flat = writer.slice("cache_in", 0, self.cache_size, self.cache_size + count)
        self.cache_size += count
        tail = writer.op("Reshape", flat, [1, signal.channels, 1, kept])
        joined = writer.op("Concat", tail, signal.name, axis=3)
        self._tails.append(
            writer.op("Reshape", writer.slice(joined, 3, width, width + kept), [count])
        )
        return joined
