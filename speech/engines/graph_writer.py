"""Write an ONNX graph a node at a time."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from speechqueue.speech.decoding.steps import Array

OPSET = 15


class Writer:
    """Every node gets a name, as the RKNN compiler demands."""

    def __init__(self, nodes: Sequence[onnx.NodeProto] = ()) -> None:
        self.nodes = list(nodes)
        self._numbers = count()
        self.constants: list[onnx.TensorProto] = []

    def op(
        self, op_type: str, *inputs: str | Array | list[int], output: str = "", **fields: Any
    ) -> str:
        """Add a node and return its output's name. Arrays and lists become constants."""
        name = f"{op_type}.{next(self._numbers)}"
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = output or f"{name}_out"
        self.nodes.append(helper.make_node(op_type, names, [output], name, **fields))
        return output

    def split(self, tensor: str, parts: int) -> list[str]:
        """Into equal parts, along the first axis."""
        name = self.op("Split", tensor)
        self.nodes[-1].output[:] = names = [f"{name}{part}" for part in range(parts)]
        return names

    def slice(self, tensor: str, start: int, stop: int, axis: int) -> str:
        return self.op("Slice", tensor, [start], [stop], [axis])

    def conv(
        self, tensor: str, weight: Array, bias: Array, dilation: int, pad: int, groups: int = 1
    ) -> str:
        """A convolution along the last axis of [1, channels, 1, time]."""
        return self.op(
            "Conv",
            tensor,
            weight[:, :, None, :],
            bias,
            kernel_shape=[1, weight.shape[2]],
            dilations=[1, dilation],
            pads=[0, pad, 0, pad],
            strides=[1, 1],
            group=groups,
        )

    def model(
        self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]
    ) -> onnx.ModelProto:
        graph = helper.make_graph(self.nodes, "piper", inputs, outputs, self.constants)
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=8
        )

    def _constant(self, value: Array | list[int]) -> str:
        array = np.array(value, np.int64) if isinstance(value, list) else value
        name = f"constant.{next(self._numbers)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name
