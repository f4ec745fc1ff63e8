"""Writing Kokoro's graphs. It reads the whole export, so each function runs in a child process."""

from pathlib import Path

import onnx
from onnx import TensorProto, helper

from speechqueue.speech.engines import sessions
from speechqueue.speech.errors import ModelError
from speechqueue.speech.families.kokoro.fused import FusedDecoder
from speechqueue.speech.families.kokoro.graphs.export import DECODER, GENERATOR, Export
from speechqueue.speech.families.kokoro.graphs.fused import Packer
from speechqueue.speech.families.kokoro.graphs.masked import write_masked
from speechqueue.speech.families.kokoro.layout import KokoroLayout
from speechqueue.speech.kernels.store import save_network
from speechqueue.speech.kernels.targets import TARGETS

_PROSODY_STYLE = "/encoder/Slice"
_SINES = f"{GENERATOR}m_source/l_sin_gen/"

# Each graph's inputs and outputs. The host does what lies between them.
_CUTS = {
    "text": (
        {"tokens": "input_ids", "style": _PROSODY_STYLE},
        {
            "durations": "/encoder/predictor/ReduceSum",
            "text": "/encoder/text_encoder/Transpose_2",
            "prosody": "/encoder/Transpose",
        },
    ),
    "prosody": (
        {"prosody": "/encoder/MatMul", "style": _PROSODY_STYLE},
        {"pitch": "/encoder/F0_proj/Conv", "energy": "/encoder/N_proj/Conv"},
    ),
    "source": (
        {"pitch": f"{DECODER}Unsqueeze", "phases": f"{_SINES}Mul_4"},
        {"wave": f"{GENERATOR}Squeeze"},
    ),
    "spectra": ({"wave": f"{GENERATOR}Squeeze"}, {"spectra": f"{GENERATOR}Concat_3"}),
    "decoder": (
        {
            "text": "/encoder/MatMul_1",
            "pitch": f"{DECODER}Unsqueeze",
            "energy": f"{DECODER}Unsqueeze_1",
            "source": f"{GENERATOR}Concat_3",
            "style": "/decoder/Slice",
        },
        {"audio": "waveform"},
    ),
}


def write_cuts(source: str, target: str, folder: str) -> None:
    """Cut the export into graphs, and pack its decoder.

    If that does not fit the kernels, the reason is saved in its place.
    """
    export, plain = Export(source), Path(folder, "plain")
    export.weights(f"{GENERATOR}conv_post/Conv")  # It refuses the hub's fp16 and 8-bit exports.
    for name, (inputs, outputs) in _CUTS.items():
        model = export.cut(inputs, outputs)
        if name == "decoder":
            _widen_means(model.graph)
        onnx.save(model, plain, format="protobuf")
        sessions.optimise(plain, Path(folder, f"{name}.onnx"))
    plain.unlink()
    try:
        fused: FusedDecoder | str = Packer(export, TARGETS[target]).decoder()
    except ModelError as error:
        fused = str(error)
    save_network(fused, Path(folder, "fused"))


def _widen_means(graph: onnx.GraphProto) -> None:
    """Have the generator's norms sum in float64, so that it is fit to be a reference.

    ONNX Runtime's float32 sums over a long sentence cost 20 dB more than all other rounding.
    """
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "ReduceMean" and node.name.startswith(GENERATOR):
            (given, *_), [made] = node.input, node.output
            node.input[0], node.output[0] = terms, mean = f"{made}/terms", f"{made}/mean"
            graph.node.insert(
                index + 1, helper.make_node("Cast", [mean], [made], to=TensorProto.FLOAT)
            )
            graph.node.insert(
                index, helper.make_node("Cast", [given], [terms], to=TensorProto.DOUBLE)
            )


def write_engine_graph(source: str, decoder_digest: str, size: int, path: str) -> None:
    model = write_masked(Export(source), KokoroLayout(decoder_digest), size)
    onnx.save(model, path, format="protobuf")
