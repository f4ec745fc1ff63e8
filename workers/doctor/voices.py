"""Checks of each configured voice: its plans fit it, and its engines give the reference's audio."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from time import perf_counter
from typing import Any

from speechqueue.domain.options import DEFAULTS
from speechqueue.domain.voices import Model
from speechqueue.speech.child_process import run_in_child
from speechqueue.speech.conversion.step_check import StepCheck
from speechqueue.speech.decoding.fidelity import FLOORS_DB
from speechqueue.speech.engines import Engine, open_engine
from speechqueue.speech.engines.fitting import engine_part, group_frames
from speechqueue.speech.errors import MissingPackageError, ModelError, RefusalError, SpeechError
from speechqueue.speech.families import open_weights
from speechqueue.speech.files.file import File
from speechqueue.speech.memory.parts import MIB, LoadOptions
from speechqueue.speech.plan import Plan
from speechqueue.speech.rendering.loader import Loader
from speechqueue.speech.route import OpenRoute, open_route
from speechqueue.workers.config import VoiceConfig
from speechqueue.workers.doctor.checks import Check

_MORE_MEMORY = "stop other programs, lower min_free_memory_mb or choose a smaller model"
_REPORT = (
    "mend any failure above and rebuild it with `speechqueue convert`; "
    "if it still fails, attach `speechqueue doctor --json` to a bug report"
)


def check_voice(name: str, voice: VoiceConfig, min_free_memory_mb: int) -> Iterator[Check]:
    """Check a voice, its plans and its engines. An engine that is named several times runs once."""
    model, tried = voice.weights_model, set[tuple[str, File]]()
    try:
        open_weights(model)
    except MissingPackageError as error:
        yield Check(f"voice {name}", "failed", error.problem, error.remedy)
        return
    except SpeechError as error:
        yield Check(f"voice {name}", "failed", str(error), "correct `model` in the configuration")
        return
    for plan_name, plan in (voice.parsed_plans or {"default": Plan()}).items():
        label = f"{name}/{plan_name}"
        try:
            route = open_route(model, plan, "streaming", DEFAULTS["stream_frames_per_event"])
        except SpeechError as error:
            fix = "install or rebuild what is named, or correct the plan in the configuration"
            yield Check(f"plan {label}", "failed", str(error), fix)
            continue
        yield (priced := _check_price(f"plan {label}", route, min_free_memory_mb))
        for role, engine in route.engines.items():
            if priced.status == "ok" and (engine.impl, engine.file) not in tried:
                tried.add((engine.impl, engine.file))
                yield _check_engine(f"engine {label}/{role}", model, engine)


def _check_price(name: str, route: OpenRoute, min_free_memory_mb: int) -> Check:
    try:
        price_bytes = Loader(0, None, min_free_memory_mb * MIB, lambda: None).price_bytes(route)
    except RefusalError as error:
        return Check(name, "failed", str(error), _MORE_MEMORY)
    except ModelError as error:
        return Check(name, "failed", str(error), "correct what is named")
    return Check(name, "ok", f"{route.impl}, about {price_bytes // MIB} MiB a slot")


def _check_engine(name: str, model: Model, engine: Engine) -> Check:
    """Check an engine in a child process, where a crash or a print cannot spoil the report."""
    try:
        found = run_in_child(f"{__name__}:try_engine", asdict(model), engine.impl, engine.file.path)
    except ModelError as error:
        return Check(name, "failed", f"{engine.file.path} did not run: {error}", _REPORT)
    snr_db, floor_db = found["snr_db"], FLOORS_DB[engine.precision]
    versions = ", ".join(f"{runtime} {version}" for runtime, version in found["versions"].items())
    detail = (
        f"{engine.file.path}: B={found['size']}, {engine.precision}, {snr_db:.1f} dB "
        f"(floor {floor_db:g}), decoder RTF {found['rtf']:.3f}; {versions}"
    )
    if snr_db < floor_db:
        return Check(name, "failed", detail, _REPORT, snr_db)
    return Check(name, "ok", detail, snr_db=snr_db)


def try_engine(model_fields: dict[str, Any], impl: str, path: str) -> dict[str, Any]:
    model = Model(**model_fields)
    weights = open_weights(model)
    engine, layout = open_engine(impl, File.open(Path(path))), weights.layout
    check = StepCheck(weights, group_frames(engine, layout))
    try:
        with closing(engine_part(engine, layout).load(LoadOptions())) as step:
            started = perf_counter()
            snr_db = check.snr_db(step)
            seconds = perf_counter() - started
    except SpeechError as error:
        raise ModelError(str(error)) from error
    rtf = seconds * layout.sample_rate / (check.frame_count * layout.samples_per_frame)
    return {"size": step.size, "snr_db": snr_db, "rtf": rtf, "versions": engine.runtime_versions}
