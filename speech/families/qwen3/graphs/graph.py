"""Writes ONNX graphs node by node, with the weights taken straight from numpy."""

import itertools
import mmap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from speechqueue.speech.decoding.steps import Array

Operand = str | Array | float | list[int]
"""A value's name, or a constant: a float becomes float32, and a list int64."""

_INLINE_BYTES = 1024


class Graph:
    """One graph on its way to `path`.

    With `spill`, each weight goes at once to a file beside it, so building holds only one.
    """

    def __init__(self, path: Path, opset: int, *, spill: bool) -> None:
        self._path = path
        self._weights_path = path.with_suffix(".weights") if spill else None
        self._model = helper.make_model(
            onnx.GraphProto(name=path.stem), opset_imports=[helper.make_opsetid("", opset)]
        )
        self._model.ir_version = helper.find_min_ir_version_for(self._model.opset_import)
        self._graph = self._model.graph
        self._numbers = itertools.count()

    def input(self, name: str, dtype: str, shape: Sequence[int | str]) -> str:
        self._graph.input.append(_declared(name, dtype, shape))
        return name

    def output(self, value: str, name: str, dtype: str, shape: Sequence[int | str]) -> None:
        """Rename `value`, and make it an output."""
        for node in self._graph.node:
            for names in (node.input, node.output):
                names[:] = [name if old == value else old for old in names]
        self._graph.output.append(_declared(name, dtype, shape))

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> str:
        return self.ops(1, kind, *operands, **attributes)[0]

    def ops(self, count: int, kind: str, *operands: Operand, **attributes: Any) -> list[str]:
        """Add a node with `count` outputs. `kind` may start with a domain."""
        domain, _, kind = kind.rpartition(".")
        if all(opset.domain != domain for opset in self._model.opset_import):
            self._model.opset_import.append(helper.make_opsetid(domain, 1))
        name = f"{kind}_{next(self._numbers)}"
        inputs = [self.constant(operand) for operand in operands]
        outputs = [f"{name}_{index}" for index in range(count)]
        self._graph.node.append(
            helper.make_node(kind, inputs, outputs, name, domain=domain, **attributes)
        )
        return outputs

    def constant(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand, np.float32 if isinstance(operand, float) else None)
        tensor = numpy_helper.from_array(array, f"constant_{next(self._numbers)}")
        if self._weights_path and array.nbytes > _INLINE_BYTES:
            _spill(tensor, self._weights_path)
        self._graph.initializer.append(tensor)
        return tensor.name

    def slice(self, value: Operand, axis: int, start: int, stop: int | None = None) -> str:
        return self.op("Slice", value, [start], [2**31 - 1 if stop is None else stop], [axis])

    def choose(self, condition: str, then: Callable[[], str], otherwise: Callable[[], str]) -> str:
        """The float value of one of two branches. The other is not computed."""
        outer, branches = self._graph, {}
        for name, build in (("then_branch", then), ("else_branch", otherwise)):
            self._graph = branches[name] = onnx.GraphProto(name=name)
            self._graph.output.append(_declared(build(), "float32", None))
        self._graph = outer
        return self.op("If", condition, **branches)

    def save(self, metadata: dict[str, str] | None = None) -> None:
        helper.set_model_props(self._model, metadata or {})
        self._path.write_bytes(self._model.SerializeToString())


def _declared(name: str, dtype: str, shape: Sequence[int | str] | None) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, shape)


def _spill(tensor: onnx.TensorProto, path: Path) -> None:
    with path.open("ab") as file:
        file.write(bytes(-file.tell() % mmap.PAGESIZE))  # The runtime maps each weight.
        onnx.external_data_helper.set_external_data(
            tensor, path.name, file.tell(), len(tensor.raw_data)
        )
        file.write(tensor.raw_data)
    tensor.ClearField("raw_data")
