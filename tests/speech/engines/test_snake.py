"""Snake's polynomial, on arguments far larger than a random checkpoint's."""

import numpy as np
import onnx
import pytest

from speechqueue.speech.conversion.toolkit import compile_graph
from speechqueue.speech.engines.graph_writer import GraphWriter
from speechqueue.speech.engines.sessions import Session
from speechqueue.speech.engines.snake import polynomial_snake
from support.qwen import snr_db

SHAPE = 1, 8, 2, 2048
ALPHA = np.geomspace(0.25, 8, 8, dtype=np.float32).reshape(1, -1, 1, 1)
BETA = ALPHA[:, ::-1] * np.float32([1, 1, 1, -1, 1, 1, 1, 1]).reshape(ALPHA.shape)
"""A few of Kokoro's are negative."""


def write_snake(path, cast_rounds=False):
    graph = GraphWriter(17)
    graph.output(polynomial_snake(graph, graph.input("x", SHAPE), ALPHA, BETA), "y", SHAPE)
    if cast_rounds:
        cast = next(node for node in graph.nodes if node.op_type == "Cast")
        cast.op_type = "Round"
        cast.ClearField("attribute")
    onnx.save(graph.model(), path)
    return path


def signal_and_wave(largest_argument):
    arguments = np.random.default_rng(0).uniform(-largest_argument, largest_argument, SHAPE)
    x = (arguments / ALPHA).astype(np.float32)
    return x, np.sin(x.astype(np.float64) * ALPHA) ** 2 / BETA


@pytest.mark.parametrize("cast_rounds", [False, True], ids=["truncating", "rounding"])
@pytest.mark.parametrize("largest_argument", [0.1, 4, 120, 1000])
def test_qwen_snake_is_exact_however_the_cast_works(tmp_path, cast_rounds, largest_argument):
    x, wave = signal_and_wave(largest_argument)

    [y] = Session(write_snake(tmp_path / "snake.onnx", cast_rounds), 1).run([x])

    assert snr_db(wave, y - x) >= 80
    assert snr_db(x + wave, y) >= 120


def test_qwen_snake_stays_on_the_npu_and_precise_in_fp16(tmp_path):
    graph = write_snake(tmp_path / "snake.onnx")

    with compile_graph(graph, tmp_path / "snake.rknn", "rk3588", None) as simulator:
        for x, wave in map(signal_and_wave, (0.1, 4, 120, 1000)):
            assert snr_db(x + wave, simulator.run([x])[0]) >= 60

    assert simulator.placement.cpu_ops == {}
