"""Converting a `Segment` to and from its row."""

from typing import Any

from speechqueue.domain.segments import SOUND, Choice, Mark, Segment
from speechqueue.storage.db.database import AnyRow
from speechqueue.storage.db.schema import segments

COLUMNS = segments.c["text", *SOUND, "marks"]


def to_row(segment: Segment) -> dict[str, Any]:
    marks = [mark._asdict() for mark in segment.marks] or None
    return {name: getattr(segment, name) for name in ("text", *SOUND)} | {"marks": marks}


def choice_columns(choice: Choice | None) -> dict[str, Any]:
    return {"chosen_take": choice and choice.take, "accepted_key": choice and choice.accepted_key}


def from_row(row: AnyRow, **claimed: Any) -> Segment:
    """Build a segment from a row that has the `COLUMNS`."""
    marks = tuple(Mark(**fields) for fields in row.marks or ())
    pauses = row.pause_before_seconds, row.pause_after_seconds
    return Segment(row.text, row.spoken, row.speed, *pauses, marks, **claimed)
