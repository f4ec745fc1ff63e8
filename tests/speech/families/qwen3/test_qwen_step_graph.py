"""The speech decoder's step graph, and the three decode functions over it."""

import functools
import math

import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechqueue.speech.conversion.lint import lint
from speechqueue.speech.decoding.functions import Stateful, Window, decode
from speechqueue.speech.decoding.steps import graph_step
from speechqueue.speech.engines.sessions import Session
from speechqueue.speech.families.qwen3.layout import Qwen3Layout, cache_shapes
from speechqueue.speech.memory.parts import LoadOptions
from support import qwen
from support.qwen import snr_db

REAL_SIZES = {
    "num_hidden_layers": 8,
    "num_attention_heads": 16,
    "head_dim": 64,
    "codebook_dim": 512,
    "latent_dim": 1024,
    "decoder_dim": 1536,
}
MAIN_AND_FIRST_SIZES = [(1, None), (16, 1), (37, 5), (64, 16)]


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    @functools.cache
    def write(size):
        path = tmp_path_factory.mktemp("graphs") / f"b{size}.onnx"
        qwen.weights().write_step_graph(size, path)
        return path

    return write


@pytest.fixture(scope="module")
def step(graph):
    """The step with that B, or the built-in one."""

    @functools.cache
    def load(size=None):
        if size is None:
            return qwen.weights().decoder().load(LoadOptions())
        return graph_step(Session(graph(size), 1), qwen.weights().layout, size)

    return load


def test_qwen_the_real_sizes_give_audio_cpps_signature():
    config = qwen.weights().layout.config.model_copy(update=REAL_SIZES)
    signature = Qwen3Layout(config, "").signature(64)

    assert [(t.name, t.shape, t.dtype) for t in signature.inputs + signature.outputs] == [
        ("audio_codes", (1, 16, 64), "int64"),
        ("freqs_in", (64, 32), "float32"),
        ("cache_valid", (1,), "float32"),
        ("cache_in", (1_303_424,), "float32"),
        ("audio_values", (64 * 1920,), "float32"),
        ("cache_out", (1_303_424,), "float32"),
    ]
    assert [math.prod(shape) for shape in cache_shapes(config)[:2]] == [512 * 2, 16 * 71 * 64]


def test_qwen_the_graph_declares_that_signature(graph):
    model, signature = onnx.load(graph(16)), qwen.weights().layout.signature(16)
    onnx.checker.check_model(model, full_check=True)

    assert [
        (value.name, tuple(axis.dim_value for axis in value.type.tensor_type.shape.dim))
        for value in (*model.graph.input, *model.graph.output)
    ] == [(tensor.name, tensor.shape) for tensor in signature.inputs + signature.outputs]


def test_qwen_the_graph_has_no_pattern_that_fails_on_boards(graph):
    assert lint(onnx.load(graph(16))) == []


def test_qwen_angles_are_reduced_and_the_cache_count_stops_at_its_slots():
    frames, _ = qwen.weights().sample_frames(4)

    _, _, early = qwen.weights().layout.inputs(frames, 16, 16, None)
    _, angles, late = qwen.weights().layout.inputs(frames, 16, 1000, None)

    assert (early.tolist(), late.tolist()) == ([16], [71])
    assert angles.min() >= 0 and angles.max() <= 2 * math.pi
    assert angles[0, 0] == pytest.approx(1000 % (2 * math.pi))


def test_qwen_engines_16_and_64_give_the_official_audio(step):
    official = qwen.official()["tiny-russian-transcript"]
    stateful = Stateful(qwen.weights().layout, step(64), step(16))

    audio = decode(stateful, official["codes"].T, official["reference_codes"].T)

    assert snr_db(official["audio"], audio) >= 90


@settings(derandomize=True, max_examples=12, deadline=None)
@given(st.integers(0, 90), st.integers(1, 90), st.sampled_from(MAIN_AND_FIRST_SIZES))
def test_qwen_stateful_equals_offline_for_any_length_and_group(step, prefix, count, sizes):
    layout, (frames, _) = qwen.weights().layout, qwen.weights().sample_frames(prefix + count)
    main, first = sizes

    audio = decode(
        Stateful(layout, step(main), first and step(first)), frames[prefix:], frames[:prefix]
    )

    assert snr_db(decode(Stateful(layout, step()), frames)[prefix * 1920 :], audio) >= 90


def test_qwen_window_on_an_engine_is_cpu_streaming_and_is_not_offline(step):
    layout, (frames, _) = qwen.weights().layout, qwen.weights().sample_frames(110)
    heard = frames[40:], frames[:40]

    audio = decode(Window(layout, step(64), 12), *heard)

    assert snr_db(decode(Window(layout, step(), 12), *heard), audio) >= 90
    assert snr_db(decode(Stateful(layout, step()), *heard), audio) < 60
