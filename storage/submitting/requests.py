"""A job as it was asked for, read back so that it can be submitted again with another text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from speechqueue.domain.errors import no_such_job
from speechqueue.domain.segments import SOUND
from speechqueue.storage.db.database import Database
from speechqueue.storage.db.schema import jobs, lanes, lexicons, segments, texts
from speechqueue.storage.queue.batches import batch_id


@dataclass(frozen=True)
class StoredRequest:
    key: int
    batch_id: int
    text: str
    title: str | None
    extra: Mapping[str, Any]
    seed: int
    speed: float | None
    speaker: str | None
    instructions: str | None
    settings: Mapping[str, Any]
    text_options: Mapping[str, Any] | None
    """None for a job of format 0001, whose `speed` may be None too."""
    voice: str
    plan: str | None
    mode: str
    frames_per_event: int
    priority: int
    worker: str | None


_REQUEST = select(
    jobs.c.id.label("key"),
    texts.c.text,
    *jobs.c["batch_id", "title", "extra", "seed", "speed", "speaker", "instructions"],
    *jobs.c["settings", "text_options"],
    *lanes.c["voice", "plan", "mode", "frames_per_event", "priority", "worker"],
).select_from(jobs.join(texts).join(lanes, lanes.c.id == jobs.c.lane_id))


def read(db: Database, batch: str, name: str) -> StoredRequest:
    with db.read() as connection:
        this = _REQUEST.where(jobs.c.batch_id == batch_id(connection, batch), jobs.c.name == name)
        if (row := connection.execute(this).mappings().first()) is None:
            raise no_such_job(batch, name)
    return StoredRequest(**row)


def read_sounds(db: Database, job_key: int) -> list[tuple[Any, ...]]:
    """Read the `SOUND` columns of each of a job's segments, in order."""
    query = select(*segments.c[SOUND])
    with db.read() as connection:
        in_order = query.where(segments.c.job_id == job_key).order_by(segments.c.position)
        return list(map(tuple, connection.execute(in_order)))


def read_texts(db: Database, job_key: int) -> Sequence[str]:
    """Read the text of each of a job's segments, in order."""
    query = select(segments.c.text).where(segments.c.job_id == job_key)
    with db.read() as connection:
        return connection.scalars(query.order_by(segments.c.position)).all()


def read_lexicon(db: Database, batch_key: int, digest: str) -> dict[str, str]:
    this = (lexicons.c.batch_id == batch_key) & (lexicons.c.digest == digest)
    with db.read() as connection:
        return dict(connection.execute(select(lexicons.c.entries).where(this)).scalar_one())
