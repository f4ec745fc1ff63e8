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
from speechqueue.speech.engines.folding import height_for_upsampling, join_tail
from speechqueue.speech.engines.graph_writer import GraphWriter
from speechqueue.speech.families.piper.fused import SPEAKER
from speechqueue.speech.families.piper.graphs.layers import (
    LATENT,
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

_ALIGNMENT = 8
"""The RKNN compiler leaves the reshaping of an input or a tail to the CPU unless each channel holds
one value or a multiple of 8, and the joining of the tails unless each holds a multiple of 8 x 8."""


@dataclass(frozen=True)
class _StepTensor:
    """A tensor of [1, channels, height, width], whose rows hold B x rate columns in all."""

    name: str
    channels: int
    rate: int = 1
    """Columns a frame; 0 for what depends on the speaker alone."""
    delay: int = 0
    """In its own columns."""
    height: int = 1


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
        op, width = self.writer.op, self.size * rate or 1
        if width > 1 and width % _ALIGNMENT:
            # This detour keeps the input on the NPU. The compiler would merge the two reshapes,
            # but for the convolution between them, which changes nothing.
            aligned = [1, 1, channels, width] if channels > 1 else [1, width, 1, 1]
            identity = np.eye(aligned[1], dtype=np.float32)[:, :, None, None]
            name = op("Conv", op("Reshape", name, aligned), identity, kernel_shape=[1, 1])
        return _StepTensor(op("Reshape", name, [1, channels, 1, width]), channels, rate)

    def _width(self, signal: _StepTensor) -> int:
        return self.size * signal.rate // signal.height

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
        delay = signal.delay + layer.reach
        return replace(signal, name=output, channels=len(layer.bias), delay=delay)

    def _upsample(self, signal: _StepTensor, layer: Upsample) -> _StepTensor:
        signal, taps = self._fold(self._mask(signal), layer.rate), layer.weight.shape[2]
        overlap = (taps - 1) // layer.rate
        full = self.writer.op(
            "ConvTranspose",
            self._past(signal, overlap),
            layer.weight[:, :, None, :],
            layer.bias,
            kernel_shape=[1, taps],
            strides=[1, layer.rate],
        )
        start = overlap * layer.rate
        output = self.writer.slice(full, 3, start, start + self._width(signal) * layer.rate)
        rate, delay = signal.rate * layer.rate, signal.delay * layer.rate + layer.pad
        return _StepTensor(output, len(layer.bias), rate, delay, signal.height)

    def _fold(self, signal: _StepTensor, rate: int) -> _StepTensor:
        """The signal, in rows that are short enough to upsample by `rate`."""
        height = height_for_upsampling(self.size * signal.rate, rate)
        if height == signal.height:
            return signal
        folded = self.writer.op("Reshape", signal.name, [1, signal.channels, height, -1])
        return replace(signal, name=folded, height=height)

    def _add(self, one: _StepTensor, other: _StepTensor) -> _StepTensor:
        early, late = sorted((one, other), key=lambda signal: (signal.rate, signal.delay))
        waited = self._delayed(early, late.delay - early.delay) if early.rate else early.name
        return replace(late, name=self.writer.op("Add", late.name, waited))

    def _mask(self, signal: _StepTensor) -> _StepTensor:
        """The signal, with zeros before the first frame and after the last."""
        if signal not in self._masked:
            op, ones = self.writer.op, np.ones((signal.channels, 1, 1, 1), np.float32)
            # A Mul that broadcasts over more than 8,192 columns overflows, even if they are folded.
            mask = op("Conv", self._mask_for(signal), ones, kernel_shape=[1, 1])
            self._masked[signal] = replace(signal, name=op("Mul", signal.name, mask))
        return self._masked[signal]

    def _mask_for(self, signal: _StepTensor) -> str:
        """Stretch the frame mask to the signal's rate, and give it the signal's delay and rows.

        A convolution picks each column's frame, as channels, and those are interleaved. `Resize`
        fails on boards, and a `ConvTranspose` with so long a stride is left to the CPU.
        """
        rate, delay = signal.rate, signal.delay
        if rate == 1:
            return self._delayed(self._frame_mask, delay)
        frames = -(-delay // rate)
        picks = np.eye(frames + 1, dtype=np.float32)[frames + (np.arange(rate) - delay) // rate]
        history, op = self._past(self._frame_mask, frames), self.writer.op
        columns = op("Conv", history, picks[:, None, None, :], kernel_shape=[1, frames + 1])
        interleaved = op("Transpose", columns, perm=[0, 2, 3, 1])
        return op("Reshape", interleaved, [1, 1, signal.height, self._width(signal)])

    def _delayed(self, signal: _StepTensor, columns: int) -> str:
        if not columns:
            return signal.name
        return self.writer.slice(self._past(signal, columns), 3, 0, self._width(signal))

    def _past(self, signal: _StepTensor, columns: int) -> str:
        """Prepend that many earlier columns to each row. The cache keeps the first row's."""
        if not columns:
            return signal.name
        multiple = _ALIGNMENT**2 // math.gcd(signal.channels, _ALIGNMENT)
        kept = -(-columns // multiple) * multiple
        if (signal, kept) not in self._histories:
            self._histories[signal, kept] = self._join_tail(signal, kept)
        joined = self._histories[signal, kept]
        if kept == columns:
            return joined
        return self.writer.slice(joined, 3, kept - columns, kept + self._width(signal))

    def _join_tail(self, signal: _StepTensor, kept: int) -> str:
        writer, count = self.writer, signal.channels * kept
        flat = writer.slice("cache_in", 0, self.cache_size, self.cache_size + count)
        self.cache_size += count
        tail = writer.op("Reshape", flat, [1, signal.channels, 1, kept])
        joined, next_tail = join_tail(writer, tail, signal.name, kept, signal.height)
        self._tails.append(writer.op("Reshape", next_tail, [count]))
        return joined
