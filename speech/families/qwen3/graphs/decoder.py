"""The speech decoder as a step graph.

It keeps to what audio.cpp found to work on boards: keys join their history through selection
matrices, the mask is a constant -100 on relative positions, unwritten cache slots are masked from
a count, and cos and sin are taken here from reduced angles.
"""

import functools
import math
from pathlib import Path

import numpy as np

from speechqueue.speech.decoding.steps import DECODER_DIGEST_KEY, Array
from speechqueue.speech.engines.folding import height_for_upsampling, join_tail
from speechqueue.speech.engines.graph_writer import GraphWriter
from speechqueue.speech.engines.snake import polynomial_snake, snake
from speechqueue.speech.families.qwen3.checkpoint import Checkpoint, codebook
from speechqueue.speech.families.qwen3.layout import DILATIONS, Qwen3Layout, cache_shapes
from speechqueue.speech.files.tensors import Tensors

_OPSET = 17
_MASKED = -100.0


def write_step_graph(checkpoint: Checkpoint, size: int, path: Path) -> None:
    """Write one file that takes exactly `size` frames, as an engine does."""
    graph, layout = GraphWriter(_OPSET), Qwen3Layout.of(checkpoint)
    _DecoderWriter(graph, layout, size, fixed=True).build(checkpoint.codec / "decoder")
    path.write_bytes(graph.model({DECODER_DIGEST_KEY: layout.decoder_digest}).SerializeToString())


def write_built_in(source: str, size: int, folder: str) -> None:
    """Write `decoder.onnx`, which takes any number of frames up to `size`."""
    checkpoint = Checkpoint(source)
    graph = GraphWriter(_OPSET, Path(folder, "decoder.weights"))
    _DecoderWriter(graph, Qwen3Layout.of(checkpoint), size, fixed=False).build(
        checkpoint.codec / "decoder"
    )
    Path(folder, "decoder.onnx").write_bytes(graph.model().SerializeToString())


