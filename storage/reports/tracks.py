"""A job's audio, read a segment at a time."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import accumulate

from sqlalchemy import Connection, bindparam, func, select

from speechqueue.domain.clips import JobProgress, StoredTrack, Track
from speechqueue.domain.errors import (
    InputError,
    NotFoundError,
    NotReadyError,
    UnfinishedError,
    no_such_job,
    no_such_segment,
)
from speechqueue.domain.job_ids import name_key
from speechqueue.domain.segments import Segment, pause_samples
from speechqueue.domain.states import OPEN, State
from speechqueue.storage.db import segment_rows
from speechqueue.storage.db.clip_rows import ClipRow, SegmentRow, from_row, open_track
from speechqueue.storage.db.database import AnyRow, Database
from speechqueue.storage.db.schema import clip_audio, clips, jobs, lanes, segments, voices
from speechqueue.storage.queue.batches import batch_id
from speechqueue.storage.queue.clips import AUDIO_COLUMNS, WITH_AUDIO

_CLIPS_PER_QUERY = 8

_JOBS = select(
    *jobs.c["id", "name", "title", "sample_rate", "samples", "audio_digest", "segments"],
    *jobs.c["state", "error", "language"],
    select(voices.c.packs_sentences)
    .where(lanes.c.id == jobs.c.lane_id, voices.c.name == lanes.c.voice)
    .scalar_subquery()
    .label("packs_sentences"),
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
_CLIPS = (
    select(*segment_rows.COLUMNS, segments.c.position, *AUDIO_COLUMNS)
    .join_from(segments, clips)
    .join(clip_audio)
    .where(segments.c.job_id == bindparam("job"), segments.c.state == "done")
    .where(segments.c.position >= bindparam("start"), segments.c.position < bindparam("stop"))
    .order_by(segments.c.position)
)


def list_stored(db: Database, batch: str, finished_since: datetime | None) -> list[StoredTrack]:
    with db.read() as connection:
        query = _JOBS.where(jobs.c.batch_id == batch_id(connection, batch), jobs.c.state == "done")
        if finished_since:
            query = query.where(jobs.c.finished_at >= finished_since)
        return list(map(_stored, connection.execute(query.order_by(jobs.c.position))))


def read_tracks(db: Database, batch: str) -> list[Track]:
    """List the tracks of the batch's done jobs, in order. Audio is read only when asked for."""
    return [_open(db, stored) for stored in list_stored(db, batch, None)]


def find_twins(db: Database, request_digests: Mapping[str, str]) -> list[StoredTrack]:
    twins = []
    with db.read() as connection:
        for name, digest in request_digests.items():
            same = _JOBS.where(jobs.c.name_key == name_key(name), jobs.c.name == name)
            same = same.where(jobs.c.request_digest == digest, jobs.c.state == "done")
            if twin := connection.execute(same.order_by(jobs.c.id.desc()).limit(1)).first():
                twins.append(_stored(twin))
    return twins


def find_stored(db: Database, batch: str, name: str) -> StoredTrack:
    with db.read() as connection:
        job = _find(connection, batch, name)
    if job.state != "done":
        raise _no_audio(f"job {name!r} of batch {batch!r}", job.state)
    return _stored(job)


def read_track(db: Database, batch: str, name: str, from_sample: int = 0) -> Track:
    """Read a done job's track. Segments that end before `from_sample` come as silence, unread."""
    stored = find_stored(db, batch, name)
    if from_sample <= 0:
        return _open(db, stored)
    with db.read() as connection:
        lengths = list(map(_length, connection.execute(_LENGTHS, {"job": stored.job_key})))
    start = bisect_right(list(accumulate(lengths)), from_sample)
    no_audio = ClipRow(b"", None, 0, stored.sample_rate, None, 0)

    def read() -> Iterator[SegmentRow]:
        for samples in lengths[:start]:
            yield Segment("", "", pause_before_seconds=samples / stored.sample_rate), no_audio
        yield from read_rows(db, stored.job_key, start, stored.segments)

    return open_track(stored, read)


