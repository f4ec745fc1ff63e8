"""Each fused stage's speed on one core, beside that core's peak and ONNX Runtime's decoder.

Effective FLOPs are those of plain convolutions, so Winograd's method can pass the peak.
"""

import ctypes
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from time import perf_counter
from timeit import repeat
from unittest.mock import patch

import numpy as np
from beside_peers import VOICES
from llvmlite import binding, ir

from speechqueue.domain.voices import Model
from speechqueue.domain.voices.kokoro import DEFAULT_SPEAKER
from speechqueue.speech.decoding.functions import decode, offline
from speechqueue.speech.families.kokoro import fused as kokoro
from speechqueue.speech.families.kokoro.weights import KokoroWeights
from speechqueue.speech.families.piper.stages import Stage
from speechqueue.speech.families.piper.weights import PiperWeights
from speechqueue.speech.kernels import targets
from speechqueue.speech.kernels.codegen.builder import Kernel, Value, Variable
from speechqueue.speech.kernels.codegen.compiler import optimise
from speechqueue.speech.kernels.runner import Runner
from speechqueue.speech.memory.parts import LoadOptions
from support.inner_loop import inner_loops, share_of_a76_peak
from support.kokoro import make_folder
from support.speech import saying

_TEXT = "The harbour master counted every boat before dark, and then he lit the lamp."
_STAGES = (
    (Stage, "run"),
    *((kokoro._Pass, name) for name in ("_decode_frames", "_upsample", "_generate")),
)
_PEAK_SUMS, _PEAK_STEPS = 12, 50_000_000


def run(folder, sentences, paragraphs, rounds):
    voices = {voice: (PiperWeights, voice) for voice in VOICES if voice != DEFAULT_SPEAKER}
    voices["kokoro"] = KokoroWeights, str(make_folder(folder))
    for target in [each for each in targets.host_targets() if each.name != "sse2"]:
        print(f"{target.name}: a peak of {_peak(target, rounds):.0f} GFLOP/s")
        for voice, (kind, source) in voices.items():
            with patch(f"{kind.__module__}.host_targets", return_value=[target]):
                _report(voice, kind(Model(source)), 3 * rounds)
    [loop] = inner_loops(targets.TARGETS["neon"])
    counts = dict(Counter(line.split()[0] for line in loop))
    print(f"Cortex-A76, estimated: {share_of_a76_peak(loop):.0%} of the peak, from {counts}")


def _report(voice, weights, rounds):
    parts = weights.acoustic()[0], weights.decoder(), weights.reference()
    acoustic, fused, untouched = (part.load(LoadOptions()) for part in parts)

    def render(step):
        frames, speaker, _ = acoustic.speak(saying(_TEXT))
        started = perf_counter()
        decode(offline(weights.layout, step), frames, speaker=speaker)
        return perf_counter() - started

    flops = _by_stage(partial(render, fused), counting=True)
    timed = [_by_stage(partial(render, fused)) for _ in range(rounds)]
    speeds = (f"{name}: {flops[name] / min(t[name] for t in timed) / 1e9:.0f}" for name in flops)
    ratio = np.median([render(untouched) / render(fused) for _ in range(rounds)])
    print(f"  {voice}: {', '.join(speeds)}; its decoder is {ratio:.2f} times ONNX Runtime's")


def _by_stage(render, counting=False):
    """Render, and return each stage's seconds, or its FLOPs without those of a chunk's context."""
    totals, flops = Counter(), [0]
    read = (lambda: flops[0]) if counting else perf_counter

    def metered(kind, name):
        method = getattr(kind, name)

        def call(owner, *arguments):
            if counting and isinstance(owner, Stage):
                owner = replace(owner, extent=owner.extent._replace(chunk=2**31))
            before, made = read(), method(owner, *arguments)
            stage = "frames" if name == "_decode_frames" else f"to {made.shape[1]} channels"
            totals[stage] += read() - before
            return made

        return call

    def count(runner, layer, *arguments, run=Runner._run, **options):
        out, sums = run(runner, layer, *arguments, **options)
        inputs, outputs = (layer.matrices.any(axes).sum() for axes in ((0, 1, 3), (1, 2)))
        flops[0] += 2 * len(out) * inputs * outputs * layer.tile.taps
        return out, sums

    with ExitStack() as patches:
        for owner, method in _STAGES:
            patches.enter_context(patch.object(owner, method, metered(owner, method)))
        if counting:
            patches.enter_context(patch.object(Runner, "_run", count))
        render()
    return totals


def _peak(target, rounds):
    """Time a loop of nothing but independent FMAs."""
    module = ir.Module()
    kernel = Kernel(module, "peak", target, [])
    values = Value(kernel, kernel.builder.function.args[0])
    sums = [Variable((values + n).load()) for n in range(_PEAK_SUMS)]
    factor = (values + _PEAK_SUMS).load()
    with kernel.loop(_PEAK_STEPS):
        for total in sums:
            total.set(factor.fma(factor, total.get()))
    for index, total in enumerate(sums):
        (values + index * target.lanes).store(total.get())
    kernel.builder.ret_void()

    machine, parsed = optimise(module, target)
    engine = binding.create_mcjit_compiler(parsed, machine)
    loop = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(engine.get_function_address("peak"))
    room = np.zeros(_PEAK_SUMS * target.lanes, np.float32)
    seconds = min(repeat(lambda: loop(room.ctypes.data), number=1, repeat=3 * rounds))
    return 2 * _PEAK_SUMS * target.lanes * _PEAK_STEPS / seconds / 1e9