class _DecoderWriter:
    """Writes convolutions on [1, channels, height, time], and linear layers on [time, channels].

    A `fixed` graph is for the NPU, so it folds long signals, and has no `Sin` in its activations.
    """

    def __init__(self, graph: GraphWriter, layout: Qwen3Layout, size: int, fixed: bool) -> None:
        self.graph, self.op = graph, graph.op
        self.config = layout.config
        self.size, self.fixed = size, fixed
        self.columns, self.height = size, 1  # Of the signal, as far as it has been written.
        self.signature, doubled = layout.signature(size), layout.signature(2 * size)
        self.shapes = {
            tensor.name: [
                length if fixed or length == other else f"{tensor.name}_length"
                for length, other in zip(tensor.shape, twin.shape, strict=True)
            ]
            for tensor, twin in zip(
                self.signature.inputs + self.signature.outputs,
                doubled.inputs + doubled.outputs,
                strict=True,
            )
        }
        self.cache_shapes = cache_shapes(self.config)
        self.cache_out: list[str] = []

    def build(self, tensors: Tensors) -> None:
        for tensor in self.signature.inputs:
            self.graph.input(tensor.name, self.shapes[tensor.name], tensor.dtype)
        x = self.to_image(self.dequantise(tensors / "quantizer"), self.config.codebook_dim)
        x = self.convolve(x, tensors / "pre_conv")
        x = self.transformer(self.to_rows(x), tensors / "pre_transformer")
        x = self.to_image(x, self.config.latent_dim)
        for index, ratio in enumerate(self.config.upsampling_ratios):
            x = self.upsample(x, tensors / "upsample" / index / 0, ratio)
            x = self.op("Add", x, self.convnext(x, tensors / "upsample" / index / 1))
        audio = self.op("Clip", self.vocoder(x, tensors / "decoder"), -1.0, 1.0)
        values = self.op("Reshape", audio, [-1]), self.op("Concat", *self.cache_out, axis=0)
        for value, tensor in zip(values, self.signature.outputs, strict=True):
            self.graph.output(value, tensor.name, self.shapes[tensor.name], tensor.dtype)

    def dequantise(self, tensors: Tensors) -> str:
        """Turn codes into vectors. The first codebook has one projection, and the rest another."""
        rest = range(1, self.config.num_quantizers)
        first = self.look_up(tensors / "rvq_first", range(1))
        return self.op("Add", first, self.look_up(tensors / "rvq_rest", rest))

    def look_up(self, tensors: Tensors, rows: range) -> str:
        vectors = []
        for index, row in enumerate(rows):
            table = codebook(tensors / "vq.layers" / index / "_codebook", "embedding_sum")
            codes = self.op("Reshape", self.graph.slice("audio_codes", 1, row, row + 1), [-1])
            vectors.append(self.op("Gather", table, codes, axis=0))
        total = functools.reduce(functools.partial(self.op, "Add"), vectors)
        return self.op("MatMul", total, tensors["output_proj.weight"][..., 0].T)

    def transformer(self, x: str, tensors: Tensors) -> str:
        attention = _Attention(self)
        x = self.linear(x, tensors / "input_proj")
        for index in range(self.config.num_hidden_layers):
            layer = tensors / "layers" / index
            change = attention(self.rms_norm(x, layer / "input_layernorm"), layer / "self_attn")
            x = self.op("Add", x, self.op("Mul", change, layer["self_attn_layer_scale.scale"]))
            normed = self.rms_norm(x, layer / "post_attention_layernorm")
            gate = self.linear(normed, layer / "mlp.gate_proj")
            gate = self.op("Mul", gate, self.op("Sigmoid", gate))
            inner = self.op("Mul", gate, self.linear(normed, layer / "mlp.up_proj"))
            change = self.linear(inner, layer / "mlp.down_proj")
            x = self.op("Add", x, self.op("Mul", change, layer["mlp_layer_scale.scale"]))
        return self.linear(self.rms_norm(x, tensors / "norm"), tensors / "output_proj")

    def convnext(self, x: str, tensors: Tensors) -> str:
        x = self.to_rows(self.convolve(x, tensors / "dwconv", groups=self.config.latent_dim))
        scale, shift = tensors["norm.weight"], tensors["norm.bias"]
        x = self.op("LayerNormalization", x, scale, shift, axis=-1, epsilon=1e-6)
        x = self.linear(x, tensors / "pwconv1")
        gate = self.op("Add", self.op("Erf", self.op("Div", x, math.sqrt(2))), 1.0)
        x = self.linear(self.op("Mul", self.op("Mul", x, gate), 0.5), tensors / "pwconv2")
        return self.to_image(self.op("Mul", x, tensors["gamma"]), self.config.latent_dim)

    def vocoder(self, x: str, tensors: Tensors) -> str:
        x = self.convolve(x, tensors / 0)
        for index, rate in enumerate(self.config.upsample_rates, 1):
            block = tensors / index / "block"
            x = self.upsample(self.snake(x, block / 0), block / 1, rate)
            for number, dilation in enumerate(DILATIONS, 2):
                unit = block / number
                inner = self.convolve(self.snake(x, unit / "act1"), unit / "conv1", dilation)
                inner = self.convolve(self.snake(inner, unit / "act2"), unit / "conv2")
                x = self.op("Add", inner, x)
        end = len(self.config.upsample_rates) + 1
        return self.convolve(self.snake(x, tensors / end), tensors / (end + 1))

    def snake(self, x: str, tensors: Tensors) -> str:
        alpha, beta = (np.exp(tensors[name]).reshape(1, -1, 1, 1) for name in ("alpha", "beta"))
        return (polynomial_snake if self.fixed else snake)(self.graph, x, alpha, beta + 1e-9)

    def convolve(self, x: str, tensors: Tensors, dilation: int = 1, groups: int = 1) -> str:
        weight = tensors["conv.weight"][:, :, None]
        if weight.shape[-1] > 1:
            x, _ = self.with_tail(x)
        return self.op(
            "Conv",
            *(x, weight, tensors["conv.bias"]),
            kernel_shape=weight.shape[2:],
            dilations=[1, dilation],
            group=groups,
        )

    def upsample(self, x: str, tensors: Tensors, rate: int) -> str:
        """Upsample, and trim the tail (voiced a step ago) and the overhang (voiced in the next)."""
        weight = tensors["conv.weight"][:, :, None]
        height = height_for_upsampling(self.columns, rate) if self.fixed else 1
        if height != self.height:
            x = self.op("Reshape", x, [1, len(weight), height, -1])
        self.columns, self.height = self.columns * rate, height
        x, tail_steps = self.with_tail(x)
        x = self.op(
            "ConvTranspose",
            *(x, weight, tensors["conv.bias"]),
            kernel_shape=weight.shape[2:],
            strides=[1, rate],
        )
        overhang = weight.shape[-1] - rate
        return self.graph.slice(x, 3, tail_steps * rate, -overhang or None)

    def with_tail(self, x: str) -> tuple[str, int]:
        """Put the last step's tail before `x`, and keep this step's."""
        tail, shape = self.read_cache()
        x, next_tail = join_tail(self.graph, tail, x, shape[-1], self.height)
        self.write_cache(next_tail)
        return x, shape[-1]

    def read_cache(self) -> tuple[str, tuple[int, ...]]:
        """Take the next piece of `cache_in`, with its shape. `write_cache` gives its successor."""
        *before, shape = self.cache_shapes[: len(self.cache_out) + 1]
        start = sum(map(math.prod, before))
        piece = self.graph.slice("cache_in", 0, start, start + math.prod(shape))
        return self.op("Reshape", piece, list(shape)), shape

    def write_cache(self, piece: str) -> None:
        self.cache_out.append(self.op("Reshape", piece, [-1]))

    def linear(self, x: str, tensors: Tensors) -> str:
        x = self.op("MatMul", x, tensors["weight"].T)
        return self.op("Add", x, tensors["bias"]) if "bias" in tensors else x

    def rms_norm(self, x: str, tensors: Tensors) -> str:
        power = self.op("ReduceMean", self.op("Pow", x, 2.0), axes=[-1])
        root = self.op("Sqrt", self.op("Add", power, self.config.rms_norm_eps))
        return self.op("Mul", self.op("Div", x, root), tensors["weight"])

    def to_image(self, x: str, channels: int) -> str:
        return self.op("Reshape", self.op("Transpose", x, perm=[1, 0]), [1, channels, 1, -1])

    def to_rows(self, x: str) -> str:
        return self.op(
            "Transpose", self.op("Reshape", x, [self.config.latent_dim, -1]), perm=[1, 0]
        )


