"""A job's audio, read a segment at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, bindparam, select

from speechqueue.domain.errors import NotFoundError, NotReadyError
from speechqueue.domain.job_ids import name_key
from speechqueue.domain.jobs import Mark, NewJob
from speechqueue.storage.db.database import AnyRow, Database
from speechqueue.storage.db.schema import State, clip_audio, clips, jobs, segments
from speechqueue.storage.queue.batches import batch_id, no_such_job
from speechqueue.storage.queue.rollup import pause_samples
from speechqueue.storage.queue.states import OPEN


@dataclass(frozen=True)
class Piece:
    """One segment of a job, with the silence around it."""

    text: str
    """The user's own words."""
    spoken: str
    pcm: bytes
    """Mono, 16-bit, little-endian, as the engine made it."""
    silence_before_samples: int
    silence_after_samples: int
    word_spans: Sequence[Sequence[int]] | None
    """The first and past-the-last sample in `pcm` of each word of `spoken.split()`, if known."""
    clip_id: int | None = None
    """Never given out twice, and its audio never changes."""
    marks: Sequence[Mark] = ()


@dataclass(frozen=True)
class Track:
    """A finished job."""

    id: str
    title: str | None
    sample_rate: int
    samples: int
    """The length of all pieces, silence included."""
    digest: str
    """Changes whenever the pieces do."""
    pieces: Callable[[], Iterator[Piece]]
    """Each call starts a fresh pass, which holds only a few pieces in memory."""


@dataclass(frozen=True)
class Progress:
    """A job that may still be rendering."""

    job_id: int
    state: State
    error: str | None
    segments: int


class UnfinishedError(NotReadyError):
    """The job is queued or running, so it is worth asking again."""


_PIECES_PER_QUERY = 8

_JOBS = select(
    *jobs.c["id", "name", "title", "sample_rate", "samples", "audio_digest", "segments"],
    *jobs.c["state", "error"],
)
_LENGTHS = (
    select(
        *segments.c["pause_before_seconds", "pause_after_seconds"],
        *clips.c["samples", "sample_rate", "id"],
    )
    .join_from(segments, clips)
    .where(segments.c.job_id == bindparam("job"), segments.c.state == "done")
    .order_by(segments.c.position)
)
_PIECES = (
    select(
        *segments.c["text", "spoken", "pause_before_seconds", "pause_after_seconds", "position"],
        *clips.c["sample_rate", "word_spans", "id"],
        segments.c.marks,
        clip_audio.c.pcm,
    )
    .join_from(segments, clips)
    .join(clip_audio)
    .where(segments.c.job_id == bindparam("job"), segments.c.state == "done")
    .where(segments.c.position >= bindparam("start"), segments.c.position < bindparam("stop"))
    .order_by(segments.c.position)
)


def read_tracks(db: Database, batch: str, finished_since: datetime | None = None) -> list[Track]:
    """The batch's finished jobs, in order. No audio is read until their pieces are asked for."""
    with db.read() as connection:
        query = _JOBS.where(jobs.c.batch_id == batch_id(connection, batch), jobs.c.state == "done")
        if finished_since:
            query = query.where(jobs.c.finished_at >= finished_since)
        return [_track(db, job) for job in connection.execute(query.order_by(jobs.c.position))]


def read_twins(db: Database, new: Iterable[NewJob]) -> list[Track]:
    """For each, the latest done job of any batch that has its id, text and options."""
    twins = []
    with db.read() as connection:
        for job in new:
            same = _JOBS.where(jobs.c.name_key == name_key(job.name), jobs.c.name == job.name)
            same = same.where(jobs.c.request_digest == job.request_digest, jobs.c.state == "done")
            if twin := connection.execute(same.order_by(jobs.c.id.desc()).limit(1)).first():
                twins.append(_track(db, twin))
    return twins


