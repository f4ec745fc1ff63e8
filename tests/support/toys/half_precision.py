"""A toy engine: ONNX's own slow evaluator, with outputs rounded to fp16."""

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from speechqueue.speech.decoding.steps import Signature, Tensor
from speechqueue.speech.engines import Engine


def open_engine(file):
    graph = onnx.load(file.path).graph
    return Engine(
        impl="half",
        file=file,
        signature=Signature(tensors(graph.input), tensors(graph.output)),
        precision="fp16",
        load=lambda slot: Context(file.path),
        host_bytes=2 * file.size_bytes,
        runtime_versions={"onnx": onnx.__version__},
    )


def tensors(values):
    return tuple(
        Tensor(value.name, tuple(size.dim_value for size in value.type.tensor_type.shape.dim))
        for value in values
    )


class Context:
    def __init__(self, path):
        self._evaluator = ReferenceEvaluator(str(path))

    def run(self, inputs):
        named = dict(zip(self._evaluator.input_names, inputs, strict=True))
        return [x.astype(np.float16).astype(np.float32) for x in self._evaluator.run(None, named)]

    def close(self):
        del self._evaluator
