"""A tiny Piper voice with random weights, in the form that Piper's exporter gives a real one."""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SAMPLE_RATE = 22050
SAMPLES_PER_FRAME = 64
_SYMBOLS = [
    *"_^$",
    *(chr(code) for code in range(0x20, 0x500) if chr(code) not in "_^$"),
    *"–—‘’“”…ᵻ",
]


def make_tiny_voice(
    folder,
    speakers=1,
    *,
    name="tiny",
    seed=0,
    espeak=False,
    activation="Tanh",
    upsample=True,
    channels=8,
    rounding="Ceil",
    gate="Sigmoid",
):
    """Write `<name>.onnx` and its config, and return the former's path.

    A character lasts about 260 samples. Another `seed` makes another voice. Without `espeak`, the
    text's characters are its phonemes. A last `activation` that real voices do not use keeps the
    decoder off the kernels, as another `gate` does the flow. A decoder that does not `upsample`
    defeats the cut, as does another `rounding` of the durations.
    """
    path = Path(folder, f"{name}.onnx")
    path.parent.mkdir(parents=True, exist_ok=True)
    graph = _Graph(seed, speakers, channels)
    audio = graph.decoder(graph.flow(graph.prior(rounding), gate), activation, upsample)
    onnx.save(graph.model(audio), path)
    config = {
        "audio": {"sample_rate": SAMPLE_RATE},
        "espeak": {"voice": "en-us"},
        "language": {"code": "en_US"},
        "inference": {"noise_scale": 0.667, "length_scale": 1, "noise_w": 0.8},
        "phoneme_type": "espeak" if espeak else "text",
        "phoneme_id_map": {symbol: [number] for number, symbol in enumerate(_SYMBOLS)},
        "num_symbols": len(_SYMBOLS),
        "num_speakers": speakers,
        "speaker_id_map": {f"speaker{n}": n for n in range(speakers)} if speakers > 1 else {},
    }
    path.with_suffix(".onnx.json").write_text(json.dumps(config))
    return path


