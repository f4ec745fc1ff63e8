"""A voice's graph as it was exported, and the means to find one's way in it."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from math import ceil
from pathlib import Path
from typing import Any

import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.engines.graph_writer import declare
from speechqueue.speech.errors import ModelError

OPSET = 15
"""That of Piper's exports, and so of the graphs that we write from them."""
_LOCAL_OPS = frozenset(
    {"Add", "Cast", "Concat", "Constant", "ConstantOfShape", "Conv", "ConvTranspose", "Div", "Exp"}
    | {"Gather", "Identity", "LeakyRelu", "Mul", "Neg", "Relu", "Shape", "Sigmoid", "Slice"}
    | {"Split", "Squeeze", "Sub", "Tanh", "Unsqueeze"}
)
"""In Piper's exports, these join no two columns of time but by a kernel."""


class UnsupportedGraphError(ModelError):
    """The graph does not have the form that a rewrite needs. The voice is rendered without it."""


class ExportedGraph:
    def __init__(self, path: str | Path) -> None:
        try:
            self.model = onnx.load(path, format="protobuf")
        except Exception as error:  # protobuf's errors, onnx's and the system's
            raise ModelError(f"cannot open model {path}: {error}") from error
        self.graph = self.model.graph
        self.opset = max((o.version for o in self.model.opset_import if not o.domain), default=0)
        self.nodes: list[NodeProto] = list(self.graph.node)
        self.initializers = {tensor.name: tensor for tensor in self.graph.initializer}
        self.producers = {name: node for node in self.nodes for name in node.output}
        if not {"input", "input_lengths", "scales"} <= {value.name for value in self.graph.input}:
            raise ModelError(f"cannot open model {path}: it lacks a Piper voice's inputs")

    def producer(self, tensor: str, op_type: str) -> NodeProto:
        node = self.producers.get(tensor)
        if node is None or node.op_type != op_type:
            raise UnsupportedGraphError(f"{tensor} does not come from a {op_type}")
        return node

    def consumer(self, tensor: str, op_type: str) -> NodeProto:
        users = [node for node in self.nodes if tensor in node.input and node.op_type == op_type]
        if len(users) != 1:
            raise UnsupportedGraphError(f"{tensor} does not go to one {op_type}")
        return users[0]

    def constant(self, tensor: str) -> Array:
        if tensor in self.initializers:
            return numpy_helper.to_array(self.initializers[tensor])
        node = self.producers.get(tensor)
        if node and node.op_type == "Identity":
            return self.constant(node.input[0])
        return numpy_helper.to_array(attributes(self.producer(tensor, "Constant"))["value"])

    def between(self, inputs: Iterable[str], outputs: Iterable[str]) -> list[NodeProto]:
        """The nodes that compute `outputs` when `inputs` are given, in the graph's order."""
        return _needed(self.nodes, set(inputs), set(outputs))

    def extent(self, nodes: Sequence[NodeProto]) -> tuple[int, int] | None:
        """How many input columns these nodes see to a side, and their output columns for each.

        None if they may see any number.
        """
        if any(node.op_type not in _LOCAL_OPS for node in nodes):
            return None
        extents: dict[str, tuple[Fraction, int]] = {}
        for node in nodes:
            known = [extents.get(name, (Fraction(0), 1)) for name in node.input]
            reach = max((reach for reach, _ in known), default=Fraction(0))
            rate = max((rate for _, rate in known), default=1)
            if node.op_type in ("Conv", "ConvTranspose"):
                fields = attributes(node)
                taps = self.constant(node.input[1]).shape[-1]
                span = (taps - 1) * fields.get("dilations", [1])[0]
                rate *= fields.get("strides", [1])[0]
                pad = fields.get("pads", [0])[0]
                reach += Fraction(max(pad, span - pad), rate)
            extents.update(dict.fromkeys(node.output, (reach, rate)))
        return ceil(reach), rate

    def extract(
        self,
        nodes: Sequence[NodeProto],
        constants: Sequence[TensorProto],
        inputs: Mapping[str, str],
        outputs: Sequence[str],
    ) -> onnx.ModelProto:
        """Make a model of these nodes. `inputs` names the float tensors where it is cut."""
        nodes = _needed(nodes, set(), set(outputs))
        used = {name for node in nodes for name in node.input}
        inputs = {old: new for old, new in inputs.items() if old in used}
        graph = helper.make_graph(
            [*(helper.make_node("Identity", [new], [old]) for old, new in inputs.items()), *nodes],
            "piper",
            [
                *(value for value in self.graph.input if value.name in used),
                *(declare(name) for name in inputs.values()),
            ],
            [declare(name) for name in outputs],
            [tensor for tensor in (*self.initializers.values(), *constants) if tensor.name in used],
        )
        return helper.make_model(
            graph, opset_imports=self.model.opset_import, ir_version=self.model.ir_version
        )

    def weight_bytes(self, nodes: Sequence[NodeProto]) -> int:
        used = {name for node in nodes for name in node.input}
        return sum(tensor.ByteSize() for name, tensor in self.initializers.items() if name in used)


def _needed(nodes: Sequence[NodeProto], given: set[str], wanted: set[str]) -> list[NodeProto]:
    found = []
    for node in reversed(nodes):
        if any(name in wanted and name not in given for name in node.output):
            found.append(node)
            wanted.update(node.input)
    return found[::-1]


def attributes(node: NodeProto) -> dict[str, Any]:
    return {field.name: helper.get_attribute_value(field) for field in node.attribute}
