"""The hub's ONNX export, read by the names of its nodes."""

from collections.abc import Mapping

import onnx
from onnx import helper, numpy_helper

from speechqueue.domain.voices.kokoro import REPOSITORY
from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.engines.graph_writer import declare
from speechqueue.speech.errors import ModelError

DECODER = "/decoder/decoder/"
GENERATOR = f"{DECODER}generator/"
DILATIONS = (1, 3, 5)
"""Of the first convolution of each pair, in the generator's blocks."""


class Export:
    def __init__(self, path: str) -> None:
        self._path = path
        try:
            self._model = onnx.load(path, format="protobuf", load_external_data=False)
        except Exception as error:  # protobuf's errors, onnx's and the system's
            raise ModelError(f"cannot open model {path}: it is not an ONNX graph") from error
        graph = self._model.graph
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        self._makers: dict[str, onnx.NodeProto] = {
            node.output[0].removesuffix("_output_0"): node for node in graph.node
        }

    def weights(self, node: str) -> list[Array]:
        """The constant operands of a node, in their order."""
        tensors = [self._constants[n] for n in self._node(node).input if n in self._constants]
        if not tensors or any(tensor.data_type != onnx.TensorProto.FLOAT for tensor in tensors):
            raise self._unknown(f"fp32 weights at {node}")
        return [numpy_helper.to_array(tensor) for tensor in tensors]

    def alpha(self, block: str, half: int, index: int) -> Array:
        """The frequencies of the Snake before one of a generator block's convolutions."""
        name = f"decoder.decoder.generator.{block}.alpha{half}.{index}"
        if name not in self._constants:
            raise self._unknown(name)
        return numpy_helper.to_array(self._constants[name])

    def cut(self, inputs: Mapping[str, str], outputs: Mapping[str, str]) -> onnx.ModelProto:
        """Copy the nodes between some values. Each is a new name, and the node that makes it."""
        names = {self._value(node): name for name, node in {**inputs, **outputs}.items()}
        given = {self._value(node) for node in inputs.values()}
        needed, nodes = names.keys() - given, []
        for node in reversed(self._model.graph.node):
            if needed.intersection(node.output):
                needed |= set(node.input) - given
                nodes.append(node)
        graph = helper.make_graph(
            nodes[::-1],
            "graph",
            [declare(name, None, "int64" if name == "tokens" else "float32") for name in inputs],
            [declare(name) for name in outputs],
            [tensor for name, tensor in self._constants.items() if name in needed],
        )
        for node in graph.node:
            for values in (node.input, node.output):
                values[:] = [names.get(value, value) for value in values]
        return helper.make_model(
            graph, opset_imports=self._model.opset_import, ir_version=self._model.ir_version
        )

    def _value(self, node: str) -> str:
        is_input = any(value.name == node for value in self._model.graph.input)
        return node if is_input else self._node(node).output[0]

    def _node(self, name: str) -> onnx.NodeProto:
        if name not in self._makers:
            raise self._unknown(name)
        return self._makers[name]

    def _unknown(self, missing: str) -> ModelError:
        return ModelError(
            f"cannot open model {self._path}: it has no {missing}, so it is not the fp32 "
            f"onnx/model.onnx of {REPOSITORY}"
        )