class _Attention:
    """Sliding-window attention over the cache's slots and the step's frames, for every layer."""

    def __init__(self, writer: _DecoderWriter) -> None:
        self.writer, self.op = writer, writer.op
        self.slots = slots = writer.config.sliding_window - 1
        size = writer.size

        angles = self.op("Concat", "freqs_in", "freqs_in", axis=1)
        self.cos, self.sin = self.op("Cos", angles), self.op("Sin", angles)
        self.place_old = self.fitted(np.eye(slots + size, slots), slots, None)
        self.place_new = self.fitted(np.eye(slots + size, size, -slots), slots, 0)

        age = np.arange(size)[:, None] + slots - np.arange(slots + size)
        window = self.fitted(np.where((age >= 0) & (age <= slots), 0, _MASKED), 0, slots)
        # The real slots are the last `cache_valid`. A frame's own column is never above zero.
        countdown = self.fitted(slots - np.arange(slots + size)[None], None, slots)
        unwritten = self.op("Clip", self.op("Sub", countdown, "cache_valid"), 0.0, 1.0)
        self.mask = self.op("Add", window, self.op("Mul", unwritten, _MASKED))

    def __call__(self, x: str, tensors: Tensors) -> str:
        config = self.writer.config
        q, k, v = (self.heads(x, tensors / f"{name}_proj") for name in "qkv")
        keys, values = self.with_history(self.rotated(k)), self.with_history(v)
        scores = self.op("MatMul", self.rotated(q), self.op("Transpose", keys, perm=[0, 2, 1]))
        scores = self.op("Add", self.op("Mul", scores, config.head_dim**-0.5), self.mask)
        x = self.op("MatMul", self.op("Softmax", scores, axis=-1), values)
        x = self.op("Transpose", x, perm=[1, 0, 2])
        x = self.op("Reshape", x, [-1, config.num_attention_heads * config.head_dim])
        return self.writer.linear(x, tensors / "o_proj")

    def heads(self, x: str, tensors: Tensors) -> str:
        shape = [-1, self.writer.config.num_attention_heads, self.writer.config.head_dim]
        x = self.op("Reshape", self.writer.linear(x, tensors), shape)
        return self.op("Transpose", x, perm=[1, 0, 2])

    def rotated(self, x: str) -> str:
        graph, half = self.writer.graph, self.writer.config.head_dim // 2
        low, high = graph.slice(x, 2, 0, half), graph.slice(x, 2, half)
        turned = self.op("Concat", self.op("Mul", high, -1.0), low, axis=2)
        return self.op("Add", self.op("Mul", x, self.cos), self.op("Mul", turned, self.sin))

    def with_history(self, new: str) -> str:
        old, _ = self.writer.read_cache()
        placed = self.op("MatMul", self.place_old, old), self.op("MatMul", self.place_new, new)
        joined = self.op("Add", *placed)
        self.writer.write_cache(self.writer.graph.slice(joined, 1, -self.slots))
        return joined

    def fitted(self, matrix: Array, *spare: int | None) -> str:
        """A constant for the largest step, cut to the frames at hand plus `spare` on each axis."""
        value = self.writer.graph.constant(matrix.astype(np.float32))
        for axis, extra in enumerate(spare):
            if extra is not None and not self.writer.fixed:
                stop = self.op("Add", self.op("Shape", "freqs_in", end=1), [extra])
                value = self.op("Slice", value, [0], stop, [axis])
        return value
