"""What an ONNX step graph says of itself. It reads the whole file, so runs in a child process."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

import onnx

from speechqueue.speech.decoding.steps import DECODER_DIGEST_KEY
from speechqueue.speech.errors import ModelError

_PRECISIONS = {
    onnx.TensorProto.FLOAT16: "fp16",
    onnx.TensorProto.INT8: "int8",
    onnx.TensorProto.UINT8: "int8",
}
_SMALLEST_WEIGHT = 256


def read_facts(path: str) -> dict[str, Any]:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except Exception as error:  # protobuf's errors, onnx's and the system's
        raise ModelError(f"cannot open model {path}: it is not an ONNX graph") from error
    graph = model.graph
    if any(tensor.external_data for tensor in graph.initializer):
        raise ModelError(f"cannot open model {path}: an engine must hold its weights in one file")
    constants = {tensor.name for tensor in graph.initializer}
    weights: Counter[str] = Counter(fp32=0)
    for tensor in graph.initializer:
        if (size := math.prod(tensor.dims)) >= _SMALLEST_WEIGHT:
            weights[_PRECISIONS.get(tensor.data_type, "fp32")] += size
            # Shape inference copies the model twice, and needs no weight's values.
            tensor.ClearField("raw_data")
    return {
        "inputs": _tensors(value for value in graph.input if value.name not in constants),
        "outputs": _tensors(graph.output),
        "precision": weights.most_common(1)[0][0],
        "live_bytes": _live_bytes(onnx.shape_inference.infer_shapes(model).graph),
        "decoder_digest": {p.key: p.value for p in model.metadata_props}.get(DECODER_DIGEST_KEY),
    }


def _tensors(values: Iterable[onnx.ValueInfoProto]) -> list[tuple[str, list[int], str]]:
    dtype = onnx.helper.tensor_dtype_to_np_dtype
    return [(v.name, _shape(v), dtype(v.type.tensor_type.elem_type).name) for v in values]


def _shape(value: onnx.ValueInfoProto) -> list[int]:
    """The value's shape, with 0 for a dimension that is not fixed."""
    return [dimension.dim_value for dimension in value.type.tensor_type.shape.dim]


def _live_bytes(graph: onnx.GraphProto) -> int:
    """The most memory that intermediate tensors take at once, in the graph's own order."""
    sizes = {v.name: 4 * math.prod(_shape(v)) for v in (*graph.value_info, *graph.output)}
    last_use = {name: index for index, node in enumerate(graph.node) for name in node.input}
    live = peak = 0
    for index, node in enumerate(graph.node):
        live += sum(sizes.get(name, 0) for name in node.output)
        peak = max(peak, live)
        live -= sum(sizes.get(name, 0) for name in set(node.input) if last_use[name] == index)
    return peak
