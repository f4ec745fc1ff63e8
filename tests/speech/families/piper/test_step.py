"""The step graph at sizes that fold its signals into rows."""

import numpy as np

from speechqueue.speech.decoding.steps import graph_step
from speechqueue.speech.engines.sessions import Session
from speechqueue.speech.families.piper.graphs.cut import find_cut
from speechqueue.speech.families.piper.graphs.layers import read_decoder
from speechqueue.speech.families.piper.graphs.source import ExportedGraph
from speechqueue.speech.families.piper.graphs.step import step_graph
from support.npu import REAL_VOICE
from support.piper_whole import whole_decoder
from support.speech import route, snr_db


def chained_snr_db(voice, sizes, path):
    """Run one step of each size in turn, on the last one's cache, against a whole decode."""
    weights = route(voice).weights
    layout, exported = weights.layout, weights.files[0].path
    layers = read_decoder(find_cut(ExportedGraph(exported)))
    frames, speaker = weights.sample_frames(sum(sizes))
    state, pieces = None, []
    for group in np.split(frames, np.cumsum(sizes)[:-1]):
        path.write_bytes(step_graph(layers, layout, len(group)).SerializeToString())
        step = graph_step(Session(path, 1), layout, len(group))
        audio, state = step.run(group, state, speaker, False)
        pieces.append(audio)
    expected = whole_decoder(exported)(frames, speaker)[: -layout.delay_samples]
    return snr_db(expected, np.concatenate(pieces))


def test_a_real_voices_steps_equal_a_whole_decode(tmp_path):
    sizes = [37, 1, 127, 32, 16, 75, 128, 2]
    assert chained_snr_db(REAL_VOICE, sizes, tmp_path / "step.onnx") >= 100


def test_steps_of_any_size_equal_a_whole_decode_with_a_speaker(choir_model, tmp_path):
    sizes = np.random.default_rng(0).integers(1, 1025, 24)
    assert chained_snr_db(choir_model, sizes, tmp_path / "step.onnx") >= 100


def test_an_odd_size_compiles_clean_with_every_op_on_the_npu(cli):
    report = cli.json("convert", REAL_VOICE, "--codes-length", 37)

    assert (report["placement"]["regtask_lines"], report["placement"]["cpu_ops"]) == (0, {})
    assert report["simulator_snr_db"] >= 54
