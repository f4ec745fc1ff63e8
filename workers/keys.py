"""What makes two renders the same: a job's pin, an engine's name and a clip's key."""

import hashlib
import json

from speechqueue.speech.records import Utterance
from speechqueue.speech.route import Route


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def pin_of(route: Route) -> str:
    """All of a job's segments are rendered under one pin, so one file never mixes two models."""
    return _digest(route.model_digest, route.decode_function, route.precision)


def engine_of(route: Route) -> str:
    """What a failed check takes out of service."""
    return _digest(route.model_digest, route.impl, sorted(set(route.engine_digests)))


def frames_key(route: Route, utterance: Utterance) -> str:
    """All that the acoustic model's output depends on."""
    u = utterance
    clone = u.clone and u.clone.digest
    # A database may hold clips under a bare speed other than 1, whose length does not follow it.
    speed = u.speed if u.speed == 1 else ("factor", u.speed)
    return _digest(
        route.model_digest, u.text, u.seed, speed, u.speaker, u.language, u.greedy, clone
    )


def clip_key(route: Route, utterance: Utterance, *, plan_named: bool) -> str:
    """All that the sound depends on. It finds stored clips, so it changes only with the sound."""
    return _digest(
        frames_key(route, utterance),
        pin_of(route),
        route.frames_per_event if route.decode_function == "window" else None,
        engine_of(route) if plan_named else None,
    )
