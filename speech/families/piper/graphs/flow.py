"""The flow, packed for the fused kernels.

Exporters differ in the many small nodes between its convolutions. So only those are read, they are
taken for VITS's own flow, and `build.py` checks the result against the export.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.families.piper.fused import Coupling, FusedFlow, GatedLayer
from speechqueue.speech.families.piper.graphs.cut import Cut
from speechqueue.speech.families.piper.graphs.layers import Conv, read_conv
from speechqueue.speech.families.piper.graphs.source import UnsupportedGraphError
from speechqueue.speech.families.piper.stages import Extent
from speechqueue.speech.kernels.layers import Convolution, packed_bytes
from speechqueue.speech.kernels.rows import padded_channels
from speechqueue.speech.kernels.targets import Target
from speechqueue.speech.kernels.tiles import MAX_TAPS


class CouplingWeights(NamedTuple):
    pre: Conv
    speaker: Conv | None
    gates: Sequence[Conv]
    residuals: Sequence[Conv]
    """Each makes a residual, but for the last, and then a term of the sum that `post` reads."""
    post: Conv


def read_flow(cut: Cut) -> list[CouplingWeights]:
    nodes = cut.flow_nodes()
    if cut.source.extent(nodes) is None:
        raise UnsupportedGraphError("its flow is not made of convolutions alone")
    convs = [
        read_conv(cut.source, node, node.output[0], node.input[0])
        for node in nodes
        if node.op_type == "Conv"
    ]
    speakers = iter([conv for conv in convs if conv.input == cut.speaker])
    convs, couplings = (
        [conv for conv in convs if conv.input != cut.speaker],
        list[CouplingWeights](),
    )
    while convs or not couplings:
        # After `pre`, every other convolution is a gate's, until one with a single tap: `post`.
        last = next((n for n in range(3, len(convs), 2) if not convs[n].reach), None)
        if last is None:
            raise UnsupportedGraphError("its flow is not made of gated coupling layers")
        (pre, *layers, post), convs = convs[: last + 1], convs[last + 1 :]
        couplings.append(
            CouplingWeights(pre, next(speakers, None), layers[::2], layers[1::2], post)
        )
    if not all(_has_usual_shapes(each, *couplings[0].pre.weight.shape[:2]) for each in couplings):
        raise UnsupportedGraphError("its flow's coupling layers have unusual shapes")
    return couplings


def fused_flow_bytes(couplings: Sequence[CouplingWeights]) -> int:
    """The most that `fuse_flow`'s weights take."""
    convs = (
        c for each in couplings for c in (each.pre, each.speaker, *each.gates, *each.residuals)
    )
    return sum(packed_bytes(*conv.weight.shape) for conv in convs if conv)


def fuse_flow(couplings: Sequence[CouplingWeights], extent: Extent, target: Target) -> FusedFlow:
    hidden, half = map(padded_channels, couplings[0].pre.weight.shape[:2])
    state = slice(0, half), slice(half, half + hidden), slice(half + hidden, 2 * half + hidden)
    packed = []
    for number, weights in enumerate(couplings):
        # The flow reverses its channels before each coupling. Here the weights are reversed.
        flipped = number % 2 == 0
        pre = weights.pre.weight[:, :: -1 if flipped else 1]
        layers = list(_pack_layers(weights, flipped, state, target))
        given = state[2 if flipped else 0]
        packed.append(Coupling(given, Convolution.pack(target, pre, weights.pre.bias), layers))
    return FusedFlow(state[1], packed, extent)


def _has_usual_shapes(coupling: CouplingWeights, hidden: int, half: int) -> bool:
    pre, speaker, gates, (*residuals, last), post = coupling
    return (
        (pre.weight.shape, post.weight.shape) == ((hidden, half, 1), (half, hidden, 1))
        and last.weight.shape == (hidden, hidden, 1)
        and all(conv.weight.shape == (2 * hidden, hidden, 1) for conv in residuals)
        and all(conv.weight.shape[:2] == (2 * hidden, hidden) for conv in gates)
        and all(conv.weight.shape[2] <= MAX_TAPS for conv in gates)
        and (not speaker or speaker.weight.shape[::2] == (2 * hidden * len(gates), 1))
    )


def _pack_layers(
    coupling: CouplingWeights, flipped: bool, state: tuple[slice, ...], target: Target
) -> Iterator[GatedLayer]:
    """Pack the gated layers. `post` is linear, so each layer applies it to its own term."""
    _, speaker, all_gates, residuals, post = coupling
    hidden, order = post.weight.shape[1], -1 if flipped else 1
    shift = -post.weight[::order, :, 0].astype(np.float64)

    def pack_gates(conv: Conv, rows: slice) -> Convolution:
        weight, bias = (_stack(np.split(each[rows], 2)) for each in (conv.weight, conv.bias))
        return Convolution.pack(target, weight, bias, conv.dilation)

    for index, (gates, residual) in enumerate(zip(all_gates, residuals, strict=True)):
        weights = [np.tensordot(shift, residual.weight[-hidden:], 1)]
        biases = [shift @ residual.bias[-hidden:]]
        changed = state[0 if flipped else 2]
        if residual is residuals[-1]:
            biases[0] -= post.bias[::order]
        else:
            weights = [residual.weight[:hidden], *weights][::order]
            biases = [residual.bias[:hidden], *biases][::order]
            changed = slice(0, state[1].stop) if flipped else slice(state[1].start, None)
        own = slice(2 * hidden * index, 2 * hidden * (index + 1))
        yield GatedLayer(
            pack_gates(gates, slice(None)),
            pack_gates(speaker, own) if speaker else None,
            Convolution.pack(target, _stack(weights), _stack(biases)),
            changed,
        )


def _stack(parts: Sequence[Array]) -> Array:
    """Join groups of output channels, each padded as the kernels' tensors are."""
    padded = []
    for part in parts:
        padded += [part, np.zeros((padded_channels(len(part)) - len(part), *part.shape[1:]))]
    return np.concatenate(padded)