def edit_config(model, **fields):
    """Set fields in a voice's config, and return the voice's path."""
    path = model.with_suffix(".onnx.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))
    return model


class _Graph:
    def __init__(self, seed, speakers, width):
        self.width = width
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants = [], []
        self.speaker = None
        if speakers > 1:
            table = self.weights(speakers, self.width)
            self.speaker = self.op("Unsqueeze", self.op("Gather", table, "sid"), [-1])

    def prior(self, rounding):
        op = self.op
        noise_scale, length_scale, noise_w = (op("Gather", "scales", n) for n in range(3))
        embedded = op("Gather", self.weights(len(_SYMBOLS), self.width), "input")
        hidden = op("Transpose", embedded, perm=[0, 2, 1])
        mean = self.conv(hidden, self.width, self.width, 3)
        log_scale = self.conv(hidden, self.width, self.width, 1, gain=0.2)

        noise = op("Mul", op("RandomNormalLike", op("Slice", hidden, [0], [2], [1])), noise_w)
        swing = self.conv(op("Concat", hidden, noise, axis=1), self.width + 2, 1, 1, gain=0.3)
        lengths = op("Mul", op("Exp", swing), np.float32(1.5))
        durations = op(rounding, op("Mul", lengths, length_scale))

        ends = op("CumSum", durations, 2)
        total = op("ReduceSum", durations, keepdims=0)
        time = op("Unsqueeze", op("Range", np.float32(0), total, np.float32(1)), [0, 2])
        inside = op(
            "And", op("Less", time, ends), op("GreaterOrEqual", time, op("Sub", ends, durations))
        )
        path = op("Cast", inside, to=TensorProto.FLOAT)
        self.mask = op("Transpose", op("ReduceSum", path, [2]), perm=[0, 2, 1])

        def repeated(tensor):
            product = op("MatMul", path, op("Transpose", tensor, perm=[0, 2, 1]))
            return op("Transpose", product, perm=[0, 2, 1])

        mean, log_scale = repeated(mean), repeated(log_scale)
        spread = op("Mul", op("RandomNormalLike", mean), op("Exp", log_scale))
        return op("Add", mean, op("Mul", spread, noise_scale))

    def flow(self, x, gate):
        half = self.width // 2
        for _ in range(2):
            x = self.op("Slice", x, [-1], [-self.width - 1], [1], [-1])
            given, moved = self.halves(x, half)
            shift = self.masked(self.conv(self.gated(given, gate), self.width, half, 1))
            x = self.op("Concat", given, self.masked(self.op("Sub", moved, shift)), axis=1)
        return self.masked(x)

    def gated(self, given, gate):
        op, width = self.op, self.width
        hidden = self.masked(self.conv(given, width // 2, width, 1))
        voices = self.speaker and self.halves(
            self.conv(self.speaker, width, 4 * width, 1), 2 * width
        )

        def layer(x, index, outputs):
            x = self.conv(x, width, 2 * width, 3)
            signal, opening = self.halves(op("Add", x, voices[index]) if voices else x, width)
            return self.conv(op("Mul", op("Tanh", signal), op(gate, opening)), width, outputs, 1)

        residual, term = self.halves(layer(hidden, 0, 2 * width), width)
        hidden = self.masked(op("Add", hidden, residual))
        return self.masked(op("Add", term, layer(hidden, 1, width)))

    def halves(self, x, size):
        return [self.op("Slice", x, [start], [start + size], [1]) for start in (0, size)]

    def masked(self, x):
        return self.op("Mul", x, self.mask)

    def decoder(self, latent, activation, upsample):
        x = self.conditioned(self.conv(latent, self.width, self.width, 7))
        if not upsample:
            x = self.op("Transpose", self.conv(x, self.width, 64, 1, gain=0.1), perm=[0, 2, 1])
            return self.op("Reshape", x, [1, 1, 1, -1])
        x = self.upsample(x, self.width, self.width, 2)
        one, other = (self.residual(x, taps, dilation) for taps, dilation in ((3, 1), (5, 3)))
        x = self.op("Div", self.op("Add", one, other), np.float32(2))
        x = self.upsample(x, self.width, 1, SAMPLES_PER_FRAME // 2, gain=0.15)
        return self.op("Unsqueeze", self.op(activation, x), [1])

    def residual(self, x, taps, dilation):
        active = self.op("LeakyRelu", x, alpha=0.1)
        return self.op("Add", self.conv(active, self.width, self.width, taps, dilation), x)

    def conditioned(self, x):
        if not self.speaker:
            return x
        return self.op("Add", x, self.conv(self.speaker, self.width, self.width, 1))

    def conv(self, x, inputs, outputs, taps, dilation=1, gain=1.0):
        weight = self.weights(outputs, inputs, taps, scale=gain / (inputs * taps) ** 0.5)
        bias, pads = self.weights(outputs, scale=0.1 * gain), [taps // 2 * dilation] * 2
        return self.op(
            "Conv", x, weight, bias, dilations=[dilation], pads=pads, strides=[1], group=1
        )

    def upsample(self, x, inputs, outputs, rate, gain=1.0):
        weight = self.weights(inputs, outputs, 2 * rate, scale=gain / (2 * inputs) ** 0.5)
        x, bias = self.op("LeakyRelu", x, alpha=0.1), self.weights(outputs, scale=0.1 * gain)
        return self.op("ConvTranspose", x, weight, bias, pads=[rate // 2] * 2, strides=[rate])

    def weights(self, *shape, scale=1.0):
        return (scale * self.random.standard_normal(shape)).astype(np.float32)

    def op(self, op_type, *inputs, **fields):
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        name = f"{op_type}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, names, [name], name, **fields))
        return name

    def constant(self, value):
        self.constants.append(numpy_helper.from_array(np.array(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def model(self, audio):
        tensor = helper.make_tensor_value_info
        inputs = [
            tensor("input", TensorProto.INT64, ["batch_size", "phonemes"]),
            tensor("input_lengths", TensorProto.INT64, ["batch_size"]),
            tensor("scales", TensorProto.FLOAT, [3]),
            *([tensor("sid", TensorProto.INT64, ["batch_size"])] if self.speaker else []),
        ]
        outputs = [tensor(audio, TensorProto.FLOAT, ["batch_size", 1, 1, "time"])]
        graph = helper.make_graph(self.nodes, "tiny", inputs, outputs, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 15)], ir_version=8)
