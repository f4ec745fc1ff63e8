"""Patterns in a step graph that are known to fail on real boards, though the simulator runs them.

The list, and the figures in the messages, are audio.cpp's findings on RK3588 boards.
"""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import NodeProto, numpy_helper

MOVES = frozenset(
    {"Cast", "Concat", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split"}
    | {"Squeeze", "Tile", "Transpose", "Unsqueeze"}
)
"""Ops that only rearrange values: what comes out is still what went in."""
ARITHMETIC = frozenset(
    {"Abs", "Add", "Clip", "Div", "Equal", "Greater", "Less", "Max", "Min", "Mul", "Neg", "Not"}
    | {"Pow", "Relu", "Sign", "Sub", "Where"}
)
LARGEST_SAFE_MASK = 1000


@dataclass(frozen=True)
class Finding:
    rule: str
    fatal: bool
    """The engine would crash or give wrong audio. Otherwise it is slow, or may not compile."""
    advice: str
    places: tuple[str, ...]
    """The nodes or inputs that show the pattern."""

    def __str__(self) -> str:
        more = f" and {len(self.places) - 1} more" if len(self.places) > 1 else ""
        return f"{self.advice} (at {self.places[0]}{more})"


def lint(model: onnx.ModelProto) -> list[Finding]:
    graph = _IndexedGraph(onnx.shape_inference.infer_shapes(model).graph)
    return [
        Finding(rule, fatal, advice, places)
        for rule, fatal, find, advice in _RULES
        if (places := tuple(dict.fromkeys(find(graph))))
    ]


class _IndexedGraph:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes = list(graph.node)
        self.constants = {tensor.name: tensor for tensor in graph.initializer}
        for node in self.of_type("Constant"):
            if node.attribute[0].name == "value":
                self.constants[node.output[0]] = node.attribute[0].t
        self.inputs = [value.name for value in graph.input if value.name not in self.constants]
        self.shapes = {
            value.name: [dim.dim_value for dim in value.type.tensor_type.shape.dim]
            for value in (*graph.input, *graph.value_info, *graph.output)
        }

    def of_type(self, *op_types: str) -> list[NodeProto]:
        return [node for node in self.nodes if node.op_type in op_types]

    def size(self, name: str) -> int:
        """How many values a tensor holds; 0 if that is unknown."""
        return math.prod(self.shapes.get(name, [0]))

    def after(self, names: Iterable[str], through: Collection[str]) -> set[str]:
        """These tensors, and all that ops of the given types make from them."""
        found = set(names)
        for node in self.nodes:
            if node.op_type in through and found.intersection(node.input):
                found.update(node.output)
        return found

    def before(self, names: Iterable[str], through: Collection[str]) -> set[str]:
        """These tensors, and all from which ops of the given types made them."""
        found = set(names)
        for node in reversed(self.nodes):
            if node.op_type in through and found.intersection(node.output):
                found.update(node.input)
        return found

    def attention_terms(self, through: Collection[str]) -> set[str]:
        return self.before((node.input[0] for node in self.of_type("Softmax")), through)


def _place(node: NodeProto) -> str:
    return node.name or node.output[0]


def _ops(pattern: str) -> Callable[[_IndexedGraph], Iterator[str]]:
    return lambda graph: (_place(n) for n in graph.nodes if re.fullmatch(pattern, n.op_type))


def _dynamic_inputs(graph: _IndexedGraph) -> Iterator[str]:
    return (name for name in graph.inputs if not graph.size(name))


def _unnamed_nodes(graph: _IndexedGraph) -> Iterator[str]:
    return (_place(node) for node in graph.nodes if not node.name)


def _implicit_axes(graph: _IndexedGraph) -> Iterator[str]:
    for node in graph.of_type("LayerNormalization"):
        if all(attribute.name != "axis" for attribute in node.attribute):
            yield _place(node)


def _concatenated_history(graph: _IndexedGraph) -> Iterator[str]:
    history = graph.after(["cache_in"], MOVES - {"Concat"})
    products = [n for n in graph.of_type("MatMul") if graph.constants.keys().isdisjoint(n.input)]
    operands = graph.before((name for n in products for name in n.input), MOVES | {"Mul"})
    for node in graph.of_type("Concat"):
        from_history = [name in history for name in node.input]
        if node.output[0] in operands and any(from_history) and not all(from_history):
            yield _place(node)


def _huge_masks(graph: _IndexedGraph) -> Iterator[str]:
    for name in sorted(graph.attention_terms(MOVES | ARITHMETIC) & graph.constants.keys()):
        values = numpy_helper.to_array(graph.constants[name])
        if values.dtype.kind == "f" and np.abs(values).max(initial=0) > LARGEST_SAFE_MASK:
            yield name


def _mask_inputs(graph: _IndexedGraph) -> Iterator[str]:
    terms = graph.attention_terms(MOVES | {"Add", "Where"})
    return (name for name in graph.inputs if name in terms and graph.size(name) > 1)


def _rotation_inputs(graph: _IndexedGraph) -> Iterator[str]:
    return (name for name in graph.inputs if {"cos", "sin"} & set(name.split("_")))


def _raw_angles(graph: _IndexedGraph) -> Iterator[str]:
    """Find cosines of a product of an input: position times frequency, with no reduction."""
    given = graph.after(set(graph.inputs) - {"cache_in"}, MOVES)
    products = [n.output[0] for n in graph.of_type("Mul", "MatMul") if given & set(n.input)]
    angles = graph.after(products, MOVES)
    return (_place(node) for node in graph.of_type("Cos") if node.input[0] in angles)


def _computed_sines(graph: _IndexedGraph) -> Iterator[str]:
    """Find sines of anything but the given rotary angles, which are few and proved on boards."""
    angles = graph.after(["freqs_in"], MOVES)
    return (_place(node) for node in graph.of_type("Sin") if node.input[0] not in angles)


def _flag_for_count(graph: _IndexedGraph) -> Iterator[str]:
    """Find where `cache_valid` switches all KV slots at once, instead of counting the real ones."""
    derived = graph.after(["cache_valid"], MOVES | ARITHMETIC)
    scalars = {name for name in derived if graph.size(name) == 1}
    for node in graph.of_type("Mul", "Where"):
        if scalars & set(node.input) and graph.size(node.output[0]) > 1:
            yield _place(node)


def _cache_reductions(graph: _IndexedGraph) -> Iterator[str]:
    derived = graph.after(["cache_in"], (MOVES | ARITHMETIC) - {"Gather", "Slice", "Split"})
    for node in graph.nodes:
        if node.op_type.startswith(("Reduce", "Global")) and node.input[0] in derived:
            yield _place(node)


# fmt: off
_RULES: list[tuple[str, bool, Callable[[_IndexedGraph], Iterator[str]], str]] = [
    ("dynamic_shape", True, _dynamic_inputs,
     "an input has no fixed shape: export the step for one frame count"),
    ("unnamed_node", True, _unnamed_nodes,
     "the compiler needs a name on every node"),
    ("implicit_axis", True, _implicit_axes,
     "the compiler needs an explicit axis on LayerNormalization"),
    ("int8", True, _ops(r".*QuantizeLinear|QLinear.*|.*Integer|MatMulNBits"),
     "8-bit arithmetic ruins a vocoder (13 dB or less): export float weights"),
    ("resize", True, _ops("Resize|Upsample"),
     "Resize gives noise on a board: use a ConvTranspose of ones"),
    ("kv_concat", True, _concatenated_history,
     "a Concat of KV history and new keys corrupts attention: join them by selection matrices"),
    ("huge_mask", True, _huge_masks,
     "so large a mask leaks through the NPU's softmax: use -100"),
    ("mask_input", True, _mask_inputs,
     "an attention mask as an input crashes the runtime: use a constant, and a bias from a count"),
    ("rotation_input", True, _rotation_inputs,
     "cos and sin as inputs break in fp16: pass reduced angles, and take both in the graph"),
    ("raw_angle", True, _raw_angles,
     "position times frequency outgrows fp16: pass angles reduced modulo 2 pi"),
    ("cache_flag", True, _flag_for_count,
     "cache_valid is used as a flag, which gave 10 dB: use it as the count of real KV slots"),
    ("cache_reduction", True, _cache_reductions,
     "a reduction over the whole cache costs 30 dB: pass what it computes as an input"),
    ("torch_pattern", False, _ops("Pad|Exp|Shape|ConstantOfShape"),
     "Pad, Exp, Shape and ConstantOfShape can abort the compiler: fold them into constants"),
    ("sin", False, _computed_sines,
     "Sin has no NPU kernel, so the CPU computes it: drop whole periods, and use a polynomial"),
]
# fmt: on
