"""The graphs that aarch64 gets, beside the voice's own, without the kernels that it lacks.

ONNX Runtime for aarch64 has no blocked layout, and computes a convolution as a matrix product. With
that layout turned off it does the same here. That is only a guide to a board's gain.
"""

from functools import partial
from statistics import median
from time import perf_counter
from types import SimpleNamespace

import numpy as np
import onnxruntime
from beside_peers import VOICES

from speechqueue.speech.families.piper.config import locate
from speechqueue.speech.families.piper.graphs.cut import find_cut
from speechqueue.speech.families.piper.graphs.decoder import decoder_stages
from speechqueue.speech.families.piper.graphs.flow import flow_stage
from speechqueue.speech.families.piper.graphs.layers import read_decoder
from speechqueue.speech.families.piper.graphs.source import ExportedGraph
from speechqueue.speech.families.piper.stages import Extent, Stage

_FRAMES, _CHANNELS = 256, 192
_WHOLE = Extent(reach=0, rate=256, chunk=_FRAMES)


def run(folder, sentences, paragraphs, rounds):
    for voice in VOICES:
        cut = find_cut(ExportedGraph(locate(voice, ".onnx")))
        stages = decoder_stages(read_decoder(cut), _CHANNELS, blocked=False)
        rewritten = [_load(flow_stage(cut)), *(_load(*stage) for stage in stages)]
        untouched = [
            _load(cut.untouched_stage(cut.flow_nodes(), cut.prior, _CHANNELS)),
            _load(cut.untouched_stage(cut.decoder_nodes(), cut.latent, 1)),
        ]
        ratio = median(_time(untouched) / _time(rewritten) for _ in range(3 * rounds))
        print(f"{voice}: aarch64's flow and decoder run {ratio:.2f} times as fast as the voice's")


def _load(model, extent=_WHOLE):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, disabled_optimizers=["NchwcTransformer"]
    )
    return Stage(SimpleNamespace(run_named=partial(session.run, None)), extent, lambda: None)


def _time(stages):
    rows = np.random.default_rng(0).standard_normal((_FRAMES, _CHANNELS), np.float32)
    started = perf_counter()
    for stage in stages:
        rows = stage.run(rows, 0, len(rows), None)
    return perf_counter() - started
