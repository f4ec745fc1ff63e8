"""The check of one engine. It runs in a child process, so a crash or a hang is only a failure."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from speechqueue.domain.voices import Model
from speechqueue.speech.child_process import report_progress, run_in_child
from speechqueue.speech.conversion.step_check import StepCheck, StepScore
from speechqueue.speech.decoding.fidelity import FLOORS_DB
from speechqueue.speech.engines import Engine, open_engine
from speechqueue.speech.engines.fitting import engine_part, group_frames
from speechqueue.speech.errors import ModelError, SpeechError
from speechqueue.speech.families import family_of, open_weights
from speechqueue.speech.files.file import File
from speechqueue.speech.memory.parts import LoadOptions
from speechqueue.workers import host
from speechqueue.workers.doctor.checks import Check

_REPORT = (
    "mend any failure above and rebuild it with `speechqueue convert`; "
    "if it still fails, attach `speechqueue doctor --json` to a bug report"
)


def check_engine(name: str, model: Model, engine: Engine, stall_seconds: float) -> Check:
    path = engine.file.path
    try:
        found = run_in_child(
            f"{__name__}:try_engine", asdict(model), engine.impl, path, stall_seconds=stall_seconds
        )
    except ModelError as error:
        return Check(name, "failed", f"{path} did not run: {error}", _REPORT)
    scores = [StepScore(**score) for score in found["scores"]]
    snr_db, rtf = min(score.snr_db for score in scores), max(score.rtf for score in scores)
    cores = f" at worst, on {len(scores)} NPU cores at once" if len(scores) > 1 else ""
    versions = ", ".join(f"{runtime} {version}" for runtime, version in found["versions"].items())
    detail = (
        f"{path}: B={found['size']}, {engine.precision}, {snr_db:.1f} dB "
        f"(floor {FLOORS_DB[engine.precision]:g}), decoder RTF {rtf:.3f}{cores}; {versions}"
    )
    faults = [
        f"; on core {core} it {score.fault}" if engine.npu_cores else f"; it {score.fault}"
        for core, score in enumerate(scores)
        if score.fault
    ]
    if faults:
        return Check(name, "failed", detail + "".join(faults), _REPORT, snr_db)
    return Check(name, "ok", detail, snr_db=snr_db)


def try_engine(model_fields: dict[str, Any], impl: str, path: str) -> dict[str, Any]:
    """Score the engine on every NPU core at once, as a worker will use them, or on the CPU."""
    model = Model(**model_fields)
    weights = open_weights(model)
    engine, layout = open_engine(impl, File.open(Path(path))), weights.layout
    threads = min(family_of(model).default_threads, len(host.find_big_cores()))
    size, cores = group_frames(engine, layout), engine.npu_cores or 1
    try:
        check = StepCheck(weights, size, threads, report_progress)
        with ExitStack() as loaded, ThreadPoolExecutor(cores) as pool:
            steps = []
            for core in range(cores):
                report_progress()  # The first starts the time limit, which is for the engine alone.
                step = engine_part(engine, layout, core).load(LoadOptions(threads, report_progress))
                steps.append(loaded.enter_context(closing(step)))
            scores = list(pool.map(lambda step: asdict(check.score(step, engine.precision)), steps))
    except SpeechError as error:
        raise ModelError(str(error)) from error
    return {"size": size, "scores": scores, "versions": engine.runtime_versions}
