"""Rendering without the queue: routes, plans and one utterance at a time."""

import numpy as np

from speechqueue.speech.decoding.fidelity import measure
from speechqueue.speech.errors import SpeechError
from speechqueue.speech.plan import Plan, parse_plan
from speechqueue.speech.records import Model, Utterance
from speechqueue.speech.rendering.loader import Loader
from speechqueue.speech.route import Route

SENTENCE = "The ferry leaves at nine, if the fog has lifted."


def route(model, mode="offline", frames_per_event=12, **roles):
    """The built-in decoder or, given the files of some roles, the `onnx` engine."""
    artifacts = {role: str(path) for role, path in roles.items()}
    plan = parse_plan({"decoder": {"impl": "onnx", "artifacts": artifacts}}) if roles else Plan()
    return Route.resolve(Model(str(model)), plan, mode, frames_per_event)


def new_loader(min_free_bytes=0):
    return Loader(0, 1, min_free_bytes, lambda: None)


def say(loader, route, text=SENTENCE, **settings):
    """One rendering, loaded as a slot would. An error is raised."""
    utterance = Utterance(text, **settings)
    [(_, outcome)] = loader.load(route, utterance.verify != "none").render([utterance])
    if isinstance(outcome, SpeechError):
        raise outcome
    return outcome


def samples(rendering):
    return np.frombuffer(rendering.pcm, "<i2")


def snr_db(expected, audio):
    assert audio.shape == expected.shape
    return measure(expected.reshape(-1), audio.reshape(-1), "offline").snr_db
