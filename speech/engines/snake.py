"""The Snake activation, x + sin(alpha x)^2 / beta, in a form for each processor."""

import numpy as np
from onnx import TensorProto

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.engines.graph_writer import GraphWriter

_SINE_COEFFICIENTS = (0.2193157, 1.1123958, 3.1418489, 3.141586)
"""Of u^4 down to u, where u = t - t^2. They give sin(pi t) within 1e-7, for t from 0 to 1."""


def snake(graph: GraphWriter, x: str, alpha: Array, beta: Array) -> str:
    """Write it with `Sin`, which is quickest on a CPU and which the NPU lacks."""
    op = graph.op
    wave = op("Sin", op("Mul", x, alpha))
    return op("Add", x, op("Mul", op("Mul", wave, wave), 1 / beta))


def polynomial_snake(graph: GraphWriter, x: str, alpha: Array, beta: Array) -> str:
    """Write it with ops that the NPU has: drop whole periods, and take a polynomial of the rest.

    `Round` and `Floor` would run on the CPU, so a cast finds the whole periods. It rounds on the
    NPU and truncates elsewhere, so the polynomial covers a full period, and suits either.
    """
    op = graph.op
    periods = op("Mul", x, alpha / np.pi)
    whole = op("Cast", op("Cast", periods, to=TensorProto.INT16), to=TensorProto.FLOAT)
    t = op("Abs", op("Sub", periods, whole))
    u = op("Sub", t, op("Mul", t, t))
    highest, *others = (coefficient / np.sqrt(abs(beta)) for coefficient in _SINE_COEFFICIENTS)
    wave = op("Mul", u, highest)
    for coefficient in others:
        wave = op("Mul", op("Add", wave, coefficient), u)
    signed = op("Mul", wave, np.sign(beta)) if (beta < 0).any() else wave
    return op("Add", x, op("Mul", wave, signed))
