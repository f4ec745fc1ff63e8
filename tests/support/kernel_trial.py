"""Run convolutions on one target's kernels, in guarded memory, beside a plain numpy reference.

    python kernel_trial.py TARGET

It reads a line of JSON with the arguments of `trial`, and answers with a line. A stray access kills
it, so it has a process of its own, which may be an emulated one.
"""

import ctypes
import json
import math
import mmap
import sys
from dataclasses import replace

import numpy as np

from speechqueue.speech.kernels import runner
from speechqueue.speech.kernels.layers import GATE, Convolution, Norm, leaky
from speechqueue.speech.kernels.rows import padded_channels
from speechqueue.speech.kernels.targets import TARGETS
from speechqueue.speech.memory.parts import LoadOptions

_GUARD = np.uint32(0x7FC0FFEE)
"""A NaN, so that it spoils any result that reads it."""


class GuardedMemory:
    """Each array touches a forbidden page at one end, and has guard bytes on every other side."""

    def __init__(self, at_start):
        self._at_start, self._guards = at_start, []

    def empty(self, *shape, gap=0):
        """`gap` is the floats between one row and the next."""
        size, page = math.prod(shape[:-1]) * (shape[-1] + gap), mmap.PAGESIZE // 4
        whole = np.frombuffer(mmap.mmap(-1, 4 * page * (size // page + 4)), np.uint32)
        for edge in (whole[:page], whole[-page:]):
            assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(edge.ctypes.data), 4 * page, 0) == 0
        room = whole[page:-page]
        room[:], start = _GUARD, 0 if self._at_start else len(room) - size
        rows = room[start : start + size].reshape(*shape[:-1], shape[-1] + gap)
        array, between = np.split(rows if self._at_start else rows[..., ::-1], [shape[-1]], axis=-1)
        self._guards += [room[:start], room[start + size :], between]
        return (array if self._at_start else array[..., ::-1]).view(np.float32)

    def copy(self, array, gap=0):
        copy = self.empty(*array.shape, gap=gap)
        copy[:] = array
        return copy

    def is_intact(self):
        return all((guard == _GUARD).all() for guard in self._guards)


def plain_convolution(rows, weight, bias, dilation, pad):
    padded = np.pad(rows.astype(np.float64), [(pad, pad), (0, 0)])
    count = len(padded) - (weight.shape[2] - 1) * dilation
    taps = enumerate(np.moveaxis(weight, 2, 0))
    return bias + sum(padded[n * dilation :][:count] @ matrix.T for n, matrix in taps)


def plain_activation(name, x, random):
    """Return an activation with random parameters, and what it should make of `x`."""
    x = x.astype(np.float64)
    if name == "gate":
        signal, opening = np.split(x, 2, axis=1)
        return GATE, np.tanh(signal) * (1 + np.tanh(opening / 2)) / 2
    if name == "leaky":
        return leaky(0.1), np.maximum(x, 0.1 * x)
    mean, gain, shift, alpha = random.uniform(0.1, 3, (4, x.shape[1])).astype(np.float32)
    norm, y = Norm(mean, gain, shift), (x - mean) * gain + shift
    if name == "norm_leaky":
        return norm.then_leaky(0.2), np.maximum(y, 0.2 * y)
    return norm.then_snake(alpha), y + np.sin(alpha * y) ** 2 / alpha


def trial(target, inputs, outputs, taps, dilation, length, activation, addends, gap, scale, seed):
    """`addends` has the kind of each: `rows`, `one row`, or the `output` itself."""
    random, memory = np.random.default_rng(seed), GuardedMemory(at_start=seed % 2)

    def normal(*shape):
        return random.standard_normal(shape, np.float32)

    def widened(rows):
        return np.pad(rows, [(0, 0), (0, padded_channels(rows.shape[1]) - rows.shape[1])])

    weight, bias = normal(outputs, inputs, taps) / math.sqrt(inputs * taps), normal(outputs)
    pad = taps // 2 * dilation + seed % 3
    parts = [scale * normal(length, inputs) for _ in range(2 if activation == "gate" else 1)]
    activation, activated = plain_activation(activation, np.hstack(parts), random)
    expected = widened(plain_convolution(activated, weight, bias, dilation, pad))
    out, added = memory.empty(*expected.shape, gap=gap), []
    out[:] = normal(*out.shape)
    for kind in addends:
        rows = normal(1 if kind == "one row" else len(out), out.shape[1])
        added.append(out if kind == "output" else memory.copy(rows, gap))
        expected += added[-1]

    layer = Convolution.pack(target, weight, bias, dilation, pad)
    layer = replace(layer, matrices=memory.copy(layer.matrices), bias=memory.copy(layer.bias))
    source = memory.copy(np.hstack([widened(part) for part in parts]), gap)
    runner.empty = memory.empty  # For its working memory.
    kernels = runner.Runner(target, LoadOptions(threads=1 + seed % 3))
    _, moments = kernels.convolve_and_measure(layer, source, activation, added, out)

    exact = out.astype(np.float64)
    return {
        "snr_db": 10 * np.log10(np.sum(expected**2) / (np.sum((out - expected) ** 2) + 1e-30)),
        "moments_match": np.allclose(moments, [exact.mean(axis=0), exact.var(axis=0)], 1e-9, 1e-9),
        "guards_intact": memory.is_intact(),
    }


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(trial(TARGETS[sys.argv[1]], **json.loads(line))), flush=True)
