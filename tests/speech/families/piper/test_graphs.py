import numpy as np
import onnxruntime
import pytest

from speechqueue.speech.families.piper.config import locate
from speechqueue.speech.families.piper.graphs.cut import find_cut
from speechqueue.speech.families.piper.graphs.decoder import decoder_stages
from speechqueue.speech.families.piper.graphs.flow import flow_stage
from speechqueue.speech.families.piper.graphs.layers import read_decoder
from speechqueue.speech.families.piper.graphs.source import ExportedGraph, attributes
from support.speech import snr_db

CHANNELS = 192


@pytest.fixture(scope="module")
def cut():
    return find_cut(ExportedGraph(locate("en_US-ljspeech-medium", ".onnx")))


def run(models, frames):
    rows = np.random.default_rng(0).standard_normal((frames, CHANNELS), np.float32)
    for model in models:
        [rows] = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"rows": rows})
    return rows


@pytest.mark.parametrize("frames", [1, 23])
def test_the_flow_equals_the_export_and_makes_no_idle_tensors(cut, frames):
    flow, untouched = flow_stage(cut), cut.untouched_stage(cut.flow_nodes(), cut.prior, CHANNELS)

    assert snr_db(run([untouched], frames), run([flow], frames)) >= 100
    assert "ConstantOfShape" not in {node.op_type for node in flow.graph.node}


@pytest.mark.parametrize("blocked", [True, False], ids=["x86-64", "aarch64"])
def test_each_cpu_gets_a_lossless_decoder_and_only_x86_the_helpers_of_its_layout(cut, blocked):
    stages = [model for model, _ in decoder_stages(read_decoder(cut), CHANNELS, blocked)]
    untouched = cut.untouched_stage(cut.decoder_nodes(), cut.latent, 1)

    assert snr_db(run([untouched], 7), run(stages, 7)) >= 100
    nodes = [node for stage in stages for node in stage.graph.node]
    assert any(attributes(node).get("group", 1) > 1 for node in nodes) == blocked
