"""Calibrate the seam check: healthy engines must pass it, and those that lose their cache fail.

    python benchmarks/seams.py [VOICE:B ...]

Healthy audio is the simulator's, as it is and made as noisy as a board's. The faulty engines are
step graphs with outputs rounded to fp16, which lose one cached tensor at a time.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from speechqueue.speech.conversion.toolkit import compile_graph
from speechqueue.speech.decoding.fidelity import FLOORS_DB, measure
from speechqueue.speech.decoding.functions import Stateful, decode
from speechqueue.speech.decoding.seams import SeamCheck
from speechqueue.speech.decoding.steps import graph_step
from speechqueue.speech.engines.sessions import Session
from speechqueue.speech.memory.parts import LoadOptions
from support import qwen
from support.seams import LOSSES, NOISES, Altered, Forgetful, Noisy, cached_tensors
from support.speech import SENTENCE, route, saying

ENGINES = [f"{v}:{b}" for v in ("en_US-ljspeech-medium", "qwen") for b in (64, 16)]
TEXTS = ["Press one.", "Your call is important to us.", SENTENCE]
BOARD_DB = 22
AUDIBLE_DB = 50


class Remembered(Altered):
    """The simulator is slow, and each kind of noise is added to the same steps."""

    def __init__(self, context):
        super().__init__(context)
        self._outputs = {}

    def run(self, inputs):
        key = tuple(array.tobytes() for array in inputs)
        if key not in self._outputs:
            self._outputs[key] = self._context.run(inputs)
        return self._outputs[key]


class Magnified(Altered):
    """The simulator's own error, which comes in bursts, times a factor."""

    def __init__(self, simulator, graph, factor):
        super().__init__(simulator)
        self._graph, self._factor, self._cache = graph, factor, None

    def run(self, inputs):
        audio, cache = self._context.run(inputs)
        exact_cache = self._cache if inputs[-1].any() else inputs[-1]
        exact, self._cache = self._graph.run([*inputs[:-1], exact_cache])
        return exact + np.float32(self._factor) * (audio - exact), cache


def sample_frames(weights, voice, size):
    """Those of `doctor`, and some that a worker would meet."""
    frames, _ = weights.sample_frames(max(80, 2 * size) + 3)
    if voice == "qwen":
        return [frames, frames[::-1], frames[10:]]
    acoustic = weights.acoustic()[0].load(LoadOptions())
    return [frames, *(acoustic.speak(saying(text)).frames for text in TEXTS)]


def calibrate(voice, size, folder):
    weights = route(qwen.checkpoint() if voice == "qwen" else voice).weights
    layout, reference = weights.layout, weights.reference().load(LoadOptions())
    weights.write_step_graph(size, path := folder / "step.onnx")
    graph = Session(path, 1)
    clips = [
        (f, decode(Stateful(layout, reference), f)) for f in sample_frames(weights, voice, size)
    ]

    def judge(context, frames, expected):
        step = graph_step(context, layout, size)
        audio = decode(Stateful(layout, step), frames)
        moment = SeamCheck(layout, step, reference).worst_moment(frames, None, expected, audio)
        return measure(expected, audio, "offline").snr_db, moment

    healthy = []
    with compile_graph(path, folder / "step.rknn", "rk3588", None) as compiled:
        simulator = Remembered(compiled)
        for frames, expected in clips:
            snr_db, moment = judge(simulator, frames, expected)
            noisy = [
                Magnified(simulator, graph, 10 ** ((snr_db - BOARD_DB) / 20)),
                Noisy(simulator, BOARD_DB, power=np.mean(expected**2)),
                *(Noisy(simulator, db, noise) for noise in NOISES for db in (BOARD_DB, 30)),
            ]
            healthy += [moment, *(judge(each, frames, expected)[1] for each in noisy)]
    print(
        f"{voice}, B={size}: {sum(not moment.fault for moment in healthy)} of {len(healthy)} "
        f"healthy cases pass, gaining at most {max(moment.gain_db for moment in healthy):.0f} dB"
    )

    faults = [Forgetful(graph, [place], loss) for place in cached_tensors(path) for loss in LOSSES]
    scored = [(fault, *judge(fault, *clips[0])) for fault in faults]
    audible = [score for score in scored if score[1] < AUDIBLE_DB]
    noisy = [judge(Noisy(fault, 25), *clips[0]) for fault, _, _ in audible]
    for name, scores in (("alone", [score[1:] for score in audible]), ("under noise", noisy)):
        floor = sum(snr_db < FLOORS_DB["fp16"] for snr_db, _ in scores)
        missed = [m.snr_db for snr_db, m in scores if snr_db >= FLOORS_DB["fp16"] and not m.fault]
        print(
            f"  {name}: of {len(scores)} faults the floor catches {floor}, and with the seams "
            f"{len(scores) - len(missed)}; least gain {min(m.gain_db for _, m in scores):.0f} dB; "
            f"worst moment missed: {min(missed, default=np.inf):.0f} dB",
            flush=True,
        )


if __name__ == "__main__":
    for engine in sys.argv[1:] or ENGINES:
        voice, size = engine.rsplit(":", 1)
        with TemporaryDirectory() as scratch:
            calibrate(voice, int(size), Path(scratch))
