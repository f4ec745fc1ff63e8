"""The talker and the code predictor as ONNX graphs. Both are Qwen3 transformers.

In: `embeddings` [rows, steps, width], the number of the `head` to use, each row's `last_position`,
the `longest` row's length, rotary `cos` and `sin`, and a `past_N` for each layer's keys and values.
Out: the last step's `hidden` state and `logits`, and each `present_N`, in `past_N`'s own memory.
"""

from pathlib import Path

import numpy as np

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.engines.graph_writer import GraphWriter
from speechqueue.speech.families.qwen3.checkpoint import Checkpoint
from speechqueue.speech.families.qwen3.config import TransformerConfig
from speechqueue.speech.families.qwen3.transformer import BLOCK_SIZE, CACHE_TYPES, exact_layers
from speechqueue.speech.files.tensors import Tensors


def write_transformers(source: str, precision: str, folder: str) -> None:
    """Write `talker.onnx` and `predictor.onnx`."""
    checkpoint = Checkpoint(source)
    config, tensors = checkpoint.config.talker_config, checkpoint.model / "talker"
    width = config.hidden_size

    talker = _TransformerWriter(Path(folder, "talker.onnx"), config, precision)
    talker.write(tensors, width, ["codec_head"])
    predictor = _TransformerWriter(
        Path(folder, "predictor.onnx"), config.code_predictor_config, precision
    )
    heads = [f"lm_head.{index}" for index in range(config.num_code_groups - 1)]
    predictor.write(tensors / "code_predictor", width, heads)


class _TransformerWriter:
    def __init__(self, path: Path, config: TransformerConfig, precision: str) -> None:
        self.path, self.graph = path, GraphWriter(23, path.with_suffix(".weights"))
        self.config = config
        self.precision = precision
        self.cache_type = CACHE_TYPES[precision]
        self.exact = True

    def write(self, tensors: Tensors, input_width: int, heads: list[str]) -> None:
        graph, config = self.graph, self.config
        x = graph.input("embeddings", ["rows", "steps", input_width])
        graph.input("head", [1], "int64")
        graph.input("last_position", ["rows"], "int32")
        graph.input("longest", [1], "int32")
        for name in ("cos", "sin"):
            graph.input(name, ["positions", config.head_dim // 2], self.cache_type)

        if input_width != config.hidden_size:  # The 1.7B's talker is wider than its predictor.
            projection = tensors / "small_to_mtp_projection"
            weight = projection.shaped("weight", config.hidden_size, input_width)
            x = graph.op("Add", self.linear(x, weight), projection["bias"])
        for index in range(config.num_hidden_layers):
            layer = tensors / "model.layers" / index
            self.exact = index < exact_layers(config, self.precision)
            attended = self.attention(self.norm(x, layer / "input_layernorm"), layer, index)
            x = graph.op("Add", x, attended)
            x = graph.op(
                "Add", x, self.mlp(self.norm(x, layer / "post_attention_layernorm"), layer)
            )

        hidden = self.norm(graph.op("Gather", x, np.array(-1), axis=1), tensors / "model.norm")
        logits = self.head(hidden, [tensors / name for name in heads], 0)
        graph.output(logits, "logits", ["rows", config.vocab_size])
        graph.output(graph.op("Identity", hidden), "hidden", ["rows", config.hidden_size])
        self.path.write_bytes(graph.model().SerializeToString())

    def attention(self, x: str, layer: Tensors, index: int) -> str:
        graph, config, tensors = self.graph, self.config, layer / "self_attn"
        heads, kv_heads = config.num_attention_heads, config.num_key_value_heads
        counts = {"q": heads, "k": kv_heads, "v": kv_heads}
        weights = [
            tensors.shaped(f"{name}_proj.weight", count * config.head_dim, config.hidden_size)
            for name, count in counts.items()
        ]
        joined = self.linear(x, np.concatenate(weights))
        joined = graph.op("Reshape", joined, [0, 0, -1, config.head_dim])
        q, k, v = graph.ops(3, "Split", joined, list(counts.values()), axis=2)
        q, k = self.norm(q, tensors / "q_norm"), self.norm(k, tensors / "k_norm")
        joined = graph.op("Reshape", graph.op("Concat", q, k, v, axis=2), [0, 0, -1])

        numbers, shape = (
            (2 * index, 2 * index + 1),
            ("rows", kv_heads, "positions", config.head_dim),
        )
        attended, *present = graph.ops(
            3,
            "com.microsoft.GroupQueryAttention",
            graph.op("CastLike", joined, "cos"),
            "",
            "",
            *(graph.input(f"past_{number}", shape, self.cache_type) for number in numbers),
            *("last_position", "longest", "cos", "sin"),
            num_heads=heads,
            kv_num_heads=kv_heads,
            do_rotary=1,
        )
        for number, value in zip(numbers, present, strict=True):
            graph.output(value, f"present_{number}", shape, self.cache_type)
        return self.linear(graph.op("CastLike", attended, "embeddings"), tensors["o_proj.weight"])

    def mlp(self, x: str, layer: Tensors) -> str:
        graph, tensors = self.graph, layer / "mlp"
        weight = np.concatenate([tensors["gate_proj.weight"], tensors["up_proj.weight"]])
        gate, up = graph.ops(2, "Split", self.linear(x, weight), axis=-1, num_outputs=2)
        gate = graph.op("Mul", gate, graph.op("Sigmoid", gate))
        return self.linear(graph.op("Mul", gate, up), tensors["down_proj.weight"])

    def head(self, hidden: str, heads: list[Tensors], first: int) -> str:
        """The logits of the head that the input names. `heads` start at the number `first`."""
        if len(heads) == 1:
            shape = self.config.vocab_size, self.config.hidden_size
            return self.linear(hidden, heads[0].shaped("weight", *shape))
        half = len(heads) // 2
        return self.graph.choose(
            self.graph.op("Less", "head", [first + half]),
            lambda: self.head(hidden, heads[:half], first),
            lambda: self.head(hidden, heads[half:], first + half),
        )

    def norm(self, x: str, tensors: Tensors) -> str:
        epsilon = self.config.rms_norm_eps
        return self.graph.op("RMSNormalization", x, tensors["weight"], axis=-1, epsilon=epsilon)

    def linear(self, x: str, weight: Array) -> str:
        if self.exact:
            return self.graph.op("MatMul", x, weight.T)
        # Weights and inputs are scaled a block at a time, so one outlier coarsens only its own
        # block, and no row of a bundle changes another's result.
        outputs, inputs = weight.shape
        blocks = weight.reshape(outputs, -1, BLOCK_SIZE)
        scales = np.maximum(np.abs(blocks).max(axis=-1) / 127, np.finfo(np.float32).tiny)
        levels = (np.rint(blocks / scales[..., None]) + 128).astype(np.uint8)
        return self.graph.op(
            "com.microsoft.MatMulNBits",
            *(x, levels, scales),
            K=inputs,
            N=outputs,
            bits=8,
            block_size=BLOCK_SIZE,
            accuracy_level=4,
        )
