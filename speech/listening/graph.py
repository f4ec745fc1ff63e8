"""A wav2vec2 or HuBERT model as an ONNX graph, written from its safetensors.

In: `input_values` [1, samples]. Out: `logits` [1, frames, tokens]. Tensors are [1, time, channels]
throughout, so that each convolution is a matrix product too, and can run in int8.
"""

from pathlib import Path

import numpy as np

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.engines.graph_writer import GraphWriter
from speechqueue.speech.engines.sessions import cpu_features, optimise
from speechqueue.speech.errors import ModelError
from speechqueue.speech.files.tensors import Tensors
from speechqueue.speech.listening.config import SAFETENSORS, read_config

_NORM_EPSILON = 1e-5
"""PyTorch's default, which the feature encoder keeps whatever the config says."""
_TINY = 1e-20
_SUPPORTED = {
    "hidden_act": "gelu",
    "feat_extract_activation": "gelu",
    "add_adapter": False,
    "adapter_attn_dim": None,
    "conv_pos_batch_norm": False,
}


def write_recogniser(source: str, precision: str, folder: str) -> None:
    """Write `recogniser.onnx`, optimised for this host."""
    plain = Path(folder, "plain.onnx")
    graph = _RecogniserWriter(Path(source), precision, plain.with_suffix(".weights")).write()
    plain.write_bytes(graph.model().SerializeToString())
    optimise(plain, plain.with_stem("recogniser"))
    for path in Path(folder).glob("plain.*"):
        path.unlink()


