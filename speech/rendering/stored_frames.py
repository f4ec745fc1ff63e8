"""A segment's frames as bytes, so that several decoders can be given the very same ones."""

import io
from collections.abc import Iterable
from typing import Any
from zipfile import BadZipFile

import numpy as np

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.errors import SegmentError, SpeechError
from speechqueue.speech.families.acoustic import End, Event, Frames, Phrasing, Start


def collect_frames(events: Iterable[Event]) -> tuple[Start, Array, End]:
    """Join the frames of one segment's events, or raise the error that ends it."""
    start, frames, end = Start(0), list[Array](), End()
    for event in events:
        match event:
            case Start():
                start, frames = event, []
            case Frames():
                frames.append(event.frames)
            case End():
                end = event
            case SpeechError():
                raise event
    if not frames:
        raise SegmentError("the voice made no audio")
    return start, np.concatenate(frames), end


def pack_frames(start: Start, frames: Array, end: End, model_digest: str) -> bytes:
    fields: dict[str, Any] = dict(vars(start), frames=frames, model_digest=model_digest)
    fields.update(warnings=end.warnings, word_frames=end.word_frames)
    fields.update(phrasing=end.phrasing, fault=end.fault)
    archive = io.BytesIO()
    np.savez(archive, **{name: value for name, value in fields.items() if value is not None})
    return archive.getvalue()


def unpack_frames(packed: bytes, model_digest: str) -> list[Event]:
    try:
        fields = np.load(io.BytesIO(packed), allow_pickle=False)
        if fields["model_digest"] != model_digest:
            return [SegmentError("the stored frames were made by another model")]
        start = Start(int(fields["seed"]), fields.get("prefix"), fields.get("speaker"))
        words = tuple((int(first), int(stop)) for first, stop in fields.get("word_frames", ()))
        timed, fault = fields.get("phrasing"), str(fields.get("fault", ""))
        phrasing = None if timed is None else Phrasing(int(timed[0]), *map(float, timed[1:]))
        warnings = tuple(map(str, fields.get("warnings", ())))
        end = End(warnings, words or None, phrasing=phrasing, fault=fault or None)
        return [start, Frames(fields["frames"]), end]
    except (ValueError, KeyError, EOFError, BadZipFile):
        return [SegmentError("the stored frames are damaged")]
