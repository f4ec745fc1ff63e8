"""The decoder, rewritten for ONNX Runtime on a CPU.

Wide layers work on rows of [time, channels], by Winograd's method. Narrow ones are 2-D
convolutions, for which the runtime has better kernels than for the export's 1-D ones.
"""

import math
import platform
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeGuard

import numpy as np
import onnx

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.engines.graph_writer import GraphWriter, declare
from speechqueue.speech.families.piper.graphs import winograd
from speechqueue.speech.families.piper.graphs.layers import (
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
from speechqueue.speech.families.piper.stages import Extent

_CHUNK_VALUES = 128 * 1024
"""A stage's tensors are kept to about this size, so that they stay in the CPU's cache."""
_MIN_CHUNK_ROWS = 256
_BLOCKED = platform.machine() == "x86_64"
"""There, the runtime keeps tensors in a faster layout as long as only convolutions make them."""
_MIN_WINOGRAD_CHANNELS = {True: 64, False: 32}
"""With that layout and without. Below them, the runtime's own convolution is as fast."""


def decoder_stages(
    layers: Sequence[Layer], channels: int, blocked: bool = _BLOCKED
) -> Iterator[tuple[onnx.ModelProto, Extent]]:
    """One graph for each upsampling and the layers after it, given the latent's `channels`."""
    for own in _split(layers):
        stage = _StageWriter(own, channels, blocked)
        channels = stage.output.channels
        yield stage.model, stage.extent


def decoder_added_bytes(layers: Sequence[Layer]) -> int:
    """How much more `decoder_stages`' weights take than the export's."""
    weights = [_as_convolution(layer) for layer in layers if isinstance(layer, Upsample)]
    weights += [layer.weight for layer in layers if _suits_winograd(layer, _BLOCKED)]
    return sum(map(winograd.added_bytes, weights))


def _suits_winograd(layer: Layer, blocked: bool) -> TypeGuard[Conv]:
    if not isinstance(layer, Conv) or not layer.reach:
        return False
    return bool(min(layer.weight.shape[:2]) >= _MIN_WINOGRAD_CHANNELS[blocked])


def _as_convolution(layer: Upsample) -> Array:
    """The weight that makes `rate` rows, side by side, from each row and the few before it."""
    in_channels, channels, taps = layer.weight.shape
    weight = np.pad(layer.weight, [(0, 0), (0, 0), (0, -taps % layer.rate)])
    by_lag = weight.reshape(in_channels, channels, -1, layer.rate)[:, :, ::-1]
    return by_lag.transpose(3, 1, 0, 2).reshape(layer.rate * channels, in_channels, -1)


def _split(layers: Sequence[Layer]) -> list[Sequence[Layer]]:
    starts = [index for index, layer in enumerate(layers) if isinstance(layer, Upsample)]
    return [layers[start:stop] for start, stop in pairwise([0, *starts[1:], len(layers)])]


@dataclass(frozen=True)
class _CpuTensor:
    name: str
    channels: int
    reach: int = 0
    """In its own samples."""
    planar: bool = False
    """[1, channels, 1, time], which `Conv` takes; otherwise rows of [time, channels]."""


class _StageWriter:
    def __init__(self, layers: Sequence[Layer], channels: int, blocked: bool) -> None:
        self._blocked = blocked
        self._writer = writer = GraphWriter(OPSET)
        self._length = "before upsampling"
        self._addends: dict[str, onnx.ValueInfoProto] = {}
        self._activated: dict[tuple[_CpuTensor, float], _CpuTensor] = {}
        self._signals = {layers[0].input: _CpuTensor("rows", channels)}
        writer.input("rows", ["time", channels])
        if any(layer.input == SPEAKER for layer in layers):
            self._signals[SPEAKER] = _CpuTensor(
                writer.op("Unsqueeze", SPEAKER, [2]), 0, planar=True
            )
            writer.input(SPEAKER)
        for layer in layers:
            self._signals[layer.output] = self._write(layer)
        self.output = self._rows(self._signals[layers[-1].output])
        writer.output(self.output.name, self.output.name)
        self.model = writer.model()
        self.model.graph.value_info.extend(self._addends.values())
        (upsample,) = (layer for layer in layers if isinstance(layer, Upsample))
        chunk = max(_MIN_CHUNK_ROWS, _CHUNK_VALUES // (upsample.rate * len(upsample.bias)))
        self.extent = Extent(math.ceil(self.output.reach / upsample.rate), upsample.rate, chunk)

    def _write(self, layer: Layer) -> _CpuTensor:
        signal, op = self._signals[layer.input], self._writer.op
        match layer:
            case Conv():
                return self._conv(signal, layer)
            case Upsample():
                return self._upsample(self._rows(signal), layer)
            case Add():
                return self._add(signal, self._signals[layer.other])
            case Leaky():
                return self._leaky(signal, layer.slope)
            case Scale():
                return self._scaled(signal, layer.factor)
            case Tanh():
                return replace(signal, name=op("Tanh", signal.name))

    def _conv(self, signal: _CpuTensor, layer: Conv) -> _CpuTensor:
        writer, reach = self._writer, signal.reach + layer.reach
        weight, bias, dilation = layer.weight, layer.bias, layer.dilation
        if _suits_winograd(layer, self._blocked):
            rows = self._rows(signal).name
            output = winograd.convolve(writer, rows, weight, bias, dilation, layer.reach)
            return _CpuTensor(output, len(bias), reach)
        planes = self._planar(signal).name
        if len(bias) == 1 and self._blocked:
            # A lone output would cost a whole block's. Each channel is filtered, then all summed.
            filters, zeros = weight[0, :, None], np.zeros(signal.channels, np.float32)
            planes = writer.conv(planes, filters, zeros, dilation, layer.reach, signal.channels)
            output = writer.op("Conv", planes, np.ones_like(weight[:, :, None, :1]), bias)
        else:
            output = writer.conv(planes, weight, bias, dilation, layer.reach)
        return _CpuTensor(output, len(bias), reach, planar=True)

    def _add(self, one: _CpuTensor, other: _CpuTensor) -> _CpuTensor:
        other = self._planar(other) if one.planar else self._rows(other)
        if one.planar and one.reach and other.reach:  # What has no reach may be the speaker's.
            # Told that both are equally long, the runtime adds one within the other's convolution.
            for name in (one.name, other.name):
                self._addends[name] = declare(name, [1, one.channels, 1, self._length])
        total = self._writer.op("Add", one.name, other.name)
        return replace(one, name=total, reach=max(one.reach, other.reach))

    def _upsample(self, signal: _CpuTensor, layer: Upsample) -> _CpuTensor:
        writer, rate, channels = self._writer, layer.rate, len(layer.bias)
        self._length = "after upsampling"
        weight, bias = _as_convolution(layer), np.tile(layer.bias, rate)
        lags = weight.shape[2] - 1
        rows = winograd.convolve(writer, signal.name, weight, bias, dilation=1, pad=lags)
        rows = writer.op("Reshape", rows, [-1, channels])
        if surplus := lags * rate - layer.pad:
            rows = writer.slice(rows, 0, layer.pad, -surplus)
        output = _CpuTensor(rows, channels, signal.reach * rate + layer.pad + rate - 1)
        return output if channels >= _MIN_WINOGRAD_CHANNELS[self._blocked] else self._planar(output)

    def _leaky(self, signal: _CpuTensor, slope: float) -> _CpuTensor:
        """Add a leaky ReLU, which the runtime fuses into a convolution, and so keeps its layout."""
        if (signal, slope) not in self._activated:
            output = self._writer.op("LeakyRelu", self._scaled(signal, 1).name, alpha=slope)
            self._activated[signal, slope] = replace(signal, name=output)
        return self._activated[signal, slope]

    def _scaled(self, signal: _CpuTensor, factor: float) -> _CpuTensor:
        op = self._writer.op
        if signal.planar and self._blocked:
            weight = np.full((signal.channels, 1, 1, 1), factor, np.float32)
            return replace(signal, name=op("Conv", signal.name, weight, group=signal.channels))
        if factor == 1:
            return signal
        return replace(signal, name=op("Mul", signal.name, np.array(factor, np.float32)))

    def _planar(self, signal: _CpuTensor) -> _CpuTensor:
        if signal.planar:
            return signal
        op = self._writer.op
        planes = op("Transpose", op("Unsqueeze", signal.name, [0, 1]), perm=[0, 3, 1, 2])
        return self._scaled(replace(signal, name=planes, planar=True), 1)

    def _rows(self, signal: _CpuTensor) -> _CpuTensor:
        if not signal.planar:
            return signal
        op = self._writer.op
        rows = op("Reshape", op("Transpose", signal.name, perm=[0, 2, 3, 1]), [-1, signal.channels])
        return replace(signal, name=rows, planar=False)
