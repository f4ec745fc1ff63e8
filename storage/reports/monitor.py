"""What the monitor and the metrics show. A list reads a page's worth of rows, and no whole text."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, exists, func, select

from speechqueue.domain.errors import no_such_job
from speechqueue.domain.reports.meters import KEY, Meter, MeterTotals
from speechqueue.domain.reports.results import Filter
from speechqueue.domain.reports.status import BatchCounts
from speechqueue.domain.states import STATES
from speechqueue.storage.db.database import AnyRow, Database
from speechqueue.storage.db.schema import (
    LANE_IS_OPEN,
    QUEUE_ORDER,
    batches,
    clips,
    counters,
    frames,
    jobs,
    lanes,
    meters,
    queued_in,
    segments,
    texts,
)
from speechqueue.storage.queue.batches import batch_id
from speechqueue.storage.queue.states import JOB_FAILURES
from speechqueue.storage.reports import results
from speechqueue.storage.reports.cursors import Page, read_cursor, write_cursor
from speechqueue.storage.reports.results import COLUMNS, contains

METERS_READ = 200
IDLE_DAYS = 7
_OPENING = select(segments.c.text).where(segments.c.job_id == jobs.c.id, segments.c.position == 0)
_JOBS = select(
    jobs.c.id.label("key"),
    *jobs.c["title", "audio_digest"],
    _OPENING.scalar_subquery().label("opening"),
    *(column.label(name) for name, column in COLUMNS.items() if name != "text"),
).select_from(results.JOBS)
_SEGMENTS = select(
    (segments.c.position + 1).label("number"),
    *segments.c["text", "spoken", "state", "error", "attempts", "reused", "worker", "suspect"],
    *segments.c["acoustic_seconds", "decoder_seconds", "wall_seconds"],
    (clips.c.samples * 1.0 / clips.c.sample_rate).label("audio_seconds"),
    *clips.c["snr_db", "take"],
).outerjoin_from(segments, clips)


@dataclass(frozen=True)
class Monitor:
    db: Database

    def list_batches(self, search: str | None, limit: int, offset: int) -> list[BatchCounts]:
        """List a page of batches with their counts, newest first."""
        return list(self._read_batches(search, limit, offset).values())

    def page_batches(
        self, search: str | None, limit: int, offset: int, cursor: str | None
    ) -> Page[BatchCounts]:
        """List a page as `list_batches` does, in a way that new and deleted ones cannot shift."""
        scope = "batches", search or None
        rest = [batches.c.id <= read_cursor(scope, cursor, [int])[0]] if cursor else []
        found = self._read_batches(search, limit + 1, offset, *rest)
        later = list(found)[limit:]
        return Page(list(found.values())[:limit], write_cursor(scope, later) if later else None)

    def _read_batches(
        self, search: str | None, limit: int, offset: int, *which: ColumnElement[bool]
    ) -> dict[int, BatchCounts]:
        named = [contains(batches.c.name, search)] if search else []
        newest_first = select(batches).where(*named, *which).order_by(batches.c.id.desc())
        shown = newest_first.limit(limit).offset(offset).subquery()
        tallies = [
            sum(lanes.c[state] for state in STATES),
            *lanes.c[*STATES, "segments", "segments_left"],
        ]
        query = (
            select(shown.c.id, shown.c.name, shown.c.submitted_at, *map(func.sum, tallies))
            .join_from(shown, lanes, lanes.c.batch_id == shown.c.id)
            .group_by(shown.c.id, shown.c.name, shown.c.submitted_at)
            .order_by(shown.c.id.desc())
        )
        with self.db.read() as connection:
            rows = connection.execute(query)
            return {id: BatchCounts(name, at, *map(int, counts)) for id, name, at, *counts in rows}

    def has_batch(self, name: str) -> bool:
        with self.db.read() as connection:
            return bool(connection.scalar(select(exists().where(batches.c.name == name))))

    def list_jobs(
        self, batch: str, which: Filter, sort: str | None, limit: int, offset: int
    ) -> list[AnyRow]:
        """List rows like a `Result`, with the `opening` segment in place of the text."""
        with self.db.read() as connection:
            keys = results.find(connection, batch, which, sort, limit, offset)
            rows = {row.key: row for row in connection.execute(_JOBS.where(jobs.c.id.in_(keys)))}
        return [rows[key] for key in keys if key in rows]

    def read_job(self, batch: str, name: str) -> AnyRow:
        if not (found := self.list_jobs(batch, {"id": name}, None, 1, 0)):
            raise no_such_job(batch, name)
        return found[0]

    def list_segments(self, job_key: int, limit: int, offset: int) -> Sequence[AnyRow]:
        query = _SEGMENTS.where(segments.c.job_id == job_key, segments.c.position >= offset)
        with self.db.read() as connection:
            return connection.execute(query.order_by(segments.c.position).limit(limit)).all()

    def read_text(self, job: AnyRow) -> str:
        with self.db.read() as connection:
            text: str | None = connection.scalar(
                select(texts.c.text).where(texts.c.job_id == job.key)
            )
        if text is None:
            raise no_such_job(job.batch, job.id)
        return text

    def count_segments(self, job_key: int) -> tuple[int, int]:
        """Count the job's done segments, and those of them that took a stored clip."""
        query = select(func.count(), func.count().filter(segments.c.reused))
        query = query.where(segments.c.job_id == job_key, segments.c.state == "done")
        with self.db.read() as connection:
            done, reused = connection.execute(query).one()
        return done, reused

    def list_errors(self, batch: str, limit: int) -> Sequence[str]:
        """List the errors of the batch's first failed jobs."""
        with self.db.read() as connection:
            failed = (jobs.c.batch_id == batch_id(connection, batch)) & (jobs.c.state == "failed")
            query = select(jobs.c.error).where(failed).order_by(jobs.c.position).limit(limit)
            return connection.scalars(query).all()

    def list_comparisons(self, limit: int) -> Sequence[str]:
        """List the newest batches whose jobs decode shared frames."""
        newest = (
            select(frames.c.batch_id).distinct().order_by(frames.c.batch_id.desc()).limit(limit)
        )
        query = select(batches.c.name).where(batches.c.id.in_(newest)).order_by(batches.c.id.desc())
        with self.db.read() as connection:
            return connection.scalars(query).all()

    def is_comparison(self, batch: str) -> bool:
        with self.db.read() as connection:
            shared = exists().where(frames.c.batch_id == batch_id(connection, batch))
            return bool(connection.scalar(select(shared)))

    def oldest_waiting(self) -> datetime | None:
        """Return the submission time of the job that has waited longest for a slot."""
        queued = queued_in(lanes.c.id)
        next_job = select(segments.c.job_id).where(queued).order_by(*QUEUE_ORDER).limit(1)
        heads = select(next_job.scalar_subquery()).select_from(lanes).where(LANE_IS_OPEN)
        query = select(func.min(jobs.c.submitted_at)).where(jobs.c.id.in_(heads))
        with self.db.read() as connection:
            oldest: datetime | None = connection.scalar(query)
        return oldest

    def read_meters(self, now: datetime) -> list[Meter]:
        """Read the meters that moved lately, latest first. The limit bounds the metrics' labels."""
        query = (
            select(*meters.c[*KEY, "updated_at", "reading"])
            .where(meters.c.updated_at >= now - timedelta(days=IDLE_DAYS))
            .order_by(meters.c.updated_at.desc())
            .limit(METERS_READ)
        )
        with self.db.read() as connection:
            rows = connection.execute(query).mappings()
            return [Meter(**{**row, "reading": MeterTotals(**row["reading"])}) for row in rows]

    def read_failures(self) -> int:
        """Read how often any job has ever failed. A retry or a deletion takes nothing back."""
        with self.db.read() as connection:
            count = connection.scalar(
                select(counters.c.value).where(counters.c.name == JOB_FAILURES)
            )
        return int(count or 0)
