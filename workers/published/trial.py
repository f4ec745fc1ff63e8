"""The trial of a plan on this host: each engine against the reference, and then the plan's speed.

Each part runs in a child process, so that a crash or a hang is only a fault.
"""

import platform
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from importlib.metadata import version
from time import perf_counter
from typing import Any

from speechqueue.domain.options import DEFAULTS
from speechqueue.domain.publications import PlanCheck, Publication
from speechqueue.domain.voices import Model
from speechqueue.speech.child_process import report_progress, run_in_child
from speechqueue.speech.conversion.step_check import StepCheck
from speechqueue.speech.decoding.functions import decode
from speechqueue.speech.decoding.steps import Step
from speechqueue.speech.engines import rknn
from speechqueue.speech.engines.fitting import engine_part, group_frames
from speechqueue.speech.errors import EngineRunError, ModelError
from speechqueue.speech.memory.parts import LoadOptions
from speechqueue.speech.plan import Plan
from speechqueue.speech.route import OpenRoute, open_route
from speechqueue.workers import host

_SAMPLE_SECONDS = (2, 6)
"""The utterances that every plan is timed on: a prompt and a sentence."""
_ROUNDS, _ENOUGH_SECONDS = 5, 5


def trial_key(plan: Publication, threads: int | None) -> object:
    """All that a trial's outcome depends on: the files, and what runs them."""
    library = rknn.LIBRARY.stat().st_mtime_ns if rknn.LIBRARY.exists() else None
    software = version("onnxruntime"), library, platform.release()
    hardware = platform.machine(), host.read_soc(), threads
    return plan.model_digest, plan.impl, plan.files, software, hardware


def open_for_trial(model: Model, plan: Plan) -> OpenRoute:
    return open_route(model, plan, "offline", DEFAULTS["stream_frames_per_event"])


def try_plan(model: Model, plan: Plan, threads: int, slot: int, stall_seconds: float) -> PlanCheck:
    """Judge and time a plan. It raises `ModelError` if an engine does not load, which may pass."""

    def run(function: str, argument: object) -> dict[str, Any]:
        arguments = asdict(model), asdict(plan), threads, argument
        try:
            found: dict[str, Any] = run_in_child(
                f"{__name__}:{function}", *arguments, stall_seconds=stall_seconds
            )
        except ModelError as error:
            return {"fault": f"did not run: {error}"}
        if "load_error" in found:
            raise ModelError(found["load_error"])
        return found

    snrs_db, first_roles = [], dict[str, str]()
    for role, path in plan.artifacts.items():
        if first_roles.setdefault(path, role) != role:
            continue
        score = run("score_engine", role)
        snrs_db += [score["snr_db"]] if "snr_db" in score else []
        if score["fault"]:
            return PlanCheck(
                None, min(snrs_db, default=None), f"its {role} engine {score['fault']}"
            )
    timing = run("time_plan", slot)
    fault = timing["fault"] and f"it {timing['fault']}"
    return PlanCheck(timing.get("rtf"), min(snrs_db, default=None), fault)


def score_engine(model: Any, plan: Any, threads: int, role: str) -> dict[str, Any]:
    """Score an engine on each NPU core in turn, which takes no more memory than a slot does."""
    found: dict[str, Any] = {"fault": None}
    with _noting_errors(found):
        route = _open(model, plan)
        engine, layout = route.engines[role], route.weights.layout
        check = StepCheck(route.weights, group_frames(engine, layout), threads, report_progress)
        for core in range(engine.npu_cores or 1):
            report_progress()  # The first starts the time limit, which is for the engine alone.
            options = LoadOptions(threads, report_progress)
            with closing(engine_part(engine, layout, core).load(options)) as step:
                score = check.score(step, engine.precision)
            found["snr_db"] = min(score.snr_db, found.get("snr_db", score.snr_db))
            if score.fault:
                found["fault"] = score.fault + (f", on core {core}" if engine.npu_cores else "")
                break
    return found


def time_plan(model: Any, plan: Any, threads: int, slot: int) -> dict[str, Any]:
    """Time the offline function on the slot's own NPU core, which is idle while the slot waits.

    The best round counts, since other slots may be at work.
    """
    found: dict[str, Any] = {"fault": None}
    with _noting_errors(found), ExitStack() as loaded:
        route = _open(model, plan)
        layout, options = route.weights.layout, LoadOptions(threads, report_progress)
        frame_seconds = layout.samples_per_frame / layout.sample_rate
        lengths = [round(seconds / frame_seconds) for seconds in _SAMPLE_SECONDS]
        frames, speaker = route.weights.sample_frames(max(lengths))
        parts = {
            role: engine_part(engine, layout, slot % (engine.npu_cores or 1))
            for role, engine in route.engines.items()
            if role.startswith("main")
        }
        steps: dict[str, Step] = {
            role: loaded.enter_context(closing(part.load(options)))
            for role, part in (parts or {"main": route.weights.decoder()}).items()
        }
        function, rounds = route.make_function(steps), list[float]()
        while len(rounds) < 2 or (len(rounds) < _ROUNDS and sum(rounds) < _ENOUGH_SECONDS):
            began = perf_counter()
            for length in lengths:
                decode(function, frames[:length], None, speaker, report_progress)
            rounds.append(perf_counter() - began)
        found["rtf"] = min(rounds) / (sum(lengths) * frame_seconds)
    return found


def _open(model: Any, plan: Any) -> OpenRoute:
    main = tuple(plan["main"]) if isinstance(plan["main"], list) else plan["main"]
    return open_for_trial(Model(**model), Plan(**plan | {"main": main}))


@contextmanager
def _noting_errors(found: dict[str, Any]) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        found["load_error"] = str(error)
    except EngineRunError as error:
        found["fault"] = f"did not run: {error}"
