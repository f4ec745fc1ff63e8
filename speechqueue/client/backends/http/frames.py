"""A job's segments as a stream of frames. Audio stays as it is stored, so a server only copies it.

A frame is the lengths of its two parts, what is known of the segment as JSON, and the audio.
"""

import json
import struct
from collections.abc import Callable, Iterator

from speechqueue.domain.records import to_json
from speechqueue.domain.segments import Mark, Segment
from speechqueue.storage.db.clip_rows import ClipRow, SegmentRow

_LENGTHS = struct.Struct(">II")
_OF_SEGMENT = ("text", "spoken", "speed", "pause_before_seconds", "pause_after_seconds")
_OF_CLIP = ClipRow._fields[1:]


def write_frame(row: SegmentRow) -> bytes:
    segment, clip = row
    known = {name: getattr(segment, name) for name in (*_OF_SEGMENT, "marks")}
    head = to_json(known | {name: getattr(clip, name) for name in _OF_CLIP})
    return b"".join((_LENGTHS.pack(len(head), len(clip.data)), head, clip.data))


def read_frames(read: Callable[[int], bytes]) -> Iterator[SegmentRow]:
    """Yield each frame until `read` gives nothing. One that is cut short is an `EOFError`."""

    def whole(part: bytes, size: int) -> bytes:
        if len(part) < size:
            raise EOFError("the answer was cut short")
        return part

    while lengths := read(_LENGTHS.size):
        head, data = (whole(read(n), n) for n in _LENGTHS.unpack(whole(lengths, _LENGTHS.size)))
        known = json.loads(head)
        marks = tuple(Mark(*fields) for fields in known["marks"])
        segment = Segment(**{name: known[name] for name in _OF_SEGMENT}, marks=marks)
        yield segment, ClipRow(data, *(known[name] for name in _OF_CLIP))
