"""Checks of each configured voice: its plans fit it, and its engines give the reference's audio."""

from collections.abc import Iterator, Mapping, Sequence

from speechqueue.domain.options import DEFAULTS
from speechqueue.domain.voices import Model
from speechqueue.speech.errors import MissingPackageError, ModelError, RefusalError, SpeechError
from speechqueue.speech.families import open_weights
from speechqueue.speech.files.file import File
from speechqueue.speech.listening.listener import Listener
from speechqueue.speech.memory.parts import MIB, Part
from speechqueue.speech.plan import Plan
from speechqueue.speech.rendering.loader import Loader
from speechqueue.speech.route import OpenRoute, open_route
from speechqueue.workers.config import FEWEST_STALL_SECONDS, WorkerConfig
from speechqueue.workers.doctor.checks import Check
from speechqueue.workers.doctor.engines import check_engine

_MORE_MEMORY = "stop other programs, lower min_free_memory_mb or choose a smaller model"


def check_voice(
    name: str, config: WorkerConfig, listeners: Sequence[Part[Listener]] = ()
) -> Iterator[Check]:
    """Check a configured voice, its plans and its engines. If it listens, it loads `listeners`."""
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
    plans = voice.parsed_plans or {"default": Plan()}
    yield from check_plans(name, model, plans, config, listeners if voice.listen else ())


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
