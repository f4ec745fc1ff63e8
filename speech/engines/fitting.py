"""Checking that an engine fits a model, and turning it into a part that a slot can load."""

import shlex
from dataclasses import replace
from pathlib import Path

from speechqueue.speech.decoding.steps import Layout, Signature, Step, WholeLayout, graph_step
from speechqueue.speech.engines import Engine, open_engine
from speechqueue.speech.errors import ModelError
from speechqueue.speech.files.file import File
from speechqueue.speech.memory.parts import LoadOptions, Part

_REBUILD = "rebuild it from this voice with `speechqueue convert`"


def open_fitting(impl: str, path: Path, layout: Layout, subject: str) -> Engine:
    """Open an engine. If it does not fit the model, raise a `ModelError` that names `subject`."""
    require_fit(engine := open_engine(impl, File.open(path)), layout, subject)
    return engine


def require_fit(engine: Engine, layout: Layout, subject: str) -> None:
    if mismatch := _find_mismatch(engine, layout):
        raise ModelError(f"{subject} {engine.file.path} {mismatch}; {_REBUILD}")


def require_no_overflow(engine: Engine, layout: Layout, voice: str) -> None:
    """Refuse an engine that may hang the NPU, with the command that rebuilds it from `voice`."""
    if engine.may_overflow:
        size, output = group_frames(engine, layout), engine.file.path.with_suffix(".rknn")
        raise ModelError(
            f"the engine {engine.file.path} is from an older speechqueue, and may overflow the "
            f"NPU's registers and hang it; rebuild it with `speechqueue convert "
            f"{shlex.quote(voice)} --codes-length {size} --target {engine.target} "
            f"--output {shlex.quote(str(output))}`"
        )


def group_frames(engine: Engine, layout: Layout) -> int:
    """The engine's B."""
    if isinstance(layout, WholeLayout):
        return layout.find_size(engine.signature)
    return engine.signature.outputs[0].size // layout.samples_per_frame


def engine_part(engine: Engine, layout: Layout, npu_core: int = 0) -> Part[Step]:
    """Make the engine a part, which all roles and plans with its file, runtime and core share."""

    def load(slot: LoadOptions) -> Step:
        context = engine.load(replace(slot, npu_core=npu_core))
        try:
            engine.file.require_current()
        except ModelError:
            context.close()
            raise
        return graph_step(context, layout, group_frames(engine, layout))

    key = engine.impl, engine.file, npu_core
    return Part(key, load, engine.host_bytes, engine.npu_bytes, loading_bytes=engine.loading_bytes)


def _find_mismatch(engine: Engine, layout: Layout) -> str | None:
    found = engine.signature
    names = [tensor.name for tensor in found.inputs]
    if "y_mask" in names:
        return "is a window graph from audio.cpp or paroli, which carries no state"
    shortest = layout.signature(1)
    expected_names = [tensor.name for tensor in shortest.inputs]
    if names != expected_names or len(found.outputs) != len(shortest.outputs):
        return (
            f"is not a step graph for this voice: it takes {', '.join(names) or 'nothing'}, "
            f"where {', '.join(expected_names)} were expected"
        )
    expected = layout.signature(max(1, group_frames(engine, layout)))
    for (name, size), (_, wanted) in zip(_sizes(found), _sizes(expected), strict=True):
        if size != wanted:
            return f"does not fit this voice: its {name} holds {size:,} values, not {wanted:,}"
    if engine.decoder_digest not in (None, layout.decoder_digest):
        return "was built from other weights"
    return None


def _sizes(signature: Signature) -> list[tuple[str, int]]:
    return [(tensor.name, tensor.size) for tensor in (*signature.inputs, *signature.outputs)]
