"""Kokoro's decoder for a fixed length, in ops that a Rockchip NPU has.

A shorter utterance is padded. Every norm takes its statistics over the real columns alone, and
every convolution sees zeros past them, so the result is that of the unpadded decode. All tensors
are [1, channels, rows, columns], and only the last stage has several rows (see `Rows`).
"""

import math
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import onnx
from numpy.typing import ArrayLike

from speechqueue.speech.decoding.steps import DECODER_DIGEST_KEY, Array
from speechqueue.speech.engines.graph_writer import GraphWriter
from speechqueue.speech.engines.snake import polynomial_snake
from speechqueue.speech.families.kokoro.frames import SPECTRUM_CHANNELS
from speechqueue.speech.families.kokoro.graphs.export import DECODER, DILATIONS, Export
from speechqueue.speech.families.kokoro.layout import (
    FIRST_RATE,
    LAST_RATE,
    POOL_COLUMNS,
    STAGES,
    KokoroLayout,
    Rows,
    pool_divisors,
)

_OPSET = 17
_EPSILON = 1e-5


@dataclass(frozen=True)
class _Mask:
    """The graph's values that say which columns count, with as many channels as they mask."""

    real: str
    own: str
    """The real columns without their repeats, which there are only where rows overlap."""
    scales: tuple[str, ...]
    """Their product turns a pooled sum into a mean over those."""
    shape: tuple[int, int, int]
    """The channels, rows and columns."""


def write_masked(export: Export, layout: KokoroLayout, size: int) -> onnx.ModelProto:
    graph, signature = GraphWriter(_OPSET), layout.signature(size)
    inputs = {tensor.name: graph.input(tensor.name, tensor.shape) for tensor in signature.inputs}
    spectra = _Decoder(graph, export, Rows(size)).write(inputs)
    [output] = signature.outputs
    graph.output(graph.op("Reshape", spectra, list(output.shape)), output.name, output.shape)
    return graph.model({DECODER_DIGEST_KEY: layout.decoder_digest})


