"""A decoder as a plain list of layers, from which the step graph and the fused stages are made."""

from dataclasses import dataclass

import numpy as np
from onnx import NodeProto

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.families.piper.fused import SPEAKER
from speechqueue.speech.families.piper.graphs.cut import Cut
from speechqueue.speech.families.piper.graphs.source import (
    ExportedGraph,
    UnsupportedGraphError,
    attributes,
)

LATENT = "latent"


@dataclass(frozen=True)
class Conv:
    """A centred, zero-padded convolution, which keeps the length."""

    output: str
    input: str
    weight: Array
    """[out, in, taps]"""
    bias: Array
    dilation: int = 1

    @property
    def reach(self) -> int:
        return int(self.weight.shape[2] // 2 * self.dilation)


@dataclass(frozen=True)
class Upsample:
    """A centred transposed convolution, which makes `rate` columns of each one."""

    output: str
    input: str
    weight: Array
    """[in, out, taps]"""
    bias: Array
    rate: int

    @property
    def pad(self) -> int:
        return int(self.weight.shape[2] - self.rate) // 2


@dataclass(frozen=True)
class Leaky:
    output: str
    input: str
    slope: float


@dataclass(frozen=True)
class Scale:
    output: str
    input: str
    factor: float


@dataclass(frozen=True)
class Tanh:
    output: str
    input: str


@dataclass(frozen=True)
class Add:
    output: str
    input: str
    other: str


Layer = Conv | Upsample | Leaky | Scale | Tanh | Add


def read_decoder(cut: Cut) -> list[Layer]:
    """List the decoder's layers in running order. The last one's output is the audio."""
    names = {cut.latent: LATENT, cut.speaker: SPEAKER}
    nodes = [
        node
        for node in cut.decoder_nodes()
        if node.op_type != "Constant" and not _is_weight_alias(cut.source, node)
    ]
    while nodes[-1].op_type in ("Unsqueeze", "Squeeze"):
        nodes.pop()
    layers: list[Layer] = []
    for node in nodes:
        operands = node.input if node.op_type == "Add" else node.input[:1]
        if any(name not in names for name in operands):
            raise UnsupportedGraphError(
                f"the decoder's {node.op_type} {node.name} works on a constant"
            )
        names[node.output[0]] = output = f"layer{len(layers)}"
        layers.append(_read_layer(cut.source, node, output, [names[name] for name in operands]))
    return layers


def _is_weight_alias(source: ExportedGraph, node: NodeProto) -> bool:
    """Whether the node is an `Identity` that aliases a weight. Equal weights are exported once."""
    return node.op_type == "Identity" and node.input[0] in source.initializers


def _read_layer(source: ExportedGraph, node: NodeProto, output: str, operands: list[str]) -> Layer:
    match node.op_type:
        case "Conv":
            return read_conv(source, node, output, operands[0])
        case "ConvTranspose":
            weight, bias, stride, _ = _read_kernel(source, node)
            return Upsample(output, operands[0], weight, bias, stride)
        case "LeakyRelu":
            return Leaky(output, operands[0], attributes(node).get("alpha", 0.01))
        case "Div" if (divisor := source.constant(node.input[1])).size == 1:
            return Scale(output, operands[0], 1 / divisor.item())
        case "Tanh":
            return Tanh(output, operands[0])
        case "Add":
            return Add(output, *operands)
    raise UnsupportedGraphError(f"the decoder has a {node.op_type} node, {node.name}")


def read_conv(source: ExportedGraph, node: NodeProto, output: str, operand: str) -> Conv:
    weight, bias, _, dilation = _read_kernel(source, node)
    return Conv(output, operand, weight, bias, dilation)


def _read_kernel(source: ExportedGraph, node: NodeProto) -> tuple[Array, Array, int, int]:
    """A convolution's weight, bias, stride and dilation."""
    fields, weight = attributes(node), source.constant(node.input[1])
    stride, dilation = fields.get("strides", [1])[0], fields.get("dilations", [1])[0]
    transposed = node.op_type == "ConvTranspose"
    taps = weight.shape[-1]
    overhang = taps - stride if transposed else (taps - 1) * dilation
    if (
        (weight.ndim, weight.dtype.name, fields.get("group", 1)) != (3, "float32", 1)
        or [2 * pad for pad in fields.get("pads", [0, 0])] != [overhang, overhang]
        or any(fields.get("output_padding", []))
        or (dilation != 1 if transposed else stride != 1 or taps % 2 == 0)
    ):
        raise UnsupportedGraphError(f"its {node.op_type} {node.name} is not plain and centred")
    zeros = np.zeros(weight.shape[1 if transposed else 0], np.float32)
    bias = source.constant(node.input[2]) if len(node.input) > 2 else zeros
    return weight, bias, stride, dilation
