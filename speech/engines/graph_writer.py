"""Writing an ONNX graph a node at a time, with its weights taken straight from numpy."""

import mmap
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from speechqueue.speech.decoding.steps import Array

Operand = str | Array | float | list[int]
"""A value's name, or a constant: a float becomes float32, and a list int64."""
Shape = Sequence[int | str] | None

_INLINE_BYTES = 1024


class GraphWriter:
    """Builds an ONNX graph, and names every node, as the RKNN compiler demands.

    With `weights_file`, each weight goes there at once, so that writing holds only one in memory.
    """

    def __init__(self, opset: int, weights_file: Path | None = None) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._opsets, self._weights_file, self._numbers = {"": opset}, weights_file, count()

    def input(self, name: str, shape: Shape = None, dtype: str = "float32") -> str:
        self._inputs.append(declare(name, shape, dtype))
        return name

    def output(self, value: str, name: str, shape: Shape = None, dtype: str = "float32") -> None:
        """Rename `value`, and make it an output."""
        for node in self.nodes:
            for names in (node.input, node.output):
                names[:] = [name if old == value else old for old in names]
        self._outputs.append(declare(name, shape, dtype))

    def op(self, kind: str, *operands: Operand, output: str = "", **attributes: Any) -> str:
        """Add a node, and return its output's name. `kind` may start with a domain."""
        [name] = self.ops(1, kind, *operands, **attributes)
        self.nodes[-1].output[0] = output or name
        return output or name

    def ops(self, count: int, kind: str, *operands: Operand, **attributes: Any) -> list[str]:
        """Add a node with `count` outputs."""
        domain, _, kind = kind.rpartition(".")
        self._opsets.setdefault(domain, 1)
        name = f"{kind}.{next(self._numbers)}"
        inputs = [self.constant(operand) for operand in operands]
        outputs = [f"{name}_{index}" for index in range(count)]
        self.nodes.append(
            helper.make_node(kind, inputs, outputs, name, domain=domain or None, **attributes)
        )
        return outputs

    def constant(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand, np.float32 if isinstance(operand, float) else None)
        tensor = numpy_helper.from_array(array, f"constant.{next(self._numbers)}")
        if self._weights_file and array.nbytes > _INLINE_BYTES:
            _write_external_data(tensor, self._weights_file)
        self.constants.append(tensor)
        return tensor.name

    def slice(self, value: Operand, axis: int, start: int, stop: int | None = None) -> str:
        return self.op("Slice", value, [start], [2**31 - 1 if stop is None else stop], [axis])

    def conv(
        self,
        value: str,
        weight: Array,
        bias: Array,
        dilation: int,
        pad: int,
        groups: int = 1,
        stride: int = 1,
    ) -> str:
        """Add a convolution along the last axis of [1, channels, 1, time]."""
        shape = {"kernel_shape": [1, weight.shape[2]], "dilations": [1, dilation]}
        steps = {"pads": [0, pad, 0, pad], "strides": [1, stride], "group": groups}
        return self.ops(1, "Conv", value, weight[:, :, None, :], bias, **shape, **steps)[0]

    def choose(self, condition: str, then: Callable[[], str], otherwise: Callable[[], str]) -> str:
        """Add a choice between two float values, of which only one is computed."""
        outer, branches = (self.nodes, self.constants), {}
        for name, build in (("then_branch", then), ("else_branch", otherwise)):
            self.nodes, self.constants = [], []
            outputs = [declare(build())]
            branches[name] = helper.make_graph(self.nodes, name, [], outputs, self.constants)
        self.nodes, self.constants = outer
        return self.ops(1, "If", condition, **branches)[0]

    def model(self, metadata: Mapping[str, str] | None = None) -> onnx.ModelProto:
        opsets = [helper.make_opsetid(*opset) for opset in self._opsets.items()]
        graph = helper.make_graph(self.nodes, "graph", self._inputs, self._outputs, self.constants)
        ir_version = helper.find_min_ir_version_for(opsets[:1])
        model = helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)
        helper.set_model_props(model, dict(metadata or {}))
        return model


def declare(name: str, shape: Shape = None, dtype: str = "float32") -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, shape)


def _write_external_data(tensor: onnx.TensorProto, path: Path) -> None:
    with path.open("ab") as file:
        file.write(bytes(-file.tell() % mmap.PAGESIZE))  # The runtime maps each weight.
        onnx.external_data_helper.set_external_data(
            tensor, path.name, file.tell(), len(tensor.raw_data)
        )
        file.write(tensor.raw_data)
    tensor.ClearField("raw_data")
