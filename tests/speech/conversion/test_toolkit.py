"""Rockchip's real compiler and simulator."""

import re
import sys

import numpy as np
import onnx
import pytest

from speechqueue.speech.conversion.environment import PYTHON_VARIABLE
from speechqueue.speech.conversion.toolkit import compile_graph
from speechqueue.speech.engines.rknn_file import read_header
from speechqueue.speech.errors import EngineCheckError, ModelError
from support.npu import make_graph, real_conversion


def test_a_real_voice_has_every_op_on_the_npu_and_no_overflow(tmp_path_factory):
    _, report = real_conversion(tmp_path_factory)

    assert report["codes_length"] == 64
    assert report["graph_snr_db"] >= 90
    assert 54 <= report["simulator_snr_db"] < 90  # It is fp16.
    assert report["warnings"] == []
    assert report["placement"]["cpu_ops"] == {}
    assert report["placement"]["npu_ops"] > 100
    assert report["placement"]["regtask_lines"] == 0


def test_a_foreign_graph_is_placed_simulated_and_read_back(tmp_path):
    """As in audio.cpp's engines, it has no label, takes integers, and leaves a Sin to the CPU."""
    shape = "float[1,8,1,64]"
    graph = make_graph(
        f"{shape} z, float[1,1,1,64] y_mask, int64[4] codes",
        f"{shape} audio, float[4,8] rows",
        "masked = Mul(z, y_mask) audio = Sin(masked) rows = Gather(table, codes)",
        table=np.arange(64.0).reshape(8, 8),
    )
    onnx.save(graph, tmp_path / "a.onnx")
    z = np.random.default_rng(0).standard_normal((1, 8, 1, 64), np.float32)
    inputs = [z, np.ones_like(z[:, :1]), np.array([7, 0, 1, 1])]

    with compile_graph(tmp_path / "a.onnx", tmp_path / "a.rknn", "rk3588", None) as simulator:
        audio, rows = simulator.run(inputs)
        [log] = [path.read_text() for path in tmp_path.glob(".compiling-*/log")]
        simulator.close()
        with pytest.raises(ModelError, match="simulator failed: it was ended by SIGKILL"):
            simulator.run(inputs)

    np.testing.assert_allclose(audio, np.sin(z), atol=0.01)
    assert rows[:, 0].tolist() == [56, 0, 8, 8]
    assert simulator.placement.cpu_ops["Sin"] == 1
    header = read_header(tmp_path / "a.rknn")
    assert [(tensor.name, tensor.dtype) for tensor in header.signature.inputs] == [
        ("z", "float16"),
        ("y_mask", "float16"),
        ("codes", "int64"),
    ]
    assert (header.decoder_digest, header.may_overflow) == (None, False)
    logged_kib = float(re.findall(r"Total Internal Memory Size: ([\d.]+)KB", log)[-1])
    assert header.scratch_bytes / 1024 == pytest.approx(logged_kib, abs=0.1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.onnx", "a.rknn"]


def test_one_register_overflow_leaves_no_engine(tmp_path):
    body = "wide = Tanh(x) y = Slice(wide, start, stop, axis)"
    bounds = {"start": [16376], "stop": [16384], "axis": [3]}
    graph = make_graph("float[1,8,1,16384] x", "float[1,8,1,8] y", body, **bounds)
    onnx.save(graph, tmp_path / "a.onnx")

    with (
        pytest.raises(EngineCheckError, match="logged 1 REGTASK line: "),
        compile_graph(tmp_path / "a.onnx", tmp_path / "a.rknn", "rk3588", "digest"),
    ):
        pass

    assert [path.name for path in tmp_path.iterdir()] == ["a.onnx"]


def test_the_compilers_own_complaint_is_passed_on(tmp_path):
    onnx.save(
        make_graph("float[frames,8] x", "float[frames,8] y", "y = Relu(x)"), tmp_path / "a.onnx"
    )
    with (
        pytest.raises(ModelError, match=r"the RKNN compiler failed: .*'frames'"),
        compile_graph(tmp_path / "a.onnx", tmp_path / "a.rknn", "rk3588", None),
    ):
        pass


def test_a_python_without_the_toolkit_says_what_it_lacks(tmp_path, monkeypatch):
    monkeypatch.setenv(PYTHON_VARIABLE, sys.executable)
    with (
        pytest.raises(ModelError, match=r"compiler failed: .*rknn-toolkit2 is not installed"),
        compile_graph(tmp_path / "a.onnx", tmp_path / "a.rknn", "rk3588", None),
    ):
        pass