def read_track(db: Database, batch: str, name: str, from_sample: int = 0) -> Track:
    """A done job. Segments that end before `from_sample` are not read, and come as silence."""
    with db.read() as connection:
        job = _find(connection, batch, name)
        if job.state != "done":
            raise _no_audio(f"job {name!r} of batch {batch!r}", job.state)
        start = skipped_samples = 0
        for row in connection.execute(_LENGTHS, {"job": job.id}).all() if from_sample > 0 else ():
            if (end := skipped_samples + _length(row)) > from_sample:
                break
            start, skipped_samples = start + 1, end
    return _track(db, job, start, skipped_samples)


def read_segment(db: Database, batch: str, name: str, position: int) -> Track:
    """One segment, counted from 0, with its pauses. The rest of its job may still be rendering."""
    with db.read() as connection:
        job = _find(connection, batch, name)
        if not 0 <= position < job.segments:
            raise NotFoundError(f"job {name!r} has only segments 1 to {job.segments}")
        this = _LENGTHS.where(segments.c.position == position)
        row = connection.execute(this, {"job": job.id}).first()
    if not (pieces := list(read_pieces(db, job.id, position, position + 1))) or row is None:
        # A job that was done when it was looked up has been queued again since.
        state: State = "queued" if job.state == "done" else job.state
        raise _no_audio(f"job {name!r}", state, f" for segment {position + 1}")
    digest = f"{job.id}-{position}-{row.id}"
    return Track(name, job.title, row.sample_rate, _length(row), digest, lambda: iter(pieces))


def read_progress(db: Database, batch: str, name: str) -> Progress:
    with db.read() as connection:
        job = _find(connection, batch, name)
    return Progress(job.id, job.state, job.error, job.segments)


def read_clip_ids(db: Database, job_id: int) -> list[int]:
    """The clips of a job's done segments, in order."""
    with db.read() as connection:
        return [row.id for row in connection.execute(_LENGTHS, {"job": job_id})]


def read_pieces(db: Database, job_id: int, start: int, stop: int) -> Iterator[Piece]:
    """A job's segments from position `start`, up to `stop` or the first that is not done."""
    for first in range(start, stop, _PIECES_PER_QUERY):
        span = {"job": job_id, "start": first, "stop": min(first + _PIECES_PER_QUERY, stop)}
        with db.read() as connection:
            rows = {row.position: row for row in connection.execute(_PIECES, span)}
        for position in range(first, span["stop"]):
            if (row := rows.get(position)) is None:
                return
            before = pause_samples(row.pause_before_seconds, row.sample_rate)
            after = pause_samples(row.pause_after_seconds, row.sample_rate)
            marks = [Mark(**fields) for fields in row.marks or ()]
            yield Piece(row.text, row.spoken, row.pcm, before, after, row.word_spans, row.id, marks)


def _find(connection: Connection, batch: str, name: str) -> AnyRow:
    this = (jobs.c.batch_id == batch_id(connection, batch)) & (jobs.c.name == name)
    if (job := connection.execute(_JOBS.where(this)).first()) is None:
        raise no_such_job(batch, name)
    return job


def _no_audio(what: str, state: State, part: str = "") -> NotReadyError:
    kind = UnfinishedError if state in OPEN else NotReadyError
    return kind(f"{what} has no audio{part}: its state is {state}")


def _length(row: AnyRow) -> int:
    pauses = row.pause_before_seconds, row.pause_after_seconds
    return int(row.samples) + sum(pause_samples(seconds, row.sample_rate) for seconds in pauses)


def _track(db: Database, job: AnyRow, start: int = 0, skipped_samples: int = 0) -> Track:
    def pieces() -> Iterator[Piece]:
        if start:
            yield Piece("", "", b"", skipped_samples, 0, None)
        count = start
        for piece in read_pieces(db, job.id, start, job.segments):
            count += 1
            yield piece
        if count < job.segments:
            raise NotReadyError(f"job {job.name!r} was changed or deleted while it was being read")

    return Track(job.name, job.title, job.sample_rate, job.samples, job.audio_digest, pieces)
