"""What the kernels compute: a convolution with its weights packed, and the activation before it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.kernels.rows import join, padded_channels
from speechqueue.speech.kernels.targets import Target
from speechqueue.speech.kernels.tiles import Tile, choose_tile
from speechqueue.speech.kernels.winograd import transforms

_EPSILON = 1e-5


@dataclass(frozen=True, eq=False)
class Convolution:
    matrices: Array
    """[panel of output channels, product, input channel, channel of the panel]"""
    bias: Array
    tile: Tile
    dilation: int
    pads: tuple[int, int]
    """The rows of zeros before and after its input, which are added after the activation."""

    @classmethod
    def pack(
        cls,
        target: Target,
        weight: Array,
        bias: Array,
        dilation: int = 1,
        pad: int | None = None,
    ) -> Self:
        """Pack a weight of [out, in, taps]. By default, its padding keeps the length."""
        outputs, inputs, taps = weight.shape
        pad = taps // 2 * dilation if pad is None else pad
        tile = choose_tile(taps, outputs * inputs)
        width, depth = padded_channels(outputs), padded_channels(inputs)
        weight = np.pad(weight, [(0, width - outputs), (0, depth - inputs), (0, tile.taps - taps)])
        panel, weigh = target.block(width).channels, transforms(tile).weigh
        matrices = np.empty((width // panel, tile.products, depth, panel), np.float32)
        for index, part in enumerate(np.split(weight, len(matrices))):
            matrices[index] = np.tensordot(weigh, part.T, 1)
        pads = (pad, pad + (tile.taps - taps) * dilation)
        return cls(
            matrices, np.pad(bias, (0, width - outputs)).astype(np.float32), tile, dilation, pads
        )

    @property
    def in_channels(self) -> int:
        return int(self.matrices.shape[2])

    def output_rows(self, rows: int) -> int:
        return rows + sum(self.pads) - (self.tile.taps - 1) * self.dilation


def packed_bytes(outputs: int, inputs: int, taps: int) -> int:
    """What a weight of that shape takes once packed, as there are more products than taps."""
    products = choose_tile(taps, outputs * inputs).products
    return 4 * products * padded_channels(outputs) * padded_channels(inputs)


def upsampling_weights(weight: Array, bias: Array, rate: int) -> tuple[Array, Array]:
    """Turn a transposed convolution, of [in, out, taps], into a plain one's weight and bias.

    That one makes `rate` rows, side by side, from each row and the few before it.
    """
    in_channels, channels, taps = weight.shape
    width = padded_channels(channels)
    weight = np.pad(weight, [(0, 0), (0, width - channels), (0, -taps % rate)])
    by_lag = weight.reshape(in_channels, width, -1, rate)[:, :, ::-1]
    plain = by_lag.transpose(3, 1, 0, 2).reshape(rate * width, in_channels, -1)
    return plain, np.tile(np.pad(bias, (0, width - channels)), rate)


class Moments(NamedTuple):
    """Each channel's statistics over time."""

    mean: Array
    variance: Array


class Activation(NamedTuple):
    kernel: str
    slope: float = 1
    parameters: Array = np.empty(0)
    """[parameter, channel]"""

    @property
    def width(self) -> int:
        """The channels that it reads for each one that it makes."""
        return 2 if self.kernel == "gate" else 1


GATE = Activation("gate")
"""The tanh of a row's first half, times the sigmoid of its second."""


def leaky(slope: float) -> Activation:
    return Activation("leaky", slope)


IDENTITY = leaky(1)


class Norm(NamedTuple):
    """An instance norm, which gives `(x - mean) * gain + shift`."""

    mean: Array
    gain: Array
    shift: Array

    @classmethod
    def of(cls, moments: Moments, gain: Array, shift: Array) -> Self:
        mean, variance = (each[: len(gain)] for each in moments)
        return cls(mean, gain / np.sqrt(variance + _EPSILON), shift)

    def then_leaky(self, slope: float) -> Activation:
        return Activation("norm_leaky", slope, join(np.array(self)))

    def then_snake(self, alpha: Array) -> Activation:
        """Follow it with x + sin(alpha x)^2 / alpha."""
        parameters = np.array([*self, alpha.astype(np.float64) / np.pi, 1 / alpha])
        return Activation("norm_snake", parameters=join(parameters))
