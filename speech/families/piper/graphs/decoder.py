"""The decoder, packed for the fused kernels: each convolution takes in the layers around it."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from speechqueue.speech.families.piper.fused import SPEAKER, FusedLayer, FusedStage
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
from speechqueue.speech.families.piper.graphs.source import UnsupportedGraphError
from speechqueue.speech.families.piper.stages import Extent
from speechqueue.speech.kernels.call import MAX_ADDENDS
from speechqueue.speech.kernels.layers import Convolution, packed_bytes, upsampling_weights
from speechqueue.speech.kernels.targets import Target
from speechqueue.speech.kernels.tiles import MAX_TAPS

_CHUNK_VALUES = 256 * 1024
"""A stage's tensors are kept to about this size, so that they stay in the CPU's cache."""
_MIN_CHUNK_ROWS = 256


class _Operand(NamedTuple):
    """A tensor, with a leaky ReLU and a scaling that are left to the convolution that reads it."""

    name: str
    slope: float = 1
    factor: float = 1


@dataclass
class _Group:
    """A convolution, and the layers that it takes in."""

    output: str
    operand: _Operand
    layer: Conv | Upsample
    addends: list[str] = field(default_factory=list)

    @property
    def reads(self) -> set[str]:
        return {self.operand.name, *self.addends}

    @property
    def shape(self) -> tuple[int, int, int]:
        """The outputs, inputs and taps of its plain convolution."""
        first, second, taps = self.layer.weight.shape
        if isinstance(self.layer, Upsample):
            return second * self.layer.rate, first, math.ceil(taps / self.layer.rate)
        return first, second, taps


def fused_decoder_bytes(layers: Sequence[Layer]) -> int:
    """What `fuse_decoder`'s weights take. Like it, this raises `UnsupportedGraphError`."""
    return sum(packed_bytes(*group.shape) for stage in _stages(layers) for group in stage)


def fuse_decoder(layers: Sequence[Layer], target: Target) -> list[FusedStage]:
    stages = _stages(layers)
    return [
        FusedStage(given, list(_pack(own, target)), _extent(own), own is stages[-1])
        for given, own in zip(_inputs(stages), stages, strict=True)
    ]


def _inputs(stages: Sequence[Sequence[_Group]]) -> list[str]:
    return [LATENT, *(own[-1].output for own in stages[:-1])]


def _stages(layers: Sequence[Layer]) -> list[list[_Group]]:
    """Cut before each upsampling but the first. Only one tensor may pass a cut."""
    groups = _group(layers)
    starts = [index for index, group in enumerate(groups) if isinstance(group.layer, Upsample)]
    stages = [groups[start:stop] for start, stop in pairwise([0, *starts[1:], len(groups)])]
    for given, own in zip(_inputs(stages), stages, strict=True):
        known = {given, SPEAKER, *(group.output for group in own)}
        if any(group.reads - known for group in own):
            raise UnsupportedGraphError("its decoder has a path around an upsampling")
    return stages


def _group(layers: Sequence[Layer]) -> list[_Group]:
    *layers, last = layers
    uses = Counter(layer.input for layer in layers)
    uses.update(layer.other for layer in layers if isinstance(layer, Add))
    pending: dict[str, _Operand] = {}
    groups: list[_Group] = []
    for layer in layers:
        operand = pending.get(layer.input, _Operand(layer.input))
        match layer:
            case Leaky(slope=slope) if slope >= 0:
                pending[layer.output] = operand._replace(slope=operand.slope * slope)
            case Scale(factor=factor) if factor > 0:
                pending[layer.output] = operand._replace(factor=operand.factor * factor)
            case Conv() | Upsample():
                groups.append(_Group(layer.output, operand, layer))
                if groups[-1].shape[2] > MAX_TAPS:
                    raise UnsupportedGraphError(f"its decoder has a kernel of over {MAX_TAPS} taps")
            case Add() if not {layer.input, layer.other} & pending.keys():
                _take_in_sum(groups, layer, uses)
            case _:
                raise UnsupportedGraphError(f"its decoder has an unusual {type(layer).__name__}")
    if not isinstance(last, Tanh) or last.input != groups[-1].output:
        raise UnsupportedGraphError("its decoder does not end with a convolution and a Tanh")
    return groups


def _take_in_sum(groups: list[_Group], layer: Add, uses: Counter[str]) -> None:
    """Leave the sum to the latest convolution whose output it alone reads, and run that one now."""
    for index, group in reversed(list(enumerate(groups))):
        if (
            group.output in (layer.input, layer.other)
            and uses[group.output] == 1
            and isinstance(group.layer, Conv)
            and group.operand.name != SPEAKER
            and len(group.addends) < MAX_ADDENDS
        ):
            group.addends.append(layer.other if group.output == layer.input else layer.input)
            group.output = layer.output
            groups.append(groups.pop(index))
            return
    raise UnsupportedGraphError("its decoder has a sum that follows no convolution")


def _pack(groups: Sequence[_Group], target: Target) -> Iterator[FusedLayer]:
    for index, group in enumerate(groups):
        layer, (name, slope, factor) = group.layer, group.operand
        weight, rate, crop = layer.weight * factor, 1, 0
        if isinstance(layer, Upsample):
            plain, bias = upsampling_weights(weight, layer.bias, layer.rate)
            convolution = Convolution.pack(target, plain, bias, pad=plain.shape[2] - 1)
            rate, crop = layer.rate, layer.pad
        else:
            convolution = Convolution.pack(target, weight, layer.bias, layer.dilation)
        last_reads = tuple(group.reads.difference(*(later.reads for later in groups[index + 1 :])))
        addends = tuple(group.addends)
        yield FusedLayer(group.output, name, slope, convolution, addends, rate, crop, last_reads)


def _extent(groups: Sequence[_Group]) -> Extent:
    reaches: Counter[str] = Counter()  # Each in its tensor's own rows.
    for group in groups:
        layer, reach = group.layer, reaches[group.operand.name]
        if isinstance(layer, Upsample):
            upsample, reach = layer, reach * layer.rate + layer.pad + layer.rate - 1
        else:
            reach += layer.reach
        reaches[group.output] = max([reach, *(reaches[name] for name in group.addends)])
    chunk = max(_MIN_CHUNK_ROWS, _CHUNK_VALUES // (upsample.rate * len(upsample.bias)))
    return Extent(math.ceil(reaches[groups[-1].output] / upsample.rate), upsample.rate, chunk)
