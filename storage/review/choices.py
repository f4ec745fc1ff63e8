"""The takes that people chose. A choice outlives its job, and finds its sentence again.

A new segment inherits a choice if it has the same sound and place: the same job and occurrence in
it, or else, as in a chapter that was renumbered, the same sentences on either side.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from speechqueue.domain.jobs import Job
from speechqueue.domain.segments import Choice, Segment, SpeechOptions
from speechqueue.storage.db.bulk import chunks, upsert
from speechqueue.storage.db.database import AnyRow
from speechqueue.storage.db.schema import choices

_MADE = ("context", *Choice._fields, "made_at")


class Place(NamedTuple):
    """Where a segment is, in terms that outlast an edit elsewhere in its book."""

    job: str
    sound: str
    """A digest of its words and all that it is spoken with, but for the model."""
    occurrence: int
    """How many segments of the job before it have that sound."""
    context: str | None
    """A digest of its neighbours, if it has any."""


def find_places(
    job: str, voice: tuple[str, str | None], options: SpeechOptions, segments: Sequence[Segment]
) -> Iterator[Place]:
    """Yield the place of each of a job's segments. `voice` is its name and its recording."""
    speaking = options.seed, options.speaker, options.language, options.style_prompt
    how = *voice, *speaking, *options.noise.items()
    seen, spoken = Counter[str](), [None, *(segment.spoken for segment in segments), None]
    for segment, before, after in zip(segments, spoken, spoken[2:], strict=False):
        sound = _digest(how, segment.spoken, float(segment.speed))
        yield Place(job, sound, seen[sound], _digest(before, after) if before or after else None)
        seen[sound] += 1


def record(
    connection: Connection, batch_id: int, place: Place, choice: Choice, now: datetime
) -> None:
    upsert(connection, choices, [_row(batch_id, place, choice, now)], update=_MADE)


def inherit(
    connection: Connection, batch_id: int, new: Sequence[Job]
) -> dict[tuple[str, int], Choice]:
    """Find the choices for new jobs' segments, by job and position. They become the batch's own."""
    if connection.scalar(select(choices.c.take).limit(1)) is None:
        return {}
    places = (
        (position, place)
        for job in new
        for position, place in enumerate(
            find_places(
                job.name, (job.lane.voice, job.lane.clone_digest), job.options, job.segments
            )
        )
    )
    found, rows = {}, []
    for chunk in chunks(places):
        made = defaultdict(list)
        sounds = {place.sound for _, place in chunk}
        for row in connection.execute(select(choices).where(choices.c.sound.in_(sounds))):
            made[row.sound].append(row)
        for position, place in chunk:
            if best := _best_fit(made[place.sound], batch_id, place):
                choice = found[place.job, position] = Choice(best.take, best.accepted_key)
                rows.append(_row(batch_id, place, choice, best.made_at))
    for some in chunks(rows):
        upsert(connection, choices, some, update=_MADE)
    return found


def _best_fit(made: Sequence[AnyRow], batch_id: int, place: Place) -> AnyRow | None:
    """Prefer the very place, then the batch's own choice, and then the latest."""
    same = [row for row in made if (row.job, row.occurrence) == (place.job, place.occurrence)]
    moved = [row for row in made if row.job != place.job and row.context == (place.context or "")]
    return max(same or moved, key=lambda row: (row.batch_id == batch_id, row.made_at), default=None)


def _row(batch_id: int, place: Place, choice: Choice, made_at: datetime) -> dict[str, Any]:
    return {"batch_id": batch_id, **place._asdict(), **choice._asdict(), "made_at": made_at}


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