class _RecogniserWriter:
    def __init__(self, source: Path, precision: str, weights_file: Path) -> None:
        self.config = config = read_config(source).fields
        for name, value in _SUPPORTED.items():
            if config.get(name, value) != value:
                raise ModelError(
                    f"cannot open listener {source}: its {name} is {config[name]!r}; export it to "
                    f"ONNX, and leave {SAFETENSORS} out of that folder"
                )
        self.tensors = Tensors(source / SAFETENSORS, f"a {config['model_type']} model for CTC")
        self.graph, self.is_exact = GraphWriter(23, weights_file), precision == "fp32"
        # Without VNNI, x86 adds pairs of products in 16 bits, which 8-bit weights would overflow.
        features = cpu_features()
        self.levels = 63 if "sse2" in features and "vnni" not in features else 127

    def write(self) -> GraphWriter:
        graph, model = self.graph, self.tensors / self.config["model_type"]
        x = graph.op("Unsqueeze", graph.input("input_values", [1, "samples"]), [2])
        for index, stride in enumerate(self.config["conv_stride"]):
            x = self.feature_layer(x, model / "feature_extractor.conv_layers" / index, stride)
        if self.config.get("feat_proj_layer_norm", True):
            x = self.norm(x, model / "feature_projection.layer_norm")
        projection, head = model / "feature_projection.projection", self.tensors / "lm_head"
        x = self.exact_linear(x, projection["weight"], projection["bias"])
        x = self.encoder(x, model / "encoder")
        graph.output(self.exact_linear(x, head["weight"], head["bias"]), "logits")
        return graph

    def feature_layer(self, x: str, layer: Tensors, stride: int) -> str:
        graph, weight = self.graph, layer["conv.weight"]
        outputs, inputs, width = weight.shape
        matrix = weight.transpose(0, 2, 1).reshape(outputs, -1)
        bias = layer["conv.bias"] if "conv.bias" in layer else np.zeros(outputs, np.float32)
        by_group = self.config.get("feat_extract_norm", "group") == "group"
        rows = self.patches(x, width, stride)
        if inputs > 1:
            x = self.linear(rows, matrix, bias)
        elif by_group:
            x = self.normalised_product(rows, matrix.T, layer)
        else:
            x = self.exact_linear(rows, matrix, bias)
        return graph.op(
            "Gelu", x if by_group else self.norm(x, layer / "layer_norm", _NORM_EPSILON)
        )

    def patches(self, x: str, width: int, stride: int) -> str:
        """Lay each window of a convolution's input out as one row."""
        graph = self.graph
        length = graph.op("Gather", graph.op("Shape", x), np.array(1))
        stop = graph.op("Sub", length, np.array(width - 1))
        starts = graph.op("Unsqueeze", graph.op("Range", np.array(0), stop, np.array(stride)), [1])
        windows = graph.op("Gather", x, graph.op("Add", starts, list(range(width))), axis=1)
        return graph.op("Reshape", windows, [0, 0, -1])

    def normalised_product(self, rows: str, matrix: Array, layer: Tensors) -> str:
        """Multiply, and normalise each channel over time.

        The output is 50 times the size of the rows, so its variance is taken from their covariance.
        """
        graph = self.graph
        rows = graph.op("Sub", rows, graph.op("ReduceMean", rows, [1]))
        length = graph.op("Cast", graph.op("Shape", rows, start=1, end=2), to=1)
        products = graph.op("MatMul", graph.op("Transpose", rows, perm=[0, 2, 1]), rows)
        spread = graph.op("MatMul", graph.op("Div", products, length), matrix)
        variance = graph.op("Relu", graph.op("ReduceSum", graph.op("Mul", spread, matrix), [1]))
        deviation = graph.op("Sqrt", graph.op("Add", variance, _NORM_EPSILON))
        scaled = graph.op("Div", matrix * layer["layer_norm.weight"], deviation)
        return graph.op("Add", graph.op("MatMul", rows, scaled), layer["layer_norm.bias"])

    def encoder(self, x: str, encoder: Tensors) -> str:
        graph, norm = self.graph, self.norm
        norms_first = self.config.get("do_stable_layer_norm", False)
        x = graph.op("Add", x, self.positions(x, encoder / "pos_conv_embed.conv"))
        x = x if norms_first else norm(x, encoder / "layer_norm")
        for index in range(self.config["num_hidden_layers"]):
            layer = encoder / "layers" / index
            for block, name in ((self.attention, "layer_norm"), (self.mlp, "final_layer_norm")):
                if norms_first:
                    x = graph.op("Add", x, block(norm(x, layer / name), layer))
                else:
                    x = norm(graph.op("Add", x, block(x, layer)), layer / name)
        return norm(x, encoder / "layer_norm") if norms_first else x

    def positions(self, x: str, conv: Tensors) -> str:
        graph = self.graph
        names = "parametrizations.weight.original0", "parametrizations.weight.original1"
        length, direction = (
            conv[n] for n in (names if names[0] in conv else ("weight_g", "weight_v"))
        )
        weight = direction * length / np.sqrt(np.square(direction).sum((0, 1), keepdims=True))
        width, groups = weight.shape[2], self.config["num_conv_pos_embedding_groups"]
        x = graph.op("Transpose", x, perm=[0, 2, 1])
        pads = [width // 2, (width - 1) // 2]
        x = graph.ops(1, "Conv", x, weight, conv["bias"], pads=pads, group=groups)[0]
        return graph.op("Gelu", graph.op("Transpose", x, perm=[0, 2, 1]))

    def attention(self, x: str, layer: Tensors) -> str:
        graph, tensors, heads = self.graph, layer / "attention", self.config["num_attention_heads"]
        weight, bias = (
            np.concatenate([tensors[f"{name}_proj.{kind}"] for name in "qkv"])
            for kind in ("weight", "bias")
        )
        q, k, v = graph.ops(3, "Split", self.linear(x, weight, bias), axis=2, num_outputs=3)
        x = graph.op("com.microsoft.MultiHeadAttention", q, k, v, num_heads=heads)
        return self.linear(x, tensors["out_proj.weight"], tensors["out_proj.bias"])

    def mlp(self, x: str, layer: Tensors) -> str:
        first, second = (
            layer / f"feed_forward.{name}_dense" for name in ("intermediate", "output")
        )
        x = self.graph.op("Gelu", self.linear(x, first["weight"], first["bias"]))
        return self.linear(x, second["weight"], second["bias"])

    def norm(self, x: str, tensors: Tensors, epsilon: float | None = None) -> str:
        epsilon = epsilon or self.config.get("layer_norm_eps", _NORM_EPSILON)
        weights = tensors["weight"], tensors["bias"]
        return self.graph.op("LayerNormalization", x, *weights, axis=-1, epsilon=epsilon)

    def exact_linear(self, x: str, weight: Array, bias: Array) -> str:
        return self.add(self.graph.op("MatMul", x, weight.T), bias)

    def linear(self, x: str, weight: Array, bias: Array) -> str:
        """Multiply by a matrix. In int8 each row has its own scale, to keep quiet sounds."""
        graph = self.graph
        if self.is_exact:
            return self.exact_linear(x, weight, bias)
        scales = np.maximum(np.abs(weight).max(axis=1) / self.levels, _TINY)
        levels = np.rint(weight.T / scales).astype(np.int8)
        lowest = graph.op("Neg", graph.op("ReduceMin", x, [2]))
        steps = graph.op(
            "Div", graph.op("Max", graph.op("ReduceMax", x, [2]), lowest, _TINY), 127.0
        )
        by_row, zero = graph.op("Reshape", steps, [-1]), np.array(128, np.uint8)
        zeros = graph.op("Expand", zero, graph.op("Shape", by_row))
        x = graph.op("QuantizeLinear", x, by_row, zeros, axis=1)
        x = graph.op("com.microsoft.MatMulIntegerToFloat", x, levels, 1.0, scales, zero)
        return self.add(graph.op("Mul", x, steps), bias)

    def add(self, x: str, bias: Array) -> str:
        return self.graph.op("Add", x, bias) if bias.any() else x