def read_part(db: Database, batch: str, name: str, segment: int | None, take: int | None) -> Track:
    """Read a whole job, or its segment of that number from 1, or a take of that."""
    if segment is None:
        if take is not None:
            raise InputError("a take belongs to one segment; say which")
        return read_track(db, batch, name)
    if take is None:
        return read_segment(db, batch, name, segment - 1)
    return _read_take(db, batch, name, segment - 1, take)


def read_segment(db: Database, batch: str, name: str, position: int) -> Track:
    """Read one segment, counted from 0, with its pauses. Its job may still be rendering."""
    with db.read() as connection:
        job = _find(connection, batch, name)
        if not 0 <= position < job.segments:
            raise no_such_segment(name, job.segments)
        this = _LENGTHS.where(segments.c.position == position)
        row = connection.execute(this, {"job": job.id}).first()
    found = [(s, from_row(c)) for s, c in read_rows(db, job.id, position, position + 1)]
    if not found or row is None:
        # A job that was done when it was looked up has been queued again since.
        state: State = "queued" if job.state == "done" else job.state
        raise _no_audio(f"job {name!r}", state, f" for segment {position + 1}")
    digest = f"{job.id}-{position}-{row.id}"
    return Track(
        name, job.title, row.sample_rate, _length(row), digest, found.__iter__, job.language
    )


def _read_take(db: Database, batch: str, name: str, position: int, take: int) -> Track:
    """Read one of a done segment's stored takes, whether or not it is the one in use."""
    track = read_segment(db, batch, name, position)
    [(segment, used)] = track.read()
    key = select(clips.c.key).where(clips.c.id == used.id).correlate(None).scalar_subquery()
    this = clips.c.key == key, func.coalesce(clips.c.take, 1) == take, clips.c.fault.is_(None)
    best_first = WITH_AUDIO.where(*this).order_by(clips.c.id != used.id, clips.c.id.desc()).limit(1)
    with db.read() as connection:
        if (row := connection.execute(best_first).first()) is None:
            raise NotFoundError(f"segment {position + 1} of job {name!r} has no stored take {take}")
    found = [(segment, clip := from_row(row))]
    samples = track.samples - used.samples + clip.samples
    return replace(track, samples=samples, digest=f"{track.digest}-{clip.id}", read=found.__iter__)


def read_progress(db: Database, batch: str, name: str) -> JobProgress:
    with db.read() as connection:
        job = _find(connection, batch, name)
    return JobProgress(job.id, job.state, job.error, job.segments, job.title)


def read_clip_ids(db: Database, job_id: int) -> list[int]:
    """Read the clip ids of a job's done segments, in order."""
    with db.read() as connection:
        return [row.id for row in connection.execute(_LENGTHS, {"job": job_id})]


def read_rows(db: Database, job_id: int, start: int, stop: int) -> Iterator[SegmentRow]:
    """Yield segments with their clips from `start`, up to `stop` or the first that is not done."""
    for first in range(start, stop, _CLIPS_PER_QUERY):
        span = {"job": job_id, "start": first, "stop": min(first + _CLIPS_PER_QUERY, stop)}
        with db.read() as connection:
            rows = {row.position: row for row in connection.execute(_CLIPS, span)}
        for position in range(first, span["stop"]):
            if (row := rows.get(position)) is None:
                return
            yield segment_rows.from_row(row), ClipRow(*row[-len(AUDIO_COLUMNS) :])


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


def _stored(job: AnyRow) -> StoredTrack:
    audio = job.sample_rate, job.samples, job.audio_digest
    packs_sentences = bool(job.packs_sentences)
    return StoredTrack(
        job.id, job.segments, job.name, job.title, *audio, job.language, packs_sentences
    )


def _open(db: Database, stored: StoredTrack) -> Track:
    return open_track(stored, partial(read_rows, db, stored.job_key, 0, stored.segments))
