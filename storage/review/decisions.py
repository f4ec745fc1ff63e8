"""Taking a segment again, and accepting it. Either is a choice that later submissions inherit."""

from datetime import datetime
from itertools import islice

from sqlalchemy import Connection, func, select

from speechqueue.domain.errors import InputError, NotReadyError, no_such_job, no_such_segment
from speechqueue.domain.limits import MAX_TAKE
from speechqueue.domain.segments import Choice, SpeechOptions
from speechqueue.storage.db import segment_rows
from speechqueue.storage.db.bulk import update_rows
from speechqueue.storage.db.database import AnyRow, Database
from speechqueue.storage.db.schema import clips, jobs, lanes, segments, voices
from speechqueue.storage.queue import rollup, states
from speechqueue.storage.receipts import Keep, keep_nothing
from speechqueue.storage.review import choices

_JOBS = select(
    *jobs.c["id", "batch_id", "name", "state", "segments", "seed", "settings"],
    *lanes.c["voice", "clone_digest"],
    voices.c.family,
).select_from(
    jobs.join(lanes, lanes.c.id == jobs.c.lane_id).join(voices, voices.c.name == lanes.c.voice)
)
_SEGMENTS = select(
    *segments.c["id", "position", "state", "chosen_take", "takes"], *clips.c["key", "take"]
).outerjoin_from(segments, clips)


def retake(
    db: Database, batch: str, name: str, number: int, take: int | None, keep: Keep = keep_nothing
) -> None:
    """Queue a segment for that take, or else for a new one. An ended job is opened again."""
    with db.write() as connection:
        batch_id, now = states.lock_batch(connection, batch)
        job, segment = _find(connection, batch, batch_id, name, number)
        take = _next_take(connection, segment) if take is None else take
        if not 1 <= take <= MAX_TAKE:
            raise InputError(f"takes are numbered from 1 to {MAX_TAKE}, so there is no take {take}")
        if take > 1 and job.settings.get("greedy") and job.family == "qwen3_tts":
            raise InputError(f"job {name!r} is greedy, so it has only one take; turn greedy off")
        _choose(connection, job, segment, Choice(take), now)
        if job.state in ("failed", "cancelled"):
            states.reopen(connection, [job.id])
        else:
            states.requeue_segment(connection, job.id, segment.id)
        keep(connection)


def accept(db: Database, batch: str, name: str, number: int) -> None:
    """Keep a segment's take, whatever a listener says of it."""
    with db.write() as connection:
        batch_id, now = states.lock_batch(connection, batch)
        job, segment = _find(connection, batch, batch_id, name, number)
        if segment.state != "done":
            raise NotReadyError(
                f"segment {number} of job {name!r} has no take to accept: it is {segment.state}"
            )
        _choose(connection, job, segment, Choice(segment.take or 1, segment.key), now)
        update_rows(connection, segments, {segment.id: {"suspect": None}})
        if job.state in ("done", "failed"):
            update_rows(connection, jobs, rollup.roll_up(connection, [job.id]))


def _find(
    connection: Connection, batch: str, batch_id: int, name: str, number: int
) -> tuple[AnyRow, AnyRow]:
    this = (jobs.c.batch_id == batch_id) & (jobs.c.name == name)
    if (job := connection.execute(_JOBS.where(this)).first()) is None:
        raise no_such_job(batch, name)
    if not 1 <= number <= job.segments:
        raise no_such_segment(name, job.segments)
    its = _SEGMENTS.where(segments.c.job_id == job.id, segments.c.position == number - 1)
    return job, connection.execute(its).one()


def _next_take(connection: Connection, segment: AnyRow) -> int:
    """Number a take that nobody has heard yet."""
    stored = connection.scalar(select(func.max(clips.c.take)).where(clips.c.key == segment.key))
    return 1 + max(int(take or 1) for take in (stored, segment.takes, segment.chosen_take))


def _choose(
    connection: Connection, job: AnyRow, segment: AnyRow, choice: Choice, now: datetime
) -> None:
    query = select(*segment_rows.COLUMNS).where(segments.c.job_id == job.id)
    up_to_next = query.where(segments.c.position <= segment.position + 1)
    its = list(
        map(segment_rows.from_row, connection.execute(up_to_next.order_by(segments.c.position)))
    )
    options = SpeechOptions.pick({**job.settings, "seed": job.seed})
    places = choices.find_places(job.name, (job.voice, job.clone_digest), options, its)
    choices.record(
        connection, job.batch_id, next(islice(places, segment.position, None)), choice, now
    )
    update_rows(connection, segments, {segment.id: segment_rows.choice_columns(choice)})
