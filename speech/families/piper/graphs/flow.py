"""The flow, rewritten for ONNX Runtime on a CPU.

The export's tensors are [1, channels, time]. Here they are [time, channels, 1]: the nodes that work
on channels need no change, and each convolution becomes a product of rows with a constant matrix.

The text encoder is left as it is, because the flow would amplify any change in its rounding.
"""

import numpy as np
import onnx

from speechqueue.speech.engines.graph_writer import GraphWriter
from speechqueue.speech.families.piper.graphs import winograd
from speechqueue.speech.families.piper.graphs.cut import ROWS, Cut
from speechqueue.speech.families.piper.graphs.layers import Conv, read_conv
from speechqueue.speech.families.piper.graphs.source import OPSET, UnsupportedGraphError, attributes


def read_flow(cut: Cut) -> list[onnx.NodeProto | Conv]:
    """List the flow's nodes in running order, with each convolution as a layer."""
    nodes = cut.flow_nodes()
    if cut.source.extent(nodes) is None:
        raise UnsupportedGraphError("its flow is not made of convolutions alone")
    return [
        read_conv(cut.source, node, node.output[0], node.input[0])
        if node.op_type == "Conv"
        else node
        for node in _without_no_ops(nodes)
    ]


def flow_stage(cut: Cut) -> onnx.ModelProto:
    writer = GraphWriter(OPSET)
    op = writer.op
    op("Unsqueeze", ROWS, [2], output=cut.prior)
    for node in read_flow(cut):
        if isinstance(node, Conv):
            rows = _convolve(writer, op("Squeeze", node.input, [2]), node)
            op("Unsqueeze", rows, [2], output=node.output)
        else:
            writer.nodes.append(node)
    return cut.stage(writer, op("Squeeze", cut.latent, [2]))


def flow_added_bytes(cut: Cut) -> int:
    """How much more `flow_stage`'s weights take than the export's."""
    convs = (node for node in read_flow(cut) if isinstance(node, Conv))
    return sum(winograd.added_bytes(conv.weight) for conv in convs if conv.reach)


def _convolve(writer: GraphWriter, rows: str, conv: Conv) -> str:
    if conv.reach:
        return winograd.convolve(writer, rows, conv.weight, conv.bias, conv.dilation, conv.reach)
    return writer.op("Gemm", rows, conv.weight[:, :, 0].T, conv.bias)


def _without_no_ops(nodes: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """Replace each of the export's additions of zeros and products with ones by an `Identity`."""
    fills: dict[str, float] = {}
    kept = []
    for node in nodes:
        neutral = {"Add": 0, "Mul": 1}.get(node.op_type, np.nan)
        operands = [name for name in node.input if fills.get(name) != neutral]
        if len(operands) == 1 < len(node.input):
            node = onnx.helper.make_node("Identity", operands, node.output)
        elif node.op_type == "ConstantOfShape" and (value := attributes(node).get("value")):
            fills[node.output[0]] = onnx.numpy_helper.to_array(value).item()
        elif node.op_type in ("Neg", "Exp") and fills.get(node.input[0]) == 0:
            fills[node.output[0]] = float(node.op_type == "Exp")
        kept.append(node)
    return kept
