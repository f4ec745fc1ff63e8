"""A plan's engines: opened, checked against the model, and turned into parts."""

import os
from pathlib import Path

from speechqueue.speech.decoding.steps import Layout, Signature, Step, graph_step
from speechqueue.speech.engines import Engine, open_engine
from speechqueue.speech.errors import ModelError
from speechqueue.speech.files.file import File
from speechqueue.speech.memory.parts import Part, Slot
from speechqueue.speech.plan import ROLES, Plan

_REBUILD = "rebuild it from this voice with `speechqueue convert`"


def open_roles(plan: Plan, folder: Path, layout: Layout) -> dict[str, Engine]:
    """The engine of each role that the plan names. All fit the model, and so one another."""
    engines = {}
    for role in ROLES:
        if name := getattr(plan, role):
            path = folder / os.path.expanduser(name)  # noqa: PTH111  (Path's raises for `~typo`.)
            engines[role] = open_fitting(plan.impl, path, layout, f"the {role} engine")
    return engines


def open_fitting(impl: str, path: Path, layout: Layout, subject: str) -> Engine:
    """Raises `ModelError`, which starts with `subject`, unless the engine fits the model."""
    engine = open_engine(impl, File.open(path))
    if misfit := _find_misfit(engine, layout):
        raise ModelError(f"{subject} {path} {misfit}; {_REBUILD}")
    return engine


def group_frames(engine: Engine, layout: Layout) -> int:
    """The engine's B."""
    return engine.signature.outputs[0].size // layout.samples_per_frame


def check_window(engine: Engine, layout: Layout, frames_per_event: int) -> None:
    size, needed = group_frames(engine, layout), layout.context_frames + frames_per_event
    if size < needed:
        raise ModelError(
            f"the window engine {engine.file.path} has B={size}, too small for "
            f"{layout.context_frames} frames of context and {frames_per_event} an event; "
            f"it needs B={needed} or more (`speechqueue convert --codes-length {needed}`)"
        )


def engine_part(engine: Engine, layout: Layout) -> Part[Step]:
    """Roles and plans that give one file to one runtime share a part, and so a context."""

    def load(slot: Slot) -> Step:
        context = engine.load(slot)
        if not engine.file.is_current():
            context.close()
            raise ModelError(f"{engine.file.path} changed while it was being loaded")
        return graph_step(context, layout, group_frames(engine, layout))

    return Part((engine.impl, engine.file), load, engine.host_bytes, engine.npu_bytes)


def _find_misfit(engine: Engine, layout: Layout) -> str | None:
    found = engine.signature
    names = [tensor.name for tensor in found.inputs]
    if "y_mask" in names:
        return "is a window graph from audio.cpp or paroli, which carries no state"
    expected_names = [tensor.name for tensor in layout.signature(1).inputs]
    if names != expected_names or len(found.outputs) != 2:
        return (
            f"is not a step graph for this voice: it takes {', '.join(names) or 'nothing'}, "
            f"where {', '.join(expected_names)} were expected"
        )
    expected = layout.signature(max(1, group_frames(engine, layout)))
    for (name, size), (_, due) in zip(_sizes(found), _sizes(expected), strict=True):
        if size != due:
            return f"does not fit this voice: its {name} holds {size:,} values, not {due:,}"
    if engine.decoder_digest not in (None, layout.decoder_digest):
        return "was built from other weights"
    return None


def _sizes(signature: Signature) -> list[tuple[str, int]]:
    return [(tensor.name, tensor.size) for tensor in (*signature.inputs, *signature.outputs)]