class _Decoder:
    def __init__(self, graph: GraphWriter, export: Export, rows: Rows) -> None:
        self._graph, self._op, self._export, self._rows = graph, graph.op, export, rows
        self._style = ""

    def write(self, inputs: dict[str, str]) -> str:
        """Add the whole decoder, and return the spectra that it makes."""
        op, rows = self._op, self._rows

        @cache
        def row(name: str) -> str:
            return op("Reshape", inputs[name], [1, 0, 1, -1])

        def folded(name: str, channels: int = 1) -> str:
            return op("Reshape", inputs[name], [1, channels, rows.count, rows.width])

        def scales(stage: int, channels: int) -> tuple[str, ...]:
            return tuple(
                self._spread(row("scales"), channels, one_hot)
                for one_hot in np.eye(2 * STAGES)[2 * stage : 2 * stage + 2]
            )

        def flat(stage: int, channels: int) -> _Mask:
            name, rate = (("mask", 1), ("half_mask", 2), ("first_mask", 2 * FIRST_RATE))[stage]
            spread = self._spread(row(name), channels)
            return _Mask(spread, spread, scales(stage, channels), (channels, 1, rate * rows.size))

        self._style, text = row("style"), row("text")
        pitch, energy = (
            self._conv(row(name), layer, stride=2)
            for name, layer in (("pitch", "F0_conv"), ("energy", "N_conv"))
        )
        narrow, wide, widest = (flat(0, channels) for channels in (514, 1024, 1090))
        x = self._block(op("Concat", text, pitch, energy, axis=1), "encode", narrow, wide)
        extras = self._conv(text, "asr_res/asr_res.0"), pitch, energy
        for index in range(3):
            x = self._block(op("Concat", x, *extras, axis=1), f"decode.{index}", widest, wide)
        halves, pooled = flat(1, 512), self._spread(row("half_mask"), 1090)
        x = self._block(op("Concat", x, *extras, axis=1), "decode.3", widest, halves, pooled)

        first = flat(2, 256)
        x = self._upsample(self._leaky(x, 0.1, halves), 0, FIRST_RATE, 2 * rows.size)
        x = self._stage(x, self._first_source(row("first_source")), 0, first)

        real, own = (self._spread(folded(name), 128) for name in ("last_mask", "own_mask"))
        last = _Mask(real, own, scales(3, 128), (128, rows.count, rows.width))
        x = self._last_upsample(self._fold(self._leaky(x, 0.1, first)))
        source = folded("last_source", SPECTRUM_CHANNELS)
        x = self._stage(x, self._conv(source, "generator/noise_convs.1"), 1, last)
        return self._conv(self._leaky(x, 0.01, last), "generator/conv_post")

    def _spread(self, mask: str, channels: int, chosen: ArrayLike = 1) -> str:
        """Repeat a mask, or its `chosen` channel, for every channel.

        The compiler broadcasts one in a task for every 8 columns, and overflows past 8,192 of them.
        """
        ones = np.tile(np.asarray(chosen, np.float32), (channels, 1))[..., None]
        return self._graph.conv(mask, ones, np.zeros(channels, np.float32), 1, 0)

    def _block(
        self, x: str, name: str, given: _Mask, made: _Mask, pooled: str | None = None
    ) -> str:
        """Add a residual block of the frame-rate decoder. A `pooled` mask doubles its rate."""
        op = self._op
        [shortcut] = self._weights(f"{name}/conv1x1/Conv")
        y = self._leaky(self._norm(x, f"{name}/norm1", given), 0.2, given)
        if pooled:
            y = op("Mul", self._pool(y, name), pooled)
            # `Resize` gives noise on a board, so the shortcut's own weights repeat each column.
            repeating = np.repeat(shortcut.transpose(1, 0, 2)[:, :, None], 2, axis=3)
            x = op("ConvTranspose", x, repeating, kernel_shape=[1, 2], strides=[1, 2])
        else:
            x = self._graph.conv(x, shortcut, np.zeros(len(shortcut), np.float32), 1, 0)
        y = self._norm(self._conv(y, f"{name}/conv1"), f"{name}/norm2", made)
        y = self._conv(self._leaky(y, 0.2, made), f"{name}/conv2")
        return op("Mul", op("Add", x, y), math.sqrt(0.5))

    def _pool(self, x: str, name: str) -> str:
        weight, bias = self._weights(f"{name}/pool/ConvTranspose")
        shape = {"kernel_shape": [1, 3], "strides": [1, 2], "group": len(weight)}
        y = self._graph.ops(1, "ConvTranspose", x, weight[:, :, None], bias, **shape)[0]
        return self._graph.slice(y, 3, 1)

    def _first_source(self, source: str) -> str:
        """Add the strided convolution of the source, whose input has a channel for each phase."""
        weight, bias = self._weights("generator/noise_convs.0/Conv")
        by_phase = weight.reshape(len(weight), SPECTRUM_CHANNELS, 2, LAST_RATE).swapaxes(2, 3)
        return self._graph.conv(source, by_phase.reshape(len(weight), -1, 2), bias, 1, 0)

    def _upsample(self, x: str, stage: int, rate: int, columns: int, extra: int = 0) -> str:
        weight, bias = self._weights(f"generator/ups.{stage}/ConvTranspose")
        shape = {"kernel_shape": [1, 2 * rate], "strides": [1, rate]}
        y = self._graph.ops(1, "ConvTranspose", x, weight[:, :, None], bias, **shape)[0]
        return self._graph.slice(y, 3, rate // 2, rate // 2 + columns * rate + extra)

    def _fold(self, x: str) -> str:
        """Cut the first stage's one row into the overlapping rows of the last."""
        rows, graph = self._rows, self._graph
        margin, step, width = (n // LAST_RATE for n in (rows.margin, rows.step, rows.width))
        channels = len(self._weights("generator/ups.1/ConvTranspose")[0])
        after = step * rows.count + margin - 2 * FIRST_RATE * rows.size
        left, right = (np.zeros((1, channels, 1, n), np.float32) for n in (margin, after))
        padded = self._op("Concat", left, x, right, axis=3)
        if rows.count == 1:
            return padded
        cut = [graph.slice(padded, 3, n * step, n * step + width) for n in range(rows.count)]
        return self._op("Concat", *cut, axis=2)

    def _last_upsample(self, x: str) -> str:
        """Upsample, and reflect the second column to the place before the first."""
        rows, op = self._rows, self._op
        y = self._upsample(x, 1, LAST_RATE, rows.width // LAST_RATE, extra=2)
        before_first = np.zeros((1, 1, rows.count, rows.width), np.float32)
        before_first[0, 0, 0, rows.margin - 1] = 1
        here, ahead = self._graph.slice(y, 3, 0, rows.width), self._graph.slice(y, 3, 2)
        return op("Add", op("Mul", here, 1 - before_first), op("Mul", ahead, before_first))

    def _stage(self, x: str, source: str, stage: int, mask: _Mask) -> str:
        op = self._op
        x = op("Add", x, self._snake_block(source, f"noise_res.{stage}", mask))
        a, b, c = (self._snake_block(x, f"resblocks.{3 * stage + n}", mask) for n in range(3))
        return op("Mul", op("Add", op("Add", a, b), c), 1 / 3)

    def _snake_block(self, x: str, name: str, mask: _Mask) -> str:
        for index, dilation in enumerate(DILATIONS):
            y = x
            for half, spacing in ((1, dilation), (2, 1)):
                y = self._norm(y, f"generator/{name}/adain{half}.{index}", mask)
                alpha = self._export.alpha(name, half, index)[..., None]
                y = self._op("Mul", polynomial_snake(self._graph, y, alpha, alpha), mask.real)
                y = self._conv(y, f"generator/{name}/convs{half}.{index}", spacing)
            x = self._op("Add", x, y)
        return x

    def _norm(self, x: str, name: str, mask: _Mask) -> str:
        """Add an instance norm that the style scales and shifts.

        The variance takes a second pass, since a difference of means loses too much in fp16.
        """
        op, mean = self._op, partial(self._mean, mask)
        centred = op("Sub", x, mean(op("Mul", x, mask.own)))
        centred = op("Mul", centred, mask.real)
        counted = centred if mask.own == mask.real else op("Mul", centred, mask.own)
        deviation = op("Sqrt", op("Add", mean(op("Mul", counted, counted)), _EPSILON))
        weights, biases = (np.split(array, 2) for array in self._weights(f"{name}/fc/Gemm"))
        gain = self._graph.conv(self._style, weights[0][..., None], biases[0] + 1, 1, 0)
        shift = self._graph.conv(self._style, weights[1][..., None], biases[1], 1, 0)
        return op("Add", op("Mul", centred, op("Div", gain, deviation)), shift)

    def _mean(self, mask: _Mask, x: str) -> str:
        """Add each channel's mean, of a value that is zero outside the mask."""
        channels, height, width = mask.shape
        for divisor in pool_divisors(height, width):
            weight = np.full((channels, 1, height, POOL_COLUMNS), 1 / divisor, np.float32)
            shape = {"kernel_shape": [height, POOL_COLUMNS], "strides": [1, POOL_COLUMNS]}
            pads = [0, 0, 0, -width % POOL_COLUMNS]
            x = self._graph.ops(1, "Conv", x, weight, group=channels, pads=pads, **shape)[0]
            height, width = 1, math.ceil(width / POOL_COLUMNS)
        for scale in mask.scales:
            x = self._op("Mul", x, scale)
        return x

    def _leaky(self, x: str, slope: float, mask: _Mask) -> str:
        return self._op("Mul", self._op("LeakyRelu", x, alpha=slope), mask.real)

    def _conv(self, x: str, name: str, dilation: int = 1, stride: int = 1) -> str:
        weight, bias = self._weights(f"{name}/Conv")
        pad = dilation * (weight.shape[2] // 2)
        return self._graph.conv(x, weight, bias, dilation, pad, stride=stride)

    def _weights(self, node: str) -> list[Array]:
        return self._export.weights(DECODER + node)
