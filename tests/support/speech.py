"""Rendering without the queue: routes, plans and one segment at a time."""

from dataclasses import asdict, replace

import numpy as np

from speechqueue.domain.segments import Segment, SpeechOptions
from speechqueue.domain.takes import DEFAULT_LISTENERS
from speechqueue.domain.voices import Model
from speechqueue.speech.decoding.fidelity import measure
from speechqueue.speech.errors import SpeechError
from speechqueue.speech.listening.weights import open_listener
from speechqueue.speech.memory.parts import LoadOptions
from speechqueue.speech.plan import Plan, parse_plan
from speechqueue.speech.rendering.loader import Loader
from speechqueue.speech.route import open_route

SENTENCE = "The ferry leaves at nine, if the fog has lifted."


def route(model, mode="offline", frames_per_event=12, **roles):
    """The built-in decoder or, given the files of some roles, the `onnx` engine."""
    artifacts = {role: str(path) for role, path in roles.items()}
    plan = parse_plan({"decoder": {"impl": "onnx", "artifacts": artifacts}}) if roles else Plan()
    return open_route(Model(str(model)), plan, mode, frames_per_event)


def as_npu_engine(engine, wrap=lambda context, core: context):
    """An `onnx` engine that passes for an RK3588's. `wrap` may stand in for each core's context."""

    def load(slot):
        return wrap(engine.load(slot), slot.npu_core)

    return replace(engine, load=load, precision="fp16", npu_bytes=2**20, npu_cores=3)


def on_npu(route, *wrap):
    engine = as_npu_engine(route.engines["main"], *wrap)
    return replace(route, engines={"main": engine}, engines_used=(engine,))


def new_loader(min_free_bytes=0):
    return Loader(0, 1, min_free_bytes, lambda: None)


def new_listener(source=DEFAULT_LISTENERS["en"], weights=None):
    return open_listener(Model(str(source), weights)).part().load(LoadOptions())


def saying(text, speed=1.0, recording=None, frames=None, **options):
    """A segment as a claim gives it."""
    speech = SpeechOptions(**options)
    return Segment(text, text, speed, options=speech, recording=recording, frames=frames)


def changed(segment, **changes):
    now = {"text": segment.spoken, "speed": segment.speed, "recording": segment.recording}
    return saying(**now | asdict(segment.options) | changes)


def say(loader, route, text=SENTENCE, **settings):
    """One rendering, loaded as a slot would. An error is raised."""
    segment = saying(text, **settings)
    [(_, outcome)] = loader.load(route, segment.options.verify != "none").render([segment])
    if isinstance(outcome, SpeechError):
        raise outcome
    return outcome


def samples(rendering):
    return np.frombuffer(rendering.pcm, "<i2")


def snr_db(expected, audio):
    assert audio.shape == expected.shape
    return measure(expected.reshape(-1), audio.reshape(-1), "offline").snr_db
