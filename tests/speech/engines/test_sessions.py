import os
import subprocess
import sys

import numpy as np
import onnx
import psutil
import pytest

from speechqueue.speech.engines.graph_writer import GraphWriter
from speechqueue.speech.engines.sessions import Session, optimise
from speechqueue.speech.errors import EngineRunError


def test_the_runtime_keeps_no_telemetry(tiny_model, tmp_path):
    script = f"from {Session.__module__} import Session; Session({str(tiny_model)!r}, 1)"
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    subprocess.run([sys.executable, "-c", script], env=home, check=True)
    assert not list(tmp_path.iterdir())


def test_a_failed_run_is_an_error_of_ours(tiny_model):
    with pytest.raises(EngineRunError, match="ONNX Runtime failed"):
        Session(tiny_model, 1).run([[0.5], [1], [1.0]])


def test_an_optimised_graphs_weights_are_mapped_and_so_shared_between_slots(tmp_path):
    matrix = np.random.default_rng(0).standard_normal((256, 256), np.float32)
    writer = GraphWriter(15)
    writer.output(writer.op("MatMul", writer.input("rows"), matrix), "product")
    onnx.save(writer.model(), tmp_path / "plain.onnx")
    optimise(tmp_path / "plain.onnx", tmp_path / "ready.onnx")

    session = Session(tmp_path / "ready.onnx", 1, optimised=True)

    assert np.array_equal(session.run([np.eye(256, dtype=np.float32)])[0], matrix)
    [mapped] = (m for m in psutil.Process().memory_maps() if m.path.startswith(str(tmp_path)))
    assert mapped.rss >= matrix.nbytes
    assert mapped.anonymous == 0


def test_a_long_run_reports_progress_and_ends_when_its_caller_is_stopped(tmp_path):
    endless = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]> endless (float[1] x) => (float[1] y)
        <int64 rounds = {9000000000000}, bool go = {1}> {
            y = Loop(rounds, go, x) <body = round (int64 n, bool on, float[1] a)
                => (bool still, float[1] b) { still = Identity(on) b = Sin(a) }>
        }""")
    onnx.save(endless, tmp_path / "endless.onnx")

    def stop():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Session(tmp_path / "endless.onnx", 1, on_progress=stop).run([np.ones(1, np.float32)])
