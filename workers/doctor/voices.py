"""Checks of each configured voice: its plans fit it, and its engines give the reference's audio."""

from collections.abc import Iterator, Mapping, Sequence

from speechqueue.domain.options import DEFAULTS
from speechqueue.domain.publications import Published
from speechqueue.domain.voices import Model
from speechqueue.speech.errors import MissingPackageError, ModelError, RefusalError, SpeechError
from speechqueue.speech.families import open_weights
from speechqueue.speech.files.file import File
from speechqueue.speech.listening.listener import Listener
from speechqueue.speech.listening.weights import open_listener
from speechqueue.speech.memory.parts import MIB, Part
from speechqueue.speech.plan import Plan
from speechqueue.speech.rendering.loader import Loader
from speechqueue.speech.route import OpenRoute, open_route
from speechqueue.workers.config import FEWEST_STALL_SECONDS, VoiceConfig, WorkerConfig
from speechqueue.workers.doctor.checks import Check
from speechqueue.workers.doctor.engines import check_engine

_MORE_MEMORY = "stop other programs, lower min_free_memory_mb or choose a smaller model"


def check_voice(name: str, config: WorkerConfig) -> Iterator[Check]:
    """Check a configured voice, its plans and its engines."""
    voice = config.voices[name]
    model = voice.weights_model
    try:
        open_weights(model)
    except MissingPackageError as error:
        yield Check(f"voice {name}", "failed", error.problem, error.remedy)
        return
    except SpeechError as error:
        yield Check(f"voice {name}", "failed", str(error), "correct `model` in the configuration")
        return
    try:
        listeners = _find_listeners(voice, config)
    except SpeechError:  # `check_listeners` says why.
        listeners = []
    yield from check_plans(
        name, model, voice.parsed_plans or {"default": Plan()}, config, listeners
    )


def check_plans(
    name: str,
    model: Model,
    plans: Mapping[str, Plan],
    config: WorkerConfig,
    listeners: Sequence[Part[Listener]] = (),
) -> Iterator[Check]:
    """Check plans and their engines. An engine that is named several times runs once."""
    tried = set[tuple[str, File]]()
    for plan_name, plan in plans.items():
        label = f"{name}/{plan_name}"
        try:
            route = open_route(model, plan, "streaming", DEFAULTS["stream_frames_per_event"])
        except SpeechError as error:
            fix = "install or rebuild what is named, or correct the plan"
            yield Check(f"plan {label}", "failed", str(error), fix)
            continue
        yield (priced := _check_price(f"plan {label}", route, listeners, config.min_free_memory_mb))
        for role, engine in route.engines.items():
            if priced.status == "ok" and (engine.impl, engine.file) not in tried:
                tried.add((engine.impl, engine.file))
                stall_seconds = config.stall_seconds or FEWEST_STALL_SECONDS
                yield check_engine(f"engine {label}/{role}", model, engine, stall_seconds)


def check_listeners(config: WorkerConfig, published: Published) -> Iterator[Check]:
    """Check the listeners that the configuration names, or that one of its voices turns on."""
    listens = any(voice.listen for voice in config.voices.values())
    for code, listener in (config.all_listeners if listens else config.listeners).items():
        if code not in config.listeners and published.find_listener(code):
            continue
        try:
            host_bytes = open_listener(listener.weights_model).part().host_bytes
        except SpeechError as error:
            fix = f"correct `model` under [listeners.{code}] in the configuration"
            yield Check(f"listener {code}", "failed", str(error), fix)
        else:
            yield Check(f"listener {code}", "ok", f"about {host_bytes // MIB} MiB a slot")


def _find_listeners(voice: VoiceConfig, config: WorkerConfig) -> list[Part[Listener]]:
    """The listener that every job of the voice loads, or the largest that one may."""
    listeners = config.all_listeners.values() if voice.listen else ()
    parts = [open_listener(listener.weights_model).part() for listener in listeners]
    return sorted(parts, key=lambda part: part.host_bytes)[-1:]


def _check_price(
    name: str, route: OpenRoute, listeners: Sequence[Part[Listener]], min_free_memory_mb: int
) -> Check:
    try:
        loader = Loader(0, None, min_free_memory_mb * MIB, lambda: None)
        price_bytes = loader.price_bytes(route, listeners)
    except RefusalError as error:
        return Check(name, "failed", str(error), _MORE_MEMORY)
    except ModelError as error:
        return Check(name, "failed", str(error), "correct what is named")
    return Check(name, "ok", f"{route.impl}, about {price_bytes // MIB} MiB a slot")
